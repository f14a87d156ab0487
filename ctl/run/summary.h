/* ctl/run/summary.h: the report at the end of `statctl run`. */
#pragma once

#include "ctl/check/verdict.h"
#include "ctl/client/connection.h"
#include "ctl/run/program.h"

struct summary {
	const struct invocation *invocation;
	const char *title;
	const json_t *selection; /* The request for `get`. */
	size_t run, n_runs;	 /* This one, from 0, and how many there are to be. */
	struct ending ending;
	size_t n_checks;
	const struct condition *conditions;
	const struct verdict *verdicts;
};

/* Both ask the daemon. They return 0, or explain and return the exit status. */
int summary_print(const struct summary *summary, struct connection *connection, FILE *out);
/* The JSON that ctl/client/saved.h reads, with no newline. */
int summary_save(const struct summary *summary, struct connection *connection, FILE *out);
