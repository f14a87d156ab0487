/* ctl/run/slowest.h: the worst few samples of each phase of a run, with their causes. */
#pragma once

#include "ctl/client/connection.h"

struct slowest {
	json_t *rows; /* Of `worst`: phase by phase, the slowest first. */
	json_t *medians;
	size_t n_phases; /* Those that have no rows here count too. */
};

/* `selection` is the run's request of `get`. Returns 0, or explains and returns the exit status.
 * Either way slowest_done() must follow. */
int slowest_ask(struct connection *connection, const json_t *selection, struct slowest *ret);
/* The list, and if the slowest of all was profiled, its waterfall and stacks. */
void slowest_print(const struct slowest *slowest, FILE *out);
void slowest_done(struct slowest *slowest); /* Accepts all zeros. */
