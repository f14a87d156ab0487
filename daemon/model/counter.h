/* daemon/model/counter.h: reads a counter's cell, which is a window and a column, and its trend. */
#pragma once

#include "daemon/model/structures.h"
#include "stats/trend.h"

/* Finest steps of TIMELINE_TREND_NS: any two in a row are longer than 100 ms. */
#define TREND_MARKS_MAX 48

/* It points into itself, so it must stay in place. */
struct counter_reader {
	struct count_reader steps; /* For count_read_back(), as far as the span's start. */
	struct count_step recent[RECENT_ROWS];
};

void counter_open(struct counter_reader *reader, const struct model *model, const struct cell *cell,
		  struct span span);

/* The marks of the last seconds, newest first, and what was counted since each: for trend_of(). */
struct counter_trend {
	size_t n;
	uint64_t marks[TREND_MARKS_MAX];
	struct trend_point points[TREND_MARKS_MAX];
};

void counter_trend_begin(struct counter_trend *trend, const struct model *model,
			 const struct app *app, struct birth birth);
/* Adds a counter that was opened from time 0. Programs pace themselves by the trend, so no reset
 * disturbs it. */
void counter_trend_add(struct counter_trend *trend, const struct counter_reader *reader);
