/* proto/trace/merge.h: turns a trace's frames into records in order of time. */
#pragma once

#include "proto/trace/chunk.h"

struct merge;

int merge_new(struct merge **ret);    /* Returns 0 or -ENOMEM. */
void merge_free(struct merge *merge); /* Accepts NULL. */

/* Copies what it needs of a frame. Returns 0, -EBADMSG or -ENOMEM. */
int merge_feed(struct merge *merge, const struct frame *frame);

/*
 * The next record that no frame still to come can precede, or NULL. It and *ret_view stay valid
 * until the next call. Times never fall: a record that came after its turn is given as a loss.
 * Records of one time keep the order in which they were fed.
 */
const struct shm_trace *merge_next(struct merge *merge, struct chunk_view **ret_view);

struct merge_totals {
	uint64_t delivered;
	uint64_t lost[LOSSES];
	uint64_t all_lost;
	size_t held;	 /* Bytes that wait for their turn. */
	char error[256]; /* Of a FRAME_ERROR, or "". */
};

const struct merge_totals *merge_totals(const struct merge *merge);
