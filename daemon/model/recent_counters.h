/*
 * daemon/model/recent_counters.h: the last few seconds of every counter, laid out for the harvest.
 *
 * Windows lie far apart, so adding to 100,000 of them each tick would cost a cache miss each. The
 * stage is a table with a column for each counter cell and a row for each recent step. A tick adds
 * to the newest row, which is one array; older rows are filed in pages. They move on to the windows
 * some thirty at a time, once most of their marks have gone, so that they arrive as three or four
 * steps. A counter is its window and its column.
 */
#pragma once

#include "daemon/core/codec.h"
#include "stats/count.h"

#include <sys/queue.h>

#define STAGE_ROWS 64u
#define STAGE_COLUMNS 64u /* In a page. */
#define STAGE_SWEEP 32u	  /* A page is swept once in so many steps. */

struct cell;
struct model;

struct stage_page {
	uint64_t rows; /* A bit for each that is filed here. While not 0, it is to be swept. */
	uint64_t used; /* And for each column. */
	uint32_t number;
	LIST_ENTRY(stage_page) to_sweep;
	LIST_ENTRY(stage_page) with_room;
	struct cell *cells[STAGE_COLUMNS]; /* NULL where a column is free. */
	uint32_t amounts[STAGE_ROWS][STAGE_COLUMNS];
};

struct stage_row {
	uint32_t *amounts; /* By column. */
	bool *written;	   /* By page: whether any of its amounts may not be 0. */
};

/* All zero is empty. Columns are numbered through all pages. There is no page 0, so no column 0. */
struct stage {
	struct stage_row newest;
	struct stage_page **pages;
	uint32_t n_pages;
	uint32_t last_taken; /* No number up to this one is free. */
	unsigned row;	     /* The newest. */
	uint64_t resets;     /* A bit for each row that begins at a reset. */
	uint64_t starts[STAGE_ROWS];
	double weights[STAGE_ROWS];
	LIST_HEAD(, stage_page) to_sweep[STAGE_SWEEP];
	LIST_HEAD(, stage_page) with_room;
};

#define STAGE_COLUMN_BYTES (sizeof(struct stage_page) / STAGE_COLUMNS + sizeof(uint32_t))

void stage_done(struct stage *stage); /* Leaves it empty. No cell may have a column. */

/* Call it whenever the timeline has ticked or been cut, before anything is added. */
void stage_advance(struct model *model);

/* Finds or makes a counter cell's column. 0 if there is no memory. */
uint32_t stage_column(struct stage *stage, struct cell *cell);
/* Both do nothing for a cell that has no column. */
void stage_flush(struct model *model, struct cell *cell); /* Moves it all to the window. */
void stage_release(struct stage *stage, struct cell *cell);

static inline struct cell *stage_cell(const struct stage *stage, uint32_t column)
{
	return stage->pages[column / STAGE_COLUMNS]->cells[column % STAGE_COLUMNS];
}

/* False if the amount does not fit. */
static inline bool stage_add(struct stage_row newest, uint32_t column, uint64_t amount)
{
	uint64_t sum = newest.amounts[column] + amount;

	if (sum > UINT32_MAX)
		return false;
	newest.amounts[column] = (uint32_t)sum;
	newest.written[column / STAGE_COLUMNS] = true;
	return true;
}

/* The steps of a column, which may be 0, from `from` on, oldest first. Returns how many. The first
 * may start with the last of the window, and is then part of it. */
size_t stage_steps(const struct stage *stage, uint32_t column, uint64_t from,
		   struct count_step ret[STAGE_ROWS]);

/* The rows' times are saved once, and then each column, which may be 0. A load ends with
 * stage_sweep_all(), since its pages take their turns in another order. */
void stage_save(const struct stage *stage, struct encoder *out);
void stage_save_column(const struct stage *stage, uint32_t column, struct encoder *out);
void stage_load(struct model *model, struct decoder *in);
void stage_load_column(struct stage *stage, struct cell *cell, struct decoder *in);
void stage_sweep_all(struct model *model);
