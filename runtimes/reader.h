/*
 * runtimes/reader.h: turns the bytes of logs and tables of pauses into events, as they come.
 *
 * It finds the format by itself, line by line. Where the bytes are cut makes no difference.
 */
#pragma once

#include "runtimes/event.h"

struct log_reader;

struct log_reader_options {
	void (*take)(void *context, const struct log_event *event);
	void *context;
	bool no_safepoints;
	bool is_live; /* Adds stalls, parts and the heap, and makes a bad row only a warning. */
};

struct log_reader *log_reader_new(struct log_reader_options options);
void log_reader_free(struct log_reader *reader);

/* These return 0, or -EINVAL with the cause in log_reader_error(). */

/* Starts a file, whose name is copied. */
void log_reader_begin(struct log_reader *reader, const char *name);
int log_reader_feed(struct log_reader *reader, const void *bytes, size_t size);
/* No more has been written yet: gives the rows that were waiting for later ones to explain them. */
void log_reader_flush(struct log_reader *reader);
/* Ends the file. */
int log_reader_end(struct log_reader *reader);
/* The same, but without a last line that has no line end. */
int log_reader_stop(struct log_reader *reader);
/* After the last file: warns of what was skipped, and fails if there was no pause. */
int log_reader_finish(struct log_reader *reader);

const char *log_reader_error(const struct log_reader *reader);
/* Each warning once, then NULL. It lasts until the reader is next used. */
const char *log_reader_next_warning(struct log_reader *reader);
/* "csv", "java", "java8", "go" or "node". */
const char *log_reader_format(const struct log_reader *reader);
/* Widens [*from, *to] to every line that was stamped by this clock. */
void log_reader_cover(const struct log_reader *reader, enum log_clock clock, int64_t *from,
		      int64_t *to);

/* For those who take the events, too. Any bytes may be quoted. */

void log_warn(struct log_reader *reader, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Returns -EINVAL. */
int log_fail(struct log_reader *reader, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* "line 7", or with several files "line 7 of gc.log.2". It lasts until the next call. */
const char *log_where(struct log_reader *reader, struct log_place place);
