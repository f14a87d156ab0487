/*
 * daemon/history/pending.h: the steps of one minute, while they wait in memory for the file.
 *
 * Only the event loop changes a minute, and only the newest. See the lock in state.h.
 */
#pragma once

#include "base/table.h"
#include "daemon/core/codec.h"
#include "daemon/history/block.h"
#include "daemon/history/series.h"

#include <sys/queue.h>

struct pending_series {
	struct step_list steps;
	int64_t from, to; /* The seconds in which it is known to have existed. */
	struct pending_user *user;
	enum step_shape shape;
	struct table_link link;
	STAILQ_ENTRY(pending_series) next;
	struct series_bytes bytes; /* Points to what follows. It never changes. */
};

struct pending_user {
	uid_t uid;
	size_t size; /* Of its memory. */
	STAILQ_HEAD(, pending_series) series;
	STAILQ_ENTRY(pending_user) next;
};

struct pending {
	/* The wall clock as it began. A replay makes the same minute again, and the file knows it
	 * by this. */
	uint64_t id;
	uint64_t elapsed_ns; /* By how much it ages the history. */
	size_t size;
	struct table series;
	STAILQ_HEAD(, pending_user) users;
	STAILQ_ENTRY(pending) next;
};

STAILQ_HEAD(pending_queue, pending);

struct pending *pending_new(uint64_t id); /* NULL if there is no memory. */
void pending_free(struct pending *minute);

struct pending_series *pending_find(const struct pending *minute, const void *key, size_t key_size);
/* Finds or makes a series. NULL if there is no memory, or the bytes make no sense. */
struct pending_series *pending_get(struct pending *minute, const struct series_bytes *bytes);
/* Notes that the series existed in `second`. */
void pending_touch(struct pending_series *series, int64_t second);
/* False if there is no memory. */
bool pending_add(struct pending *minute, struct pending_series *series, const struct step *step);

void pending_save(const struct pending *minute, struct buffer *out);
struct pending *pending_load(struct decoder *in); /* NULL with in->error set. */
