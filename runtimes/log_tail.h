/*
 * runtimes/log_tail.h: reads a file as it grows, and goes on when it is rotated or truncated, so
 * that each byte is read once.
 */
#pragma once

#include "runtimes/log_bridge.h"

/* How far a log has been read. It names no file, since files are renamed and copied. */
struct log_position {
	int64_t offset;
	uint64_t hash;		     /* Of the bytes just before the offset. */
	int64_t changed_ns, born_ns; /* Of the file, by the wall clock. */
};

struct log_tail;

struct log_tail_options {
	int dir;	  /* Borrowed. */
	const char *name; /* Borrowed. The file need not exist yet. */
	struct log_bridge *bridge;
	bool no_links;
	/* Called before what was read is recorded, or NULL. */
	void (*save)(void *context, const struct log_position *position);
	void *context;
};

struct log_tail *log_tail_new(struct log_tail_options options);
void log_tail_free(struct log_tail *tail); /* Accepts NULL. */

/* These return 0 or a negative errno: -EINVAL with the cause in log_reader_error(). Without either
 * of the first two, the file is recorded from its start. */

/* Reads what is there, and records only what ended since `since_ns`. */
int log_tail_catch_up(struct log_tail *tail, int64_t since_ns);
/* Goes to where an earlier reader stopped, in whichever file that now is. */
int log_tail_resume(struct log_tail *tail, const struct log_position *position);
/* Records all that is new. */
int log_tail_read(struct log_tail *tail);
bool log_tail_has_file(const struct log_tail *tail);
