/* ctl/check/reading.h: asks for the figure that a condition names, and reads it from a row. */
#pragma once

#include "ctl/check/condition.h"

#include <jansson.h>

/* Figures that cover this many times what was asked for say little about it. */
#define STRETCHED 1.5

struct reading {
	bool has_figure;   /* The row is of a kind that has it. */
	long double value; /* NaN if it has none. */
	long double low;   /* The true figure may be as low as this, */
	long double high;  /* and as high. */
	const char *unit;  /* The row's, or NULL. */
	bool is_idle;	   /* It has no value only because nothing happened. */
	bool is_thread;	   /* The MMU is that of one thread of the row. */
	bool is_open;	   /* The value is the age of a pause or stall that has not ended. */
	char *doubt;	   /* To be freed. See ctl/check/doubt.h. */
};

/* A new request, with the keys of `selection` (or NULL) that bear on the condition. Unless they
 * name a level, it is the one that keeps the most; or for a file, the one that a run saves. */
json_t *reading_request(const struct condition *condition, const json_t *selection, bool of_file);
struct reading reading_of_row(const struct condition *condition, const json_t *row);
