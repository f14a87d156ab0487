/* runtimes/event.h: what the lines of a log say, in the same terms for every runtime. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOG_NO_ID (-1)
#define LOG_NAME_SIZE 128

enum log_format {
	LOG_CSV,
	LOG_JAVA,
	LOG_JAVA8,
	LOG_GO,
	LOG_NODE,
	LOG_FORMATS
};

/* From the least to the most to be trusted: a wall clock can be stepped. */
enum log_clock {
	LOG_CLOCK_NONE,
	LOG_CLOCK_WALL,
	LOG_CLOCK_UPTIME, /* Since the process started. */
	LOG_CLOCK_NANOS,  /* Either that or CLOCK_MONOTONIC: the line does not say. */
	LOG_CLOCKS
};

/* What a line says of when, and by whom, it was written. What it does not say is 0. */
struct log_stamp {
	enum log_clock clock;
	int64_t time;
	int64_t epoch;	 /* The wall clock at time 0. */
	int64_t pid;	 /* A JVM's line with only one of these two has it in both. */
	int64_t tid;	 /* Both are of the writer's pid namespace. */
	uint64_t host;	 /* A hash of the host's name, or of Node's isolate. */
	uint64_t prefix; /* A hash of the file and of the words that a carrier put before the line.
			  */
};

struct log_place {
	uint32_t file; /* From 0. */
	uint64_t line; /* From 1. */
};

/* The lines that a collection has shown, or that it must have. */
enum {
	LOG_ANY_PAUSE = 1,
	LOG_MARK_START = 2,
	LOG_MARK_END = 4,
	LOG_RELOCATE_START = 8,
};

struct log_collection {
	int64_t id; /* Or LOG_NO_ID. */
	uint8_t has, needs;
	bool is_background; /* Later collections may have run since it began. */
	bool may_recur;	    /* It may have several pauses of this name. */
};

enum log_event_type {
	LOG_PAUSE,
	LOG_SAFEPOINT,	/* It follows the pauses that it holds. */
	LOG_COLLECTION, /* Any other line of a collection. */
	LOG_START,	/* A process starts. */
	LOG_HOLE,	/* Lines are missing or damaged here. */
	LOG_STALL,	/* `name` is the thread's. */
	LOG_PART,	/* Of the pause that follows it. */
	LOG_HEAP,
};

struct log_event {
	enum log_event_type type;
	enum log_format format;
	struct log_place place;
	struct log_stamp stamp;
	struct log_collection collection;
	int64_t start, end; /* By the stamp's clock. */
	union {
		int64_t file_number; /* Of a Java 8 pause, among the JVM's rotated files. */
		int64_t reach_ns;    /* Of a safepoint: the time until all threads had stopped. */
		bool is_unplaced;    /* Of a part: only its length is known. */
		struct {
			int64_t used, freed; /* Bytes, after a collection and by it. */
		};
	};
	char name[LOG_NAME_SIZE]; /* UTF-8. */
};

struct log_span {
	int64_t start, end;
};

/* Moves a pause behind the one before, if only the rounding of their stamps makes them overlap. */
void pause_place_after(struct log_span *last, int64_t *start, int64_t *end, int64_t latest);

/* Whether a pause that was logged since the last safepoint lay in this one. */
bool safepoint_holds(const char *operation, int64_t start, int64_t end, int64_t pause_start,
		     int64_t pause_end);
