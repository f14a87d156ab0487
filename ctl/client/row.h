/* ctl/client/row.h: reads the rows of a reply. */
#pragma once

#include "base/buffer.h"
#include "proto/field.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

struct invocation;

/* A field's text, or "" if it has none. */
const char *row_text(const json_t *row, const char *key);
/* A field's number, or NaN if it is null or absent. */
double row_number(const json_t *object, const char *key);
/* Whether the daemon says that a series of the row is switched off. */
bool row_is_disabled(const json_t *row);
/* A JSON number, with every digit of a 64-bit integer. NaN if it is no number. */
long double row_exact(const json_t *value);
/* The other way: a new integer if the number is whole and fits, else a real, or null. */
json_t *row_json_number(long double value);
/* A new string, in which any byte that is not UTF-8 is spelled \xNN. */
json_t *row_json_text(const char *text);
/* A row's figures over one horizon, or NULL. */
json_t *row_over(const json_t *row, const char *horizon);
/* 0 if it has none that we know. */
enum shm_kind row_series_kind(const json_t *row);
/* A row's value of a field, given its figures over some horizon. NULL if it has none. */
json_t *row_field(const json_t *row, const json_t *over, const struct field *field);
/* The unit of that value, or NULL. */
const char *row_field_unit(const json_t *row, const struct field *field);
/* The names of the fields that any of these kinds has, as "a, b or c". To be freed. */
char *field_names(unsigned kinds);
/* Says that `name` is no field, with their names after `intro`. Returns the status for wrong usage.
 */
int field_refuse(const struct invocation *invocation, const char *intro, const char *name);
/* Has a request of `get` or `history` ask for a field, if replies lack it otherwise. */
void field_request(json_t *request, const struct field *field);
/* {key="value",...} as a pattern takes it, or "" with no labels. To be freed. */
char *row_labels(const json_t *row);
/* Its name and labels. To be freed. */
char *row_series(const json_t *row);
/* Whether its name and labels match any of the patterns. No patterns match everything. */
bool row_matches(const json_t *row, char *const *patterns, size_t n_patterns);
/* Sorts a list in place, keeping the order of equals. */
void rows_sort(json_t *rows, int (*compare)(const json_t *a, const json_t *b, const void *context),
	       const void *context);
/* The names of a row's horizons, shortest first, as a new list. */
json_t *row_horizons(const json_t *row);
/* Bytes that tell its owner and series from any other. To be freed. */
char *row_key(const json_t *row);

/* A row's owner is its app, user, process and thread, as far as it has them. */

/* In words: "db", "db pid 7", "db pid 7 tid 9 (gc)". To be freed. */
char *owner_text(const json_t *row);
int owner_compare(const json_t *a, const json_t *b);
/* Keeps the order of one owner's rows. */
void owner_sort(json_t *rows);
/* Adds bytes that tell the row's owner from any other. They are no NULs, and not UTF-8. */
void owner_add_key(struct buffer *key, const json_t *row);

/* Prints JSON on one line, as the daemon would. */
void reply_print_json(FILE *out, const json_t *value);
/* The same into a buffer, with no newline. `flags` are jansson's. */
void reply_add_json(struct buffer *out, const json_t *value, size_t flags);
