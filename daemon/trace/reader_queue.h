/*
 * daemon/trace/reader_queue.h: the frames that wait for one reader, and their way onto its
 * connection, as they are or as JSON lines. What does not fit is counted, and sent as a loss in its
 * place.
 */
#pragma once

#include "daemon/trace/filter.h"

struct core;
struct evbuffer;
struct reader_queue;

struct reader_output {
	const struct caller *caller;
	bool binary; /* Else JSON lines. */
	struct evbuffer *buffer;
	void (*end)(void *context); /* Nothing more will be written. */
	void *context;
};

/* Borrows the filter. Returns 0 or -ENOMEM. */
int reader_queue_new(struct core *core, const struct reader_output *output,
		     const struct filter *filter, struct reader_queue **ret);
void reader_queue_free(struct reader_queue *queue); /* Accepts NULL. */

/* Takes over the reference to a chunk. */
void reader_queue_add(struct reader_queue *queue, struct shared_frame *shared);
void reader_queue_lose(struct reader_queue *queue, uint64_t time, uint64_t writes);
/* Any frame but a chunk. After FRAME_END has been sent, the stream is ended. */
void reader_queue_signal(struct reader_queue *queue, enum frame_type type, uint64_t time);

/* Takes over chunks of any size, to be passed through the filter as they leave. */
void reader_queue_add_past(struct reader_queue *queue, struct frame_queue *past);

/* The connection has room again. */
void reader_queue_resume(struct reader_queue *queue);
