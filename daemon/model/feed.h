/*
 * daemon/model/feed.h: hands each second's figures, by app, to the history.
 *
 * A harvest belongs to the wall second in which the one before it was made. When a second is over,
 * the timeline is cut, and what the windows have gained since the last cut is read from them. So a
 * write costs nothing more, and an idle series nothing at all. With no history, no call does
 * anything.
 */
#pragma once

#include "daemon/model/structures.h"

#define STEP_NO_ENTRIES STEP_NO_MEAN /* The flag's meaning for a state. */

/* What is being fed: a span of the timeline, and its place on the wall clock. */
struct feed_span {
	struct model *model;
	struct span span;
	int64_t second;
	struct wall_time origin;
};

void feed_before_tick(struct model *model);
void feed_first_tick(struct model *model);    /* After the first of a boot. */
void feed_before_reboot(struct model *model); /* After all processes have been ended. */

/* It has gained something that is not in a recent counter's column. */
void feed_note(struct model *model, struct series *series);
void feed_series_made(struct model *model, struct series *series);
/* Hands over what it has, as it is about to be freed. */
void feed_series_last(struct model *model, struct series *series);
void feed_series_freed(struct model *model, struct series *series);
void feed_drop(struct model *model, struct app *app, const char *cause, uint64_t count);

/* For the files that feed. A series of the app with no name yet; it borrows the app's strings. */
struct history_series feed_describe_app(const struct app *app, enum history_subject subject,
					enum step_shape shape);
/* `step` may be NULL. */
void feed_add(struct model *model, const struct history_series *series, const struct step *step);
/* A range reaches no further than its app's own steps, which go by harvests. This extends those to
 * the second of something that has a time of its own, if that is near the app's start or end. */
void feed_cover(struct model *model, const struct app *app, uint64_t time, int64_t second);
/* feed_series.c. It borrows the strings. */
void feed_describe(const struct series *series, struct history_series *ret);
/* Each gives one step for the span, if there is anything to say. */
void feed_series(const struct feed_span *feed, struct series *series);
void feed_count(const struct feed_span *feed, struct series *series, struct count_step count);
/* From the cells of one tier: by type, or of the whole app. */
void feed_state(const struct feed_span *feed, const struct series *series, enum tier tier);
void feed_announce(struct model *model, struct series *series);

/* After a load. `is_new`: no history was saved with it, so all that its windows hold is fed. */
void feed_loaded(struct model *model, bool is_new);
