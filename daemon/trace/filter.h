/* daemon/trace/filter.h: the part of a chunk that one reader, or the recorder, wants. */
#pragma once

#include "daemon/trace/frame.h"
#include "daemon/trace/selector.h"
#include "daemon/trace/where.h"

struct filter {
	struct scope scope;
	const char *type;  /* Of the thread, or NULL. */
	const char *group; /* Likewise. */
	uint64_t from;	   /* Times in [from, until). */
	uint64_t until;
	bool (*selects)(const void *context, const struct shm_subject *subject);
	const void *context;
	struct where *where; /* Or NULL. Losses pass it: their fields are unknown. */
};

/* `view` is the frame's chunk, opened. *ret is a reference to what passes, which may be the same
 * frame, or NULL if nothing does. Returns 0 or -ENOMEM. */
int filter_apply(const struct filter *filter, struct shared_frame *shared,
		 const struct chunk_view *view, struct shared_frame **ret);
