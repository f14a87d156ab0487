/*
 * runtimes/log_bridge.h: records a growing log as it is read. Feed its reader, then call
 * log_bridge_record(); events wait until then, because the last of them may tell the time of all.
 */
#pragma once

#include "runtimes/reader.h"
#include "runtimes/target.h"

#define LOG_RECORD_ALL INT64_MIN
#define LOG_RECORD_NONE INT64_MAX

struct log_bridge;

struct log_bridge_options {
	const struct target *target; /* That writes the log, or NULL. Borrowed. */
	bool no_safepoints;
	bool expects_start; /* Collections before the first that is logged are a hole. */
	bool is_our_log;    /* A JVM's, that hotspot.h turned on. */
};

struct log_bridge *log_bridge_new(struct log_bridge_options options);
/* Ends the log, and leaves its last warnings in the reader. */
void log_bridge_finish(struct log_bridge *bridge);
void log_bridge_free(struct log_bridge *bridge); /* Accepts NULL. */
struct log_reader *log_bridge_reader(const struct log_bridge *bridge);

/* What was fed had been written by `arrival_ns`. What ended before `since_ns` is only learnt from.
 */
void log_bridge_record(struct log_bridge *bridge, int64_t arrival_ns, int64_t since_ns);
/* Lines that were written since `since_ns` may never be read. */
void log_bridge_note_gap(struct log_bridge *bridge, int64_t since_ns);
/* Whether a line of use has been read. */
bool log_bridge_has_begun(const struct log_bridge *bridge);
/* The log is known to be on, so the pause has a row from now. */
void log_bridge_declare(struct log_bridge *bridge, enum log_format format);
/* No pause since `since_ns` is sure to have been logged. */
void log_bridge_note_loss(struct log_bridge *bridge, int64_t since_ns);
/* How many pauses were passed over for being too old. */
uint64_t log_bridge_n_passed(const struct log_bridge *bridge);
