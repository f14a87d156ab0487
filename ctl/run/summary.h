/* ctl/run/summary.h: the report at the end of `statctl run`. */
#pragma once

#include "ctl/check/verdict.h"
#include "ctl/client/connection.h"
#include "ctl/run/program.h"

struct summary {
	const struct invocation *invocation;
	const char *title;
	const json_t *selection; /* The request for `get`. */
	struct ending ending;
	size_t n_checks;
	const struct condition *conditions;
	const struct verdict *verdicts;
};

/* Asks the daemon, and prints tables or with --json its replies. Returns 0, or explains and returns
 * the exit status. */
int summary_print(const struct summary *summary, struct connection *connection, FILE *out);
