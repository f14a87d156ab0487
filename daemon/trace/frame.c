/* daemon/trace/frame.c: counts references to frames, and queues them. */
#include "daemon/trace/frame.h"

#include <stdlib.h>
#include <string.h>

/* Beside the frame: the count, malloc's head and the queue's pointer. */
#define FRAME_OVERHEAD 40

struct shared_frame *frame_new(enum frame_type type, uint64_t time, size_t size)
{
	size_t padded = (size + 7) / 8 * 8;
	struct shared_frame *shared = malloc(sizeof(*shared) + padded);

	if (!shared)
		return NULL;
	shared->references = 1;
	*frame_of(shared) = (struct frame){ (uint32_t)padded, type, time };
	memset(shared->bytes + size, 0, padded - size);
	return shared;
}

struct shared_frame *frame_of_loss(uint64_t time, uint64_t count, enum loss loss)
{
	struct shared_frame *shared =
		frame_new(FRAME_CHUNK, time, sizeof(struct chunk) + RECORD_LOST_SIZE + CHUNK_NAMES);
	struct chunk *chunk;

	if (!shared)
		return NULL;
	chunk = chunk_of(shared);
	*chunk = (struct chunk){ .frame = chunk->frame,
				 .writes = count,
				 .records_size = (uint32_t)RECORD_LOST_SIZE };
	record_set_lost((struct shm_trace *)(chunk + 1), RECORD_NO_SERIES, time, count, loss);
	memset((char *)(chunk + 1) + RECORD_LOST_SIZE, 0, CHUNK_NAMES);
	return shared;
}

struct shared_frame *frame_share(struct shared_frame *shared)
{
	shared->references++;
	return shared;
}

void frame_drop(struct shared_frame *shared)
{
	if (shared && --shared->references == 0)
		free(shared);
}

struct shared_frame *frame_queue_at(const struct frame_queue *queue, size_t index)
{
	return queue->items[(queue->first + index) & (queue->capacity - 1)];
}

static bool grow(struct frame_queue *queue)
{
	size_t capacity = queue->capacity ? 2 * queue->capacity : 16;
	struct shared_frame **items = calloc(capacity, sizeof(struct shared_frame *));

	if (!items)
		return false;
	for (size_t i = 0; i < queue->n; i++)
		items[i] = frame_queue_at(queue, i);
	free(queue->items);
	queue->items = items;
	queue->capacity = capacity;
	queue->first = 0;
	return true;
}

bool frame_queue_push(struct frame_queue *queue, struct shared_frame *shared)
{
	if (!shared || (queue->n == queue->capacity && !grow(queue))) {
		frame_drop(shared);
		return false;
	}
	queue->items[(queue->first + queue->n++) & (queue->capacity - 1)] = shared;
	queue->bytes += frame_of(shared)->size + FRAME_OVERHEAD;
	return true;
}

struct shared_frame *frame_queue_pop(struct frame_queue *queue)
{
	struct shared_frame *shared;

	if (queue->n == 0)
		return NULL;
	shared = frame_queue_at(queue, 0);
	queue->first = (queue->first + 1) & (queue->capacity - 1);
	queue->n--;
	queue->bytes -= frame_of(shared)->size + FRAME_OVERHEAD;
	return shared;
}

void frame_queue_done(struct frame_queue *queue)
{
	while (queue->n > 0)
		frame_drop(frame_queue_pop(queue));
	free(queue->items);
	*queue = (struct frame_queue){ 0 };
}
