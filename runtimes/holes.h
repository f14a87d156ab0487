/*
 * runtimes/holes.h: finds what is missing from one process's log, by the numbers of its
 * collections.
 *
 * Collections overlap, so each is judged only after several more have begun.
 */
#pragma once

#include "runtimes/event.h"

#define HOLES_WINDOW 8

/* All zero has seen nothing. */
struct holes {
	bool has_begun, has_first;
	int64_t first; /* What came up to this one may be in an earlier file. */
	int64_t newest;
	struct {
		bool is_seen;
		uint8_t has, needs;
		int64_t time; /* By which it had begun. */
	} recent[HOLES_WINDOW];
	int64_t newest_time;

	/* What was found so far. */
	uint64_t n_missing;
	int64_t first_missing;
	int64_t missing_since; /* The earliest time that one of them may have run. */
};

/* Takes the lines in order of time. */
void holes_note(struct holes *holes, const struct log_collection *collection, bool is_pause,
		int64_t time);
/* The log ends. */
void holes_finish(struct holes *holes);
