/* ctl/attempts.h: shows X.attempt, X.success and X.ratio as one line, and a subtree as a block. */
#pragma once

#include "ctl/figures.h"

/* Whether a row is the ratio of such a pair. */
bool attempts_is_ratio(const json_t *row);
/* A new list of `rows` without the counters that a line of attempts_print() stands for. */
json_t *attempts_fold(const json_t *rows);
/* `all_rows` decides the columns of the owners. */
void attempts_print(FILE *out, const json_t *ratios, const json_t *all_rows,
		    const struct figures_view *view);
