/* ctl/row.h: reads the rows of a reply, and shows what all kinds of them share. */
#pragma once

#include "ctl/table.h"

/* A field's text, or "" if it has none. */
const char *row_text(const json_t *row, const char *key);
/* A field's number, or NaN if it is null or absent. */
double row_number(const json_t *object, const char *key);
/* A row's figures over one horizon, or NULL. */
json_t *row_over(const json_t *row, const char *horizon);
/* {key="value",...} as a pattern takes it, or "" with no labels. To be freed. */
char *row_labels(const json_t *row);
/* Its name and labels. To be freed. */
char *row_series(const json_t *row);
/* Whose row it is, in words: "db", "db pid 7", "db pid 7 tid 9 (gc)". To be freed. */
char *row_owner(const json_t *row);

/* Adds the columns that say whose each row is (app, user, pid, tid, thread, type, id, group), as
 * far as these rows have them; an aligned table leaves out the user if there is only one. Returns
 * what row_owner_cells() needs. */
unsigned row_owner_columns(struct table *table, const json_t *rows);
void row_owner_cells(struct table *table, unsigned columns, const json_t *row);

/* If the reply is stale, says on stderr what that means for its figures. */
void reply_notice_stale(const json_t *reply);
/* Prints JSON on one line, as the daemon would. */
void reply_print_json(FILE *out, const json_t *value);
