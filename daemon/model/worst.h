/*
 * daemon/model/worst.h: picks the samples of each sampler and phase that the history keeps.
 *
 * One is kept if it is among the ten largest of its minute so far, or if no later one of its second
 * is as large. So the largest since any tick is there, wherever a horizon begins. So is the largest
 * of each process, type and group. Samples wait until their second is fed, by when the pauses that
 * they overlapped are known too.
 */
#pragma once

#include "daemon/model/batch_scope.h"
#include "daemon/model/feed.h"
#include "daemon/model/worst_details.h"

/* A BATCH_WORST only describes a sample. It counts from the BATCH_SAMPLES that has it. */
void worst_describe(const struct batch_scope *scope, struct series *series,
		    const struct batch_worst *item);
void worst_count(const struct batch_scope *scope, struct series *series,
		 const struct batch_samples *item);
void worst_feed(const struct feed_span *feed, struct series *series); /* It has `worst`. */
/* Feeds a sample of which only the value is known, as of those that an earlier release saved. */
void worst_feed_max(const struct feed_span *feed, const struct cell *cell, uint64_t max);
void worst_free(struct series *series);

/* When it ended, in CLOCK_MONOTONIC ns; 0 if that is not known, or was in an earlier boot. */
uint64_t worst_end_ns(const struct model *model, const struct worst_details *details);
/* If the app has heard of more pauses in a stored sample since, points its parts to `room`, which
 * is empty and gets them all. */
void worst_add_late_pauses(const struct model *model, const struct app *app, uint64_t value,
			   struct worst_details *details, struct buffer *room);

/* A sample that a scrape points to. All zero is none. */
struct worst_exemplar {
	uint64_t value;
	uint64_t wall; /* In ns since 1970. */
	bool has_tag;
	uint64_t tag;
	pid_t pid, tid;
	bool is_new; /* It came after the call before last. */
};

/* The largest since the call before last, so that neither of two scrapers misses a spike. With no
 * sample since then, it is the same as at the last call. */
struct worst_exemplar worst_take_exemplar(struct series *series);

void worst_save(const struct series *series, struct buffer *out);
void worst_load(struct series *series, struct decoder *in);
