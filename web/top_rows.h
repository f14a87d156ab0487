/*
 * web/top_rows.h: keeps the first rows of a long reply, in order of one figure, and makes rows
 * smaller for the page. The daemon pages its JSON routes with it, and statctl fills a saved page.
 */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

struct top_row {
	double key;    /* The lowest is first. */
	size_t number; /* In order of arrival, which breaks ties. */
	char *text;
};

/* Set the first two, and the rest to zero. */
struct top_rows {
	/* A figure as row_figure() names it, after "-" for the highest first. NULL keeps the
	 * order of arrival. Unknown figures are last. */
	const char *sort;
	size_t capacity;

	size_t total;	    /* Rows offered. */
	size_t bytes;	    /* Of the texts kept. */
	struct buffer rows; /* struct top_row: a heap with the last on top, until it is sorted. */
};

/* Counts a row. Returns whether it is among the first so far, and top_rows_keep() should follow. */
bool top_rows_offer(struct top_rows *top, double figure);
/* Copies the text of the row just offered. Returns 0 or -ENOMEM. */
int top_rows_keep(struct top_rows *top, double figure, const char *text, size_t size);
/* Puts the rows in order, and returns how many there are. No row may be offered afterwards. */
size_t top_rows_sort(struct top_rows *top, const struct top_row **ret);
void top_rows_done(struct top_rows *top);

/* The figure that it sorts by, without its "-"; or NULL. */
const char *top_rows_sort_name(const struct top_rows *top);
/* A member of the row's horizon or of the row; "mmu", the least MMU of any thread in windows of
 * 100 ms; "listed_ns", the time in its listed pauses; or "state:NAME", that state's share. Of a row
 * with points, their sum. NaN if it is unknown. */
double row_figure(const json_t *row, const char *name);

/* Merges the buckets of a row's horizons and points into no more than about `bins` ranges, the same
 * for all. An octave has a power of two of them. */
void row_merge_buckets(json_t *row, unsigned bins);
