/* daemon/trace/reader.h: a caller who follows a trace, or reads the flight recorder. */
#pragma once

#include "daemon/trace/reader_queue.h"
#include "daemon/trace/state.h"

#define READERS_PER_USER 32

/* What a reader asks for. The request and the caller must outlive the reader. */
struct reader_request {
	const struct request *request; /* The selection, and `for`. */
	const char *where;	       /* Or NULL. */
	uint64_t now;
	uint64_t last_ns; /* If not 0, it reads the recorder. */
	struct reader_output output;
};

struct reader;

/* Returns 0, or a negative errno with the cause. */
int reader_open(struct trace *trace, const struct reader_request *asked, struct reader **ret,
		char why[REQUEST_WHY_SIZE]);
/* Writes the members "from_ns", "frame_version" and "warnings" of the first line. */
void reader_describe(const struct reader *reader, struct emit *out);
void reader_resume(struct reader *reader); /* Its output has room again. */
void reader_stop(struct reader *reader);   /* It sends what is left, and ends its output. */
void reader_close(struct reader *reader);

/* How many connections trace for users whom the caller sees. */
size_t readers_count(const struct trace *trace, const struct caller *caller);

/* The rest concern the readers that follow the present, and have not ended. */

bool readers_want(const struct trace *trace, const struct shm_subject *subject);
void readers_each_selector(const struct trace *trace,
			   void (*visit)(void *context, uid_t uid, const struct selector *selector),
			   void *context);
/* A client has announced a series, whose fields and labels `where` may name. */
void readers_note_series(struct trace *trace, const struct trace_client *client,
			 const struct trace_series *series);
void readers_offer(struct trace *trace, struct shared_frame *shared, const struct chunk_view *view);
/* Some of a user's writes could not be offered. */
void readers_lose(struct trace *trace, uid_t uid, uint64_t writes);
/* trace->mark has moved on. */
void readers_mark(struct trace *trace);
