/* runtimes/log_origin.h: finds when, by CLOCK_MONOTONIC, the time of one process's log was 0. */
#pragma once

#include "runtimes/event.h"

#define LOG_ORIGIN_UNKNOWN INT64_MIN

/* What is known of the writer beside its lines. */
struct log_origin_hints {
	int64_t start_ns;     /* Of the process, or LOG_ORIGIN_UNKNOWN. */
	int64_t clock_offset; /* Its CLOCK_MONOTONIC less ours. */
	int64_t wall_offset;  /* CLOCK_REALTIME less CLOCK_MONOTONIC. */
	bool is_monotonic;    /* Stamps in ns are surely of that clock. */
};

/* All zero has seen no line. */
struct log_origin {
	bool has_bound, is_known;
	int64_t bound; /* No line arrives before it is written, so the origin is no later. */
	int64_t ns;    /* The origin if it is known, and else the bound. */
};

/* Learns from an event that had been written by `arrival_ns`. */
void log_origin_learn(struct log_origin *origin, const struct log_event *event, int64_t arrival_ns,
		      const struct log_origin_hints *hints);
