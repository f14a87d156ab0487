/* daemon/query/op_worst.h: the rows of `worst`: single samples, largest first. */
#pragma once

#include "daemon/model/worst_details.h"
#include "daemon/query/identity.h"

struct worst_row {
	struct row_owner owner; /* By app. */
	struct row_series series;
	uint64_t value;
	bool has_tag;
	uint64_t tag;
	struct worst_details details;
	uint64_t end_ns; /* CLOCK_MONOTONIC; 0 if it is not known. */
	bool is_explained;
	json_t *profile; /* As profiles_find() gives it, or NULL. */
};

void worst_row_emit(const void *worst_row, struct emit *out);
