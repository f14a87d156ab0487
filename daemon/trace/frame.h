/* daemon/trace/frame.h: a frame that readers and the recorder share, and queues of them. */
#pragma once

#include "proto/trace/chunk.h"

struct parcel {
	unsigned references;
	_Alignas(8) char bytes[];
};

static inline struct frame *parcel_frame(struct parcel *parcel)
{
	return (struct frame *)parcel->bytes;
}

static inline struct chunk *parcel_chunk(struct parcel *parcel)
{
	return (struct chunk *)parcel->bytes;
}

/* A frame of `size` bytes and zeroed padding, with only its head set. NULL without memory. */
struct parcel *parcel_new(enum frame_type type, uint64_t time, size_t size);
/* A chunk of no process, with one RECORD_LOST. */
struct parcel *parcel_of_loss(uint64_t time, uint64_t count, enum loss loss);
struct parcel *parcel_share(struct parcel *parcel);
void parcel_drop(struct parcel *parcel); /* Accepts NULL. */

/* First in, first out. All zero is empty. */
struct parcel_queue {
	struct parcel **items;
	size_t capacity;
	size_t first;
	size_t n;
	uint64_t bytes; /* The memory that its parcels take. */
};

/* Takes over the reference, even if it fails. Accepts NULL, as a failure. */
bool parcel_queue_push(struct parcel_queue *queue, struct parcel *parcel);
struct parcel *parcel_queue_pop(struct parcel_queue *queue); /* NULL if it is empty. */
struct parcel *parcel_queue_at(const struct parcel_queue *queue, size_t index);
void parcel_queue_done(struct parcel_queue *queue);
