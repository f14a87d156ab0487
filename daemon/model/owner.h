/* daemon/model/owner.h: what a row can be about: a thread, type, group, process or app. */
#pragma once

#include "daemon/query/op.h"

struct mmu;
struct model;

/* Valid until the event loop next turns. A type or a group belongs to one process; the threads
 * that have none are a type and a group too, whose name is NULL. */
struct owner_facts {
	enum request_by by;
	uint64_t id;	  /* Its number in the mmu. A thread's is unique within its process. */
	uint64_t process; /* The id of its process, or 0 for an app. */
	int32_t pid;	  /* 0 for an app. */
	int32_t tid;	  /* Of a thread; 0 for one that stands for many. */
	const char *name; /* Of a thread, type, group or app. */
	uint64_t start;	  /* CLOCK_MONOTONIC ns; 0 if in an earlier boot. */
	uint64_t end;	  /* 0 while it lives. */
};

struct owner;
struct owner_cursor;

struct owner_facts owner_facts(const struct model *model, const struct owner *owner);
/* Writes "app", "user", "uid", "systemd_unit" and, as the level has them, "pid", "tid", "thread",
 * "type", "id", "group" and "alive". */
void owner_emit(const struct owner *owner, struct emit *out);
/* NULL if the thread has no row, or has none any more. */
const struct owner *owner_find_thread(const struct model *model, uint64_t process, uint64_t thread);

/*
 * Walks, in the order of rows, the owners at level `by` that the caller may see and that the
 * request's app, user, pid, type and group select: an owner is selected if it has a thread, or a
 * process, that is. Ticks may run between two calls. Returns 0 or as op_fail().
 */
int owner_cursor_open(struct op_call *call, enum request_by by, struct owner_cursor **ret);
const struct owner *owner_cursor_next(struct owner_cursor *cursor); /* NULL at the end. */
void owner_cursor_close(struct owner_cursor *cursor);		    /* Accepts NULL. */

struct mmu *model_mmu(const struct model *model);
