#include "daemon/trace/frame.h"

#include <stdlib.h>
#include <string.h>

/* Beside the frame: the count, malloc's head and the queue's pointer. */
#define PARCEL_OVERHEAD 40

struct parcel *parcel_new(enum frame_type type, uint64_t time, size_t size)
{
	size_t padded = (size + 7) / 8 * 8;
	struct parcel *parcel = malloc(sizeof(*parcel) + padded);

	if (!parcel)
		return NULL;
	parcel->references = 1;
	*parcel_frame(parcel) = (struct frame){ (uint32_t)padded, type, time };
	memset(parcel->bytes + size, 0, padded - size);
	return parcel;
}

struct parcel *parcel_of_loss(uint64_t time, uint64_t count, enum loss loss)
{
	struct parcel *parcel = parcel_new(FRAME_CHUNK, time,
					   sizeof(struct chunk) + RECORD_LOST_SIZE + CHUNK_NAMES);
	struct chunk *chunk;

	if (!parcel)
		return NULL;
	chunk = parcel_chunk(parcel);
	*chunk = (struct chunk){ .frame = chunk->frame,
				 .writes = count,
				 .records_size = (uint32_t)RECORD_LOST_SIZE };
	record_set_lost((struct shm_trace *)(chunk + 1), RECORD_NO_SERIES, time, count, loss);
	memset((char *)(chunk + 1) + RECORD_LOST_SIZE, 0, CHUNK_NAMES);
	return parcel;
}

struct parcel *parcel_share(struct parcel *parcel)
{
	parcel->references++;
	return parcel;
}

void parcel_drop(struct parcel *parcel)
{
	if (parcel && --parcel->references == 0)
		free(parcel);
}

struct parcel *parcel_queue_at(const struct parcel_queue *queue, size_t index)
{
	return queue->items[(queue->first + index) & (queue->capacity - 1)];
}

static bool grow(struct parcel_queue *queue)
{
	size_t capacity = queue->capacity ? 2 * queue->capacity : 16;
	struct parcel **items = calloc(capacity, sizeof(struct parcel *));

	if (!items)
		return false;
	for (size_t i = 0; i < queue->n; i++)
		items[i] = parcel_queue_at(queue, i);
	free(queue->items);
	queue->items = items;
	queue->capacity = capacity;
	queue->first = 0;
	return true;
}

bool parcel_queue_push(struct parcel_queue *queue, struct parcel *parcel)
{
	if (!parcel || (queue->n == queue->capacity && !grow(queue))) {
		parcel_drop(parcel);
		return false;
	}
	queue->items[(queue->first + queue->n++) & (queue->capacity - 1)] = parcel;
	queue->bytes += parcel_frame(parcel)->size + PARCEL_OVERHEAD;
	return true;
}

struct parcel *parcel_queue_pop(struct parcel_queue *queue)
{
	struct parcel *parcel;

	if (queue->n == 0)
		return NULL;
	parcel = parcel_queue_at(queue, 0);
	queue->first = (queue->first + 1) & (queue->capacity - 1);
	queue->n--;
	queue->bytes -= parcel_frame(parcel)->size + PARCEL_OVERHEAD;
	return parcel;
}

void parcel_queue_done(struct parcel_queue *queue)
{
	while (queue->n > 0)
		parcel_drop(parcel_queue_pop(queue));
	free(queue->items);
	*queue = (struct parcel_queue){ 0 };
}
