/*
 * runtimes/pieces.h: cuts a log into pieces, each of lines that follow on from each other in one
 * process. A rotated file, a hole, a restart and another process all begin a new one.
 */
#pragma once

#include "runtimes/runs.h"

/* What is kept of an event. */
struct log_item {
	int64_t start, end;
	int64_t time; /* Its stamp. */
	struct log_collection collection;
	uint32_t order; /* In the files. */
	uint32_t piece;
	uint16_t phase;
	uint16_t file_number;
	enum log_event_type type;
};

struct log_piece {
	struct log_place place;
	struct log_stamp stamp; /* Of its last pause; the pid is 0 before its first. */
	enum log_format format;
	int64_t first_time, first_id, newest_id;
	int64_t pause_id;
	uint16_t pause_phase;
	bool has_pause;
	bool is_start; /* It shows that the process started with it. */
	uint32_t group;
};

/* Adds to runs->items and runs->pieces. */
void pieces_take(struct pause_runs *runs, const struct log_event *event);
