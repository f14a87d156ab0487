/* daemon/trace/frame.h: a frame that readers and the recorder share, and queues of them. */
#pragma once

#include "proto/trace/chunk.h"

struct shared_frame {
	unsigned references;
	_Alignas(8) char bytes[];
};

static inline struct frame *frame_of(struct shared_frame *shared)
{
	return (struct frame *)shared->bytes;
}

static inline struct chunk *chunk_of(struct shared_frame *shared)
{
	return (struct chunk *)shared->bytes;
}

/* A frame of `size` bytes and zeroed padding, with only its head set. NULL without memory. */
struct shared_frame *frame_new(enum frame_type type, uint64_t time, size_t size);
/* A chunk of no process, with one RECORD_LOST. */
struct shared_frame *frame_of_loss(uint64_t time, uint64_t count, enum loss loss);
struct shared_frame *frame_share(struct shared_frame *shared);
void frame_drop(struct shared_frame *shared); /* Accepts NULL. */

/* First in, first out. All zero is empty. */
struct frame_queue {
	struct shared_frame **items;
	size_t capacity;
	size_t first;
	size_t n;
	uint64_t bytes; /* The memory that its frames take. */
};

/* Takes over the reference, even if it fails. Accepts NULL, as a failure. */
bool frame_queue_push(struct frame_queue *queue, struct shared_frame *shared);
struct shared_frame *frame_queue_pop(struct frame_queue *queue); /* NULL if it is empty. */
struct shared_frame *frame_queue_at(const struct frame_queue *queue, size_t index);
void frame_queue_done(struct frame_queue *queue);
