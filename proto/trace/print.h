/*
 * proto/trace/print.h: a buffer of output, and records as JSON in it. jansson would allocate for
 * each value, and cannot write an integer from 2^63 up.
 */
#pragma once

#include "proto/trace/value.h"

#include <string.h>

/* All zero is empty. Running out of memory sets `failed`, and the text is then incomplete. */
struct print {
	char *data;
	size_t size;
	size_t capacity;
	bool failed;
};

void print_done(struct print *out);
bool print_grow(struct print *out, size_t more);

/* Whether `more` bytes may be written after the first `size`. */
static inline bool print_room(struct print *out, size_t more)
{
	return out->capacity - out->size > more || print_grow(out, more);
}

static inline void print_bytes(struct print *out, const void *bytes, size_t size)
{
	if (!print_room(out, size))
		return;
	memcpy(out->data + out->size, bytes, size);
	out->size += size;
}

static inline void print_raw(struct print *out, const char *text)
{
	print_bytes(out, text, strlen(text));
}

void print_uint(struct print *out, uint64_t value);
void print_int(struct print *out, int64_t value);
/* Valid UTF-8, escaped for the inside of a JSON string, and safe on a terminal. */
void print_escaped(struct print *out, const char *text, size_t length);
/* The same with its quotes. */
void print_string(struct print *out, const char *text);

/* A series' labels, if it has any, as the member "labels" of an object. */
void print_labels(struct print *out, const struct definition *definition, bool is_first);
/* The members of a client's record, without braces. */
void print_fields(struct print *out, const struct chunk_view *view, const struct shm_trace *record);
/* A record as a line of JSON; nothing for RECORD_GONE. Uses the series' memo. */
void print_line(struct print *out, struct chunk_view *view, const struct shm_trace *record);

/* What a memo holds: text that is the same for all records of a series in a chunk. */
struct print_memo {
	size_t size;
	char text[];
};

/* Copies what has been printed since `start`. NULL, with `failed` set, if there is no memory. */
struct print_memo *print_remember(struct print *out, size_t start);
