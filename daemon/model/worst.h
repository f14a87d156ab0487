/*
 * daemon/model/worst.h: picks the samples that the history keeps: of each sampler and phase, the
 * largest of each second, and any that is among the ten largest of its minute so far.
 *
 * They wait until their second is fed, by when the pauses that they overlapped are known too.
 */
#pragma once

#include "daemon/model/feed.h"
#include "daemon/model/worst_details.h"

struct worst_offer {
	uint64_t value;
	bool has_tag;
	uint64_t tag;
	uint64_t end; /* CLOCK_MONOTONIC ns; 0 if that is not known. */
	const struct thread *thread;
	const struct buffer *parts; /* Encoded; NULL if none were recorded. */
	bool is_complete;
};

/* Whether an offer of this value would be kept. It is quick. */
bool worst_is_wanted(const struct model *model, const struct series *series, uint64_t value);
void worst_offer(struct model *model, struct series *series, const struct worst_offer *offer);
void worst_feed(const struct feed_span *feed, struct series *series);
void worst_free(struct series *series);

/* When it ended, in CLOCK_MONOTONIC ns; 0 if that is not known, or was in an earlier boot. */
uint64_t worst_end_ns(const struct model *model, const struct worst_details *details);

void worst_save(const struct series *series, struct buffer *out);
void worst_load(struct series *series, struct decoder *in);
