/* daemon/query/op_get.h: the rows of `get` and `history`: the figures of one series. */
#pragma once

#include "daemon/model/worst.h"
#include "daemon/query/identity.h"
#include "proto/field.h"
#include "proto/horizon.h"
#include "stats/histogram.h"
#include "stats/number.h"
#include "stats/timeline.h"
#include "stats/trend.h"

/* A series' figures over one span of time: a horizon, or a step of its history. */
struct get_figures {
	const char *horizon; /* Its name. NULL for a step. */
	struct span span;    /* What they really cover on the model's timeline; not of a range. */
	double seconds;
	/* Of a step or a range, in seconds since 1970; otherwise 0. */
	double from, to;
	const char *missing; /* Why they may lack writes, or NULL. */
	bool gap;	     /* A peak may have gone unseen. */
	struct number values[FIELDS];
	struct number percentiles[REQUEST_PERCENTILES_MAX]; /* Those of the request. */
	bool wants_buckets;
	const struct spread *histogram; /* NULL unless it has every sample. */
};

struct get_row {
	const struct request *request;
	struct row_owner owner;
	struct row_series series;
	struct number present[FIELDS];	/* The fields that are in no horizon. */
	struct trend trend;		/* Of a counter, unless the row is of a range. */
	struct worst_exemplar exemplar; /* If the request takes them. */
	size_t n_figures;
	struct get_figures figures[HORIZONS]; /* Shortest first. */
};

/* A row of `history` comes in pieces, each with the figures of one step or of none. */
struct history_piece {
	const struct get_row *row;
	bool is_first, is_last;
};

/* A field of the table that the row's kind has. */
static inline struct number get_row_value(const struct get_row *row,
					  const struct get_figures *figures, enum field_id id)
{
	return field_table[id].on_row & KIND_BIT(row->series.kind) ? row->present[id]
								   : figures->values[id];
}

void get_row_emit(const void *get_row, struct emit *out);
/* Writes the fields of its kind into an object that is open. */
void get_fields_emit(const struct get_row *row, const struct get_figures *figures,
		     struct emit *out);
void history_piece_emit(const void *history_piece, struct emit *out);
static inline double span_seconds(struct span span)
{
	return span.to > span.from ? (double)(span.to - span.from) / (double)NS_PER_SECOND : 0;
}

/* An integer, a real or null. */
void emit_number(struct emit *out, const char *key, struct number number);
