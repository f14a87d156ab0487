/* ctl/pausefile/show.h: an `mmu` reply, from the daemon or from a file, for people to read. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* A line for each row and horizon, or for `horizon` alone unless that is NULL, and a column for
 * each window. Prints nothing if there are no rows. Returns 0 or -ENOMEM. */
int mmu_show_table(FILE *out, const json_t *reply, const char *horizon);
/* Each row's curve over its longest horizon, `columns` wide. Returns 0 or -ENOMEM. */
int mmu_show_curves(FILE *out, const json_t *reply, unsigned columns);
