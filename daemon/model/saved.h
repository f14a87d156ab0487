/*
 * daemon/model/saved.h: what model_save() writes and model_load() reads.
 *
 *     version, clocks, timeline, the rows of recent counters, the MMU's clock
 *     apps:       identity, pauses, series, cells, app groups, processes, expired pauses
 *       process:  identity, cells, clients (with bindings), process groups, threads, pauses
 *       a group or a thread has its cells, and a group its retired pauses
 *     clients that have no process yet
 *     what the history has not written yet
 *
 * Each item of a list follows a true, and a false ends the list. Cells and bindings name their
 * series by its id. A thread's cells come after those above them, so that they can be tied again
 * as they are read.
 *
 * Version 1 lacks some fields, which a load leaves at 0, and has all pauses at the end: see
 * mmu/version1.c.
 */
#pragma once

#include "daemon/model/structures.h"

#include <errno.h>

#define MODEL_VERSION 2

/* No time is later, so that sums of times cannot overflow. */
#define SAVED_TIME_LIMIT (UINT64_C(1) << 62)

/* As a loop's condition, this writes the marks of a list. */
static inline bool save_more(struct buffer *out, const void *item)
{
	encode_bool(out, item != NULL);
	return item != NULL;
}

/* Both fail the load unless all is well, and return whether to go on. */
static inline bool load_check(struct decoder *in, bool is_sound)
{
	if (!is_sound)
		(void)decoder_fail(in, -EBADMSG);
	return is_sound && !in->error;
}

static inline bool load_made(struct decoder *in, const void *made)
{
	if (!made)
		(void)decoder_fail(in, -ENOMEM);
	return made != NULL;
}

/* A string that may be NULL. */
void save_optional(struct buffer *out, const char *text);
const char *load_optional(struct decoder *in);

void save_key(struct buffer *out, const struct series_key *key);
/* Its strings are the decoder's. `labels` has room for SHM_LABELS_MAX. */
void load_key(struct decoder *in, struct series_key *key, struct shm_label *labels);

void save_window(struct buffer *out, const struct window *window, const struct step_type *type);
/* Into an empty window, which has room allocated afterwards. */
void load_window(struct decoder *in, struct window *window, const struct window_rules *rules);
