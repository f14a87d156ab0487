/*
 * daemon/tally/stage.h: the last few seconds of every counter, laid out for the harvest.
 *
 * Windows lie far apart, so adding to 100,000 of them each tick would cost a cache miss each. The
 * stage is a table with a column for each counter cell and a row for each recent step, and a tick
 * runs along one row. Rows move on to the windows some thirty at a time, once most of their marks
 * have gone, so that they arrive as three or four steps. A counter is its window and its column.
 */
#pragma once

#include "stats/count.h"

#include <sys/queue.h>

#define STAGE_ROWS 64u
#define STAGE_COLUMNS 64u /* In a page. */
#define STAGE_SWEEP 32u	  /* A page is swept once in so many steps. */
#define STAGE_TARGETS 5

/* GCC takes a function that only prefetches to have no effect, and drops the call. */
#define PREFETCHER static inline __attribute__((always_inline)) void

struct cell;
struct tally;

struct column {
	struct stage_page *page;
	struct cell *cell; /* NULL if it is free. */
	uint32_t index;
	/* Of a thread's cell: the other columns that its writes go to, as of its process's wiring.
	 */
	uint32_t n_above;
	uint64_t wiring;
	struct column *above[STAGE_TARGETS - 1];
};

struct stage_page {
	uint64_t rows; /* A bit for each that may hold something. While not 0, it is to be swept. */
	uint64_t used; /* And for each column. */
	unsigned turn;
	LIST_ENTRY(stage_page) to_sweep;
	LIST_ENTRY(stage_page) with_room;
	struct column columns[STAGE_COLUMNS];
	uint32_t amounts[STAGE_ROWS][STAGE_COLUMNS];
};

/* All zero is empty. */
struct stage {
	unsigned row; /* The newest. */
	unsigned pages_made;
	uint64_t resets; /* A bit for each row that begins at a reset. */
	uint64_t starts[STAGE_ROWS];
	double weights[STAGE_ROWS];
	LIST_HEAD(, stage_page) to_sweep[STAGE_SWEEP];
	LIST_HEAD(, stage_page) with_room;
};

#define STAGE_COLUMN_BYTES (sizeof(struct stage_page) / STAGE_COLUMNS)

/* Call it whenever the timeline has ticked or been cut, before anything is added. */
void stage_advance(struct tally *tally);

/* The column of a thread's counter cell, wired to those above it. NULL if there is no memory. */
struct column *stage_wire(struct stage *stage, struct cell *cell);
/* Both do nothing for a cell that has no column. */
void stage_flush(struct tally *tally, struct cell *cell); /* Moves it all to the window. */
void stage_release(struct stage *stage, struct cell *cell);

void stage_begin_row(struct stage *stage, struct stage_page *page);

/* False if the amount does not fit. */
static inline bool stage_add(struct stage *stage, struct column *column, uint64_t amount)
{
	uint32_t *staged = &column->page->amounts[stage->row][column->index];

	if (amount > UINT32_MAX - *staged)
		return false;
	if (!(column->page->rows >> stage->row & 1))
		stage_begin_row(stage, column->page);
	*staged += (uint32_t)amount;
	return true;
}

/* The steps of a column, which may be NULL, from `from` on, oldest first. Returns how many. The
 * first may start with the last of the window, and is then part of it. */
size_t stage_steps(const struct stage *stage, const struct column *column, uint64_t from,
		   struct count_step ret[STAGE_ROWS]);
