/* ctl/render/shares.h: the rows of a `states` reply as tables, or as CSV. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* A table for each app, with a line for each of its first `limit` rows and a column for each state.
 * The lines have the states' shares and the kernel's view. */
void shares_print_grid(FILE *out, const json_t *rows, const char *horizon, size_t limit);
/* A line for each row, horizon and state, with its time, share and entries. */
void shares_print_list(FILE *out, const json_t *rows, const json_t *horizons);
void shares_print_csv(FILE *out, const json_t *rows, const json_t *horizons);
