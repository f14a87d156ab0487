/* ctl/row.h: reads the rows of a reply, and shows what all kinds of them share. */
#pragma once

#include "ctl/grid.h"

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
/* {key="value",...} as a pattern takes it, or "" with no labels. To be freed. */
char *row_labels(const json_t *row);
/* Its name and labels. To be freed. */
char *row_series(const json_t *row);
/* Whether its name and labels match any of the patterns. No patterns match everything. */
bool row_matches(const json_t *row, char *const *patterns, size_t n_patterns);
/* Whose row it is, in words: "db", "db pid 7", "db pid 7 tid 9 (gc)". To be freed. */
char *row_owner(const json_t *row);
/* Orders rows by whose they are. */
int row_compare_owners(const json_t *a, const json_t *b);
/* Sorts a list in place, keeping the order of equals. */
void rows_sort(json_t *rows, int (*compare)(const json_t *a, const json_t *b, const void *context),
	       const void *context);
void rows_sort_by_owner(json_t *rows);
/* What tells this row's owner, with that name and those labels, from any other. To be freed. */
char *row_key(const json_t *row, const char *name, const json_t *labels);

/* Adds the columns that say whose each row is (app, user, pid, tid, thread, type, id, group), as
 * far as these rows have them; an aligned table leaves out the user and the systemd unit unless the
 * app's name is ambiguous without them. Returns what row_owner_cells() needs. */
unsigned row_owner_columns(struct grid *grid, const json_t *rows);
void row_owner_cells(struct grid *grid, unsigned columns, const json_t *row);
/* The same, and then those that say which series it is: in CSV its name, its labels as JSON, its
 * kind and its unit; in a table its name with the labels, and its kind. */
unsigned row_series_columns(struct grid *grid, const json_t *rows);
void row_series_cells(struct grid *grid, unsigned columns, const json_t *row);

/* Adds a column "label.KEY" for each of the first 64 keys in the rows' labels, for a spreadsheet to
 * group by. Returns a new object with those keys. */
json_t *row_label_columns(struct grid *grid, const json_t *rows);
void row_label_cells(struct grid *grid, json_t *keys, const json_t *row);

/* If the reply is stale, says on stderr what that means for its figures. */
void reply_notice_stale(const json_t *reply);
/* Prints JSON on one line, as the daemon would. */
void reply_print_json(FILE *out, const json_t *value);
