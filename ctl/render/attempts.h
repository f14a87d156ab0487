/* ctl/render/attempts.h: shows X.attempt, X.success and X.ratio as one line, and a subtree as a
 * block. */
#pragma once

#include "ctl/render/entry.h"
#include "ctl/render/figures.h"
#include "ctl/render/grid.h"

/* Whether a ratio's row is that of such a pair. */
bool attempts_is_ratio(const json_t *row);
/* Marks the counters that the lines of these ratios stand for. */
void attempts_fold(struct entries ratios, struct entries counters);
/* Adds the lines to a grid that has just the owners' `columns`. The values of each ratio are its
 * numerator and denominator for each horizon. */
void attempts_fill(struct grid *grid, unsigned columns, struct entries ratios,
		   const struct figures_view *view);
