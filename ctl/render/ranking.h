/* ctl/render/ranking.h: sorts the rows of a reply of `get`, and holds little more than the first
 * few. */
#pragma once

#include "base/buffer.h"
#include "ctl/client/stream.h"
#include "proto/field.h"

/* Set the first five members, and the rest to zero. */
struct ranking {
	bool sorts;		   /* Else the rows stay as they come. */
	const struct field *field; /* Largest first. NULL sorts by name. */
	const char *horizon;	   /* Of the field. */
	bool reverse;
	int64_t limit;
	struct buffer kept;
};

/* Reads the rest of the stream. Returns how many rows it keeps. */
size_t ranking_read(struct ranking *ranking, struct stream *stream);
/* The JSON text of one of those. */
const char *ranking_text(const struct ranking *ranking, size_t place);
void ranking_done(struct ranking *ranking);
