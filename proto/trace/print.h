/* proto/trace/print.h: trace records as JSON. */
#pragma once

#include "base/emit.h"
#include "proto/trace/value.h"

#include <limits.h>

/* A series' labels, if it has any, as the member "labels" of an object. */
void print_labels(struct buffer *out, const struct definition *definition, bool is_first);
/* One field of a record, as a member of an object. */
void print_member(struct buffer *out, const struct shm_field *field, const struct value *value,
		  bool is_first);
/* The members of a client's record, without braces. */
void print_fields(struct buffer *out, const struct chunk_view *view,
		  const struct shm_trace *record);

/* Where and when a trace was taken. */
struct trace_origin {
	char host[HOST_NAME_MAX + 1];
	int64_t wall_offset_ns; /* Added to a record's time, it gives the ns since 1970. */
};

/* A record as a line of JSON; nothing for RECORD_GONE. With no origin, it has no "time" and no
 * "host". Uses the series' memo. */
void print_line(struct buffer *out, struct chunk_view *view, const struct shm_trace *record,
		const struct trace_origin *origin);

/* What a memo holds: text that is the same for all records of a series in a chunk. */
struct print_memo {
	size_t size;
	char text[];
};

/* Copies what has been printed since `start`. NULL, with `failed` set, if there is no memory. */
struct print_memo *print_remember(struct buffer *out, size_t start);
