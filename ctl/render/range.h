/* ctl/render/range.h: the bounds of a range of the past, and of its steps. */
#pragma once

#include "ctl/render/grid.h"

#define RANGE "range"

bool range_is_asked(const json_t *request);
/* The shortest of the usual steps, such as 5 s or 15 min, that is at least so many seconds. */
double range_round_step(double seconds);
/* When a point of history begins, in Unix seconds. */
double range_point_from(const json_t *point);

/* Puts a row with the horizon RANGE in place of each point of a reply's rows. */
void range_spread_points(json_t *reply);
/* For the figures of that horizon: a table's FROM and SPAN, and CSV's from and to. Those of any
 * other horizon leave the table's blank, and add none to CSV. */
void range_table_cells(struct grid *grid, const json_t *over);
void range_csv_cells(struct grid *grid, const json_t *over);

/* What rows cover between them. All zero is no rows. */
struct range_cover {
	double from, to;
	char missing[32]; /* Why one of them may lack writes, or "". */
};

void range_cover_add(struct range_cover *cover, const json_t *over);
/* Prints the bounds after a blank line, if there are any. */
void range_cover_print(const struct range_cover *cover, FILE *out);
/* Says on stderr what may be missing. */
void range_cover_warn(const struct range_cover *cover);
/* Says on stderr that the history has nothing for the request. */
void range_notice_empty(const json_t *request);
