/* ctl/render/worst.h: the rows of `worst`, as a list or one by one. */
#pragma once

#include "ctl/render/grid.h"

enum worst_style {
	WORST_TABLE,
	WORST_BRIEF, /* A table that leaves room for the cause: no date, pid or kind. */
	WORST_CSV
};

/* `medians` is the reply to cause_request(), or NULL. */

/* A line for each row, with the main cause of those that have "parts". */
void worst_print_list(FILE *out, enum worst_style style, const json_t *rows, const json_t *medians);
/* A waterfall of a row's parts, about `columns` wide, its stacks, and last its main cause. */
void worst_print_parts(FILE *out, const json_t *row, const json_t *medians, size_t columns);
