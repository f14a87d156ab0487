/* ctl/render/ticker.h: the scrolling table, or CSV, of `statctl watch`, on standard output. */
#pragma once

#include "ctl/render/grid.h"

enum ticker_shape {
	TICKER_WIDE,	/* A line for each reply, with columns for each series. */
	TICKER_LONG,	/* A line for each series of each reply. */
	TICKER_FITTING, /* Wide while that fits the terminal. */
};

struct ticker;

/* `field_names` is a list that field_find() knows, or empty for each kind's usual fields. Borrows
 * `horizon`. */
struct ticker *ticker_new(enum grid_style style, enum ticker_shape shape, const json_t *field_names,
			  const char *horizon);
void ticker_free(struct ticker *ticker);

/* For each reply of `get`. It borrows the reply's members until the print, which is left out for a
 * reply that fails. The headings are printed whenever the columns change. */
void ticker_start(struct ticker *ticker, const json_t *members);
void ticker_add(struct ticker *ticker, json_t *row);
void ticker_print(struct ticker *ticker);
