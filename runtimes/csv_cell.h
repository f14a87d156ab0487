/* runtimes/csv_cell.h: reads a cell of a table as a heading, or as a time. */
#pragma once

#include "runtimes/scan.h"

#define CSV_WORD_SIZE 32

enum csv_role {
	CSV_START,
	CSV_END,
	CSV_DURATION,
	CSV_PHASE,
	CSV_ROLES
};

struct csv_heading {
	enum csv_role role; /* CSV_ROLES if it has none. */
	bool is_vague; /* As "time" is: a column that names the role outright goes before it. */
	int64_t unit;  /* In ns, or 0. */
	char unknown[CSV_WORD_SIZE]; /* A word where a unit would be, or "". */
};

struct csv_heading csv_heading(const char *cell);

/* How a file writes numbers and dates. Reading a cell adds to what is known. */
struct csv_style {
	char decimal_mark; /* '.' or ',', or 0 until a number has shown which. */
	enum date_order date_order;
};

/* Reads a date, or a number of its own unit or else of `unit` ns. Returns 0, -EINVAL if it is
 * neither, -ERANGE, or -EAGAIN for one such as 1,250 or 03/04/2026 that the style cannot settle. */
int csv_time(struct csv_style *style, const char *cell, int64_t unit, int64_t *ret);
