/* daemon/serve/http/api_filter.h: which rows a JSON route gives, and how much of each. */
#pragma once

#include "base/buffer.h"
#include "daemon/query/op_get.h"
#include "daemon/query/op_mmu.h"

/* All zeros is no filter. docs/page.md has the parameters that these come from. */
struct api_filter {
	const char *search, *pattern;
	unsigned phase_kinds; /* A bit for each. */
	json_t *fields;	      /* A text, or a list of them. */
	unsigned bins;
	double pauses_since, pauses_until;

	struct buffer name; /* Scratch, for its owner to free. */
};

/* Returns false if there is no such kind. */
bool api_filter_set_phase_kind(struct api_filter *filter, const char *name);

bool api_filter_finds_series(struct api_filter *filter, const struct row_series *series);
/* For a row of any op but `get`. */
bool api_filter_finds_row(const struct api_filter *filter, const json_t *row);

/* Writes the row with only the pauses of the filter's time. Returns 0; 1 if it has none, and
 * nothing was written; or -ENOMEM. */
int api_filter_emit_pauses(const struct api_filter *filter, const struct mmu_row *row,
			   struct emit *out);
/* Writes a row that was kept as text, with the filter's fields and bins. */
void api_filter_emit_text(const struct api_filter *filter, const char *text, struct emit *out);
