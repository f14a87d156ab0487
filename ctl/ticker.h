/* ctl/ticker.h: the scrolling table, or CSV, of `statctl watch`. */
#pragma once

#include "ctl/grid.h"

enum ticker_shape {
	TICKER_WIDE,	/* A line for each reply, with columns for each series. */
	TICKER_LONG,	/* A line for each series of each reply. */
	TICKER_FITTING, /* Wide while that fits the terminal. */
};

struct ticker;

/* `field_names` is a list that field_find() knows, or empty for each kind's usual fields. Borrows
 * it and `horizon`. */
struct ticker *ticker_new(enum grid_style style, enum ticker_shape shape, const json_t *field_names,
			  const char *horizon);
void ticker_free(struct ticker *ticker);

/* Prints a reply of `get`, and the headings whenever the columns change. */
void ticker_print(struct ticker *ticker, const json_t *reply, FILE *out);
