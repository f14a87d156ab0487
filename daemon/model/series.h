/* daemon/model/series.h: the series of an app, in the order of rows. */
#pragma once

#include "daemon/model/structures.h"

/* The state that every thread starts in. */
extern const struct series_key series_other;

/* States and ratios belong to the whole process, so they lose their labels. Borrows strings. */
struct series_key series_key_of(const struct shm_series *announced);

/* NULL if there is none, or at the end. */
struct series *series_find(const struct app *app, const struct series_key *key);
struct series *series_seek(const struct app *app, const char *name); /* That name, or the next. */
struct series *series_next(const struct series *series);
/* False if no name in the app is these bytes, or starts with them and a dot. It reads one word
 * where a search reads a dozen nodes, which counts when there are many apps. */
bool series_may_have(const struct app *app, const char *stem, size_t length);
/* `series` if it may have this label; else the first later one that may, or that has other labels
 * before that key or another name. */
struct series *series_seek_label(struct series *series, struct shm_label label);

/* Makes it whatever the limits, but no automatic ratio. NULL if there is no memory. */
struct series *series_new(struct model *model, struct app *app, const struct series_key *key);
/* Finds or makes it. NULL at a limit. */
struct series *series_admit(struct model *model, struct app *app, const struct series_key *key);
/* For one that was not admitted: its name's overflow series, or NULL. It counts which. */
struct series *series_admit_overflow(struct model *model, struct app *app,
				     const struct series_key *key);

/* Whether a client has made it, so that it is listed and counts against the limits. */
bool series_is_declared(const struct series *series);

bool series_is_written(const struct series *series); /* Ever, by any process. */

/* Whether it is an automatic ratio, and a declared one has its name. */
bool series_is_overruled(const struct series *series);

/* A series that nobody holds expires. */
void series_hold(struct series *series);
void series_let_go(struct model *model, struct series *series);
/* Frees one that nobody holds, or if a cursor stands on it, lets it wait anew. */
void series_discard(struct model *model, struct series *series);
void series_free(struct model *model, struct series *series);

/* Two values of a gauge as one, by its mode. */
struct number series_merge(const struct series *series, struct number a, struct number b);

/* Visits the series that one side of a ratio, "a+b", names. Stops at, and returns, the first result
 * that is not 0. */
int series_each_of_side(const struct app *app, const char *side,
			int (*visit)(void *context, struct series *series), void *context);
