/*
 * daemon/model/recent_counters.h: the last few seconds of every counter, laid out for the harvest.
 *
 * Windows lie far apart, so adding to 100,000 of them each tick would cost a cache miss each. So
 * this is a table with a column for each counter cell and a row for each recent step. A tick adds
 * to the newest row, which is one array; older rows are filed in pages. They move on to the windows
 * some thirty at a time, once most of their marks have gone, so that they arrive as three or four
 * steps. A counter is its window and its column.
 */
#pragma once

#include "daemon/core/codec.h"
#include "stats/count.h"

#include <sys/queue.h>

#define RECENT_ROWS 64u
#define RECENT_COLUMNS 64u /* In a page. */
#define RECENT_SWEEP 32u   /* A page is swept once in so many steps. */

struct cell;
struct model;

struct recent_page {
	uint64_t rows; /* A bit for each that is filed here. While not 0, it is to be swept. */
	uint64_t used; /* And for each column. */
	uint32_t number;
	LIST_ENTRY(recent_page) to_sweep;
	LIST_ENTRY(recent_page) with_room;
	struct cell *cells[RECENT_COLUMNS]; /* NULL where a column is free. */
	uint32_t amounts[RECENT_ROWS][RECENT_COLUMNS];
};

struct recent_row {
	uint32_t *amounts; /* By column. */
	bool *written;	   /* By page: whether any of its amounts may not be 0. */
};

/* All zero is empty. Columns are numbered through all pages. There is no page 0, so no column 0. */
struct recent_counters {
	struct recent_row newest;
	struct recent_page **pages;
	uint32_t n_pages;
	uint32_t last_taken; /* No number up to this one is free. */
	unsigned row;	     /* The newest. */
	uint64_t resets;     /* A bit for each row that begins at a reset. */
	uint64_t starts[RECENT_ROWS];
	double weights[RECENT_ROWS];
	LIST_HEAD(, recent_page) to_sweep[RECENT_SWEEP];
	LIST_HEAD(, recent_page) with_room;
};

#define RECENT_COLUMN_BYTES (sizeof(struct recent_page) / RECENT_COLUMNS + sizeof(uint32_t))

void recent_done(struct recent_counters *recent); /* Leaves it empty. No cell may have a column. */

/* Call it whenever the timeline has ticked or been cut, before anything is added. */
void recent_advance(struct model *model);

/* Finds or makes a counter cell's column. 0 if there is no memory. */
uint32_t recent_column(struct recent_counters *recent, struct cell *cell);
/* Both do nothing for a cell that has no column. */
void recent_flush(struct model *model, struct cell *cell); /* Moves it all to the window. */
void recent_release(struct recent_counters *recent, struct cell *cell);

static inline struct cell *recent_cell(const struct recent_counters *recent, uint32_t column)
{
	return recent->pages[column / RECENT_COLUMNS]->cells[column % RECENT_COLUMNS];
}

/* False if the amount does not fit. */
static inline bool recent_add(struct recent_row newest, uint32_t column, uint64_t amount)
{
	uint64_t sum = newest.amounts[column] + amount;

	if (sum > UINT32_MAX)
		return false;
	newest.amounts[column] = (uint32_t)sum;
	newest.written[column / RECENT_COLUMNS] = true;
	return true;
}

/* The steps of a column, which may be 0, from `from` on, oldest first. Returns how many. The first
 * may start with the last of the window, and is then part of it. */
size_t recent_steps(const struct recent_counters *recent, uint32_t column, uint64_t from,
		    struct count_step ret[RECENT_ROWS]);

typedef void recent_visitor(void *context, struct cell *cell, struct count_step count);

/* Visits each column that has gained something in a span, which recent_will_have() has vouched for.
 */
void recent_each(const struct recent_counters *recent, struct span span, recent_visitor *visit,
		 void *context);
/* Whether the rows from then on will still be there after the next tick. */
bool recent_will_have(const struct recent_counters *recent, uint64_t from);

/* The rows' times are saved once, and then each column, which may be 0. A load ends with
 * recent_sweep_all(), since its pages take their turns in another order. */
void recent_save(const struct recent_counters *recent, struct buffer *out);
void recent_save_column(const struct recent_counters *recent, uint32_t column, struct buffer *out);
void recent_load(struct model *model, struct decoder *in);
void recent_load_column(struct recent_counters *recent, struct cell *cell, struct decoder *in);
void recent_sweep_all(struct model *model);
