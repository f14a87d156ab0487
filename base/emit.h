/*
 * base/emit.h: writes JSON text as the figures are walked. It needs no allocation per value, which
 * is what lets 100,000 rows leave in under a second.
 *
 * `key` names the value inside an object, and is NULL inside a list. No call fails: running out of
 * memory is remembered, and emit_failed() says so.
 */
#pragma once

#include "base/buffer.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct emit;

/* Each opens a container, which emit_end() closes. */
void emit_object(struct emit *out, const char *key);
void emit_list(struct emit *out, const char *key);
void emit_end(struct emit *out);

void emit_null(struct emit *out, const char *key);
void emit_bool(struct emit *out, const char *key, bool value);
void emit_int(struct emit *out, const char *key, int64_t value);
void emit_uint(struct emit *out, const char *key, uint64_t value); /* A float from 2^63 on. */
void emit_real(struct emit *out, const char *key, double value);   /* NaN and infinity: null. */
/* NULL is null. A byte that is not UTF-8 is written as \xNN. */
void emit_string(struct emit *out, const char *key, const char *value);
/* A value that is JSON already. */
void emit_verbatim(struct emit *out, const char *key, const char *json);
/* Takes over the caller's reference. NULL counts as running out of memory. */
void emit_json(struct emit *out, const char *key, json_t *value);

/*
 * For code that lays out its own JSON around pieces that it has prepared, as a trace does for each
 * record. The result is valid UTF-8 and safe on a terminal, whatever the bytes.
 */
void emit_quoted(struct buffer *out, const char *text);
void emit_escaped(struct buffer *out, const char *text, size_t length); /* Without the quotes. */

/* The rest is for whoever drives an op. */
struct emit *emit_new_text(void); /* NULL if there is no memory. */
void emit_free(struct emit *out); /* Accepts NULL. */
bool emit_failed(const struct emit *out);
unsigned emit_depth(const struct emit *out); /* How many containers are open. */
/* Forgets the unfinished outermost value. Returns false if emit_clear() has taken part of it. */
bool emit_restart(struct emit *out);

/* What has been written since emit_clear(), which leaves open containers open. A newline
 * follows each outermost container. */
const char *emit_text(const struct emit *out, size_t *ret_size);
void emit_clear(struct emit *out);
