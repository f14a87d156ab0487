/* runtimes/csv_cell.h: the cells of a line of CSV, as headings and as times. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CSV_CELLS_MAX 256
#define CSV_WORD_SIZE 32

/* Splits in place, and takes off quotes and blanks. A separator of ' ' is any run of blanks.
 * Returns the number of cells up to the last that is not empty; any past the limit are left out. */
size_t csv_split(char *text, char separator, char *ret[CSV_CELLS_MAX]);

/* Whether the line ends inside a quoted cell, which the next line then goes on with. */
bool csv_is_unclosed(const char *text, char separator);

enum csv_role {
	CSV_START,
	CSV_END,
	CSV_DURATION,
	CSV_PHASE,
	CSV_ROLES
};

struct csv_heading {
	enum csv_role role;
	int strength; /* Of two columns in one role, the stronger holds. 0: it has no role. */
	int64_t unit; /* In ns, or 0. */
	char unknown[CSV_WORD_SIZE]; /* A word where a unit would be, or "". */
};

struct csv_heading csv_heading(const char *cell);

/* How a file writes numbers. Reading a cell adds to what is known. */
struct csv_style {
	char decimal_mark; /* '.' or ',', or 0 until a number has shown which. */
	char separator;
};

/* Reads a date, or a number of its own unit or else of `unit` ns. Returns 0, -EINVAL if it is
 * neither, -ERANGE, or -EDOM for one such as 1,250, whose comma could mean either thing. */
int csv_time(struct csv_style *style, const char *cell, int64_t unit, int64_t *ret);
