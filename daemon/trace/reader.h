/* daemon/trace/reader.h: the callers of the op `trace`, as the rest of the module sees them. */
#pragma once

#include "daemon/trace/state.h"

#define READERS_PER_USER 32

/* These concern the readers that follow the present, and have not ended. */

bool readers_want(const struct trace *trace, const struct shm_subject *subject);
void readers_each_selector(const struct trace *trace,
			   void (*visit)(void *context, uid_t uid, const struct selector *selector),
			   void *context);

void readers_offer(struct trace *trace, struct parcel *parcel, const struct chunk_view *view);
/* Some of a user's writes could not be offered. */
void readers_lose(struct trace *trace, uid_t uid, uint64_t writes);
/* trace->mark has moved on. */
void readers_mark(struct trace *trace);

/* How many connections trace for users whom the caller sees. */
size_t readers_count(const struct trace *trace, const struct caller *caller);
