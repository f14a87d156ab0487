/* proto/trace/merge.c: merges threads' chunks by a heap. */
#include "proto/trace/merge.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A chunk, which follows it in memory, and how far it has been given out. */
struct merged_chunk {
	struct chunk_view view;
	const struct shm_trace *next;
	uint64_t arrival;
	_Alignas(8) char chunk[];
};

struct merge {
	struct merged_chunk **heap; /* The earliest `next` is first. */
	size_t n_runs;
	size_t capacity;
	struct merged_chunk *spent; /* Holds the record that was given last. */
	uint64_t arrivals;
	uint64_t mark;
	uint64_t last_time;
	struct merge_totals totals;
	struct shm_trace *stand_in; /* For a late record. */
};

int merge_new(struct merge **ret)
{
	struct merge *merge = calloc(1, sizeof(*merge));

	if (merge)
		merge->stand_in = malloc(RECORD_LOST_SIZE);
	if (!merge || !merge->stand_in) {
		free(merge);
		return -ENOMEM;
	}
	*ret = merge;
	return 0;
}

static void merged_chunk_free(struct merged_chunk *run)
{
	if (run)
		chunk_close(&run->view);
	free(run);
}

void merge_free(struct merge *merge)
{
	if (!merge)
		return;
	for (size_t i = 0; i < merge->n_runs; i++)
		merged_chunk_free(merge->heap[i]);
	merged_chunk_free(merge->spent);
	free(merge->heap);
	free(merge->stand_in);
	free(merge);
}

static bool precedes(const struct merged_chunk *a, const struct merged_chunk *b)
{
	return a->next->time != b->next->time ? a->next->time < b->next->time
					      : a->arrival < b->arrival;
}

static void push(struct merge *merge, struct merged_chunk *run)
{
	size_t i = merge->n_runs++;

	for (; i > 0 && precedes(run, merge->heap[(i - 1) / 2]); i = (i - 1) / 2)
		merge->heap[i] = merge->heap[(i - 1) / 2];
	merge->heap[i] = run;
}

/* Puts `run` in the place of the first. */
static void sink(struct merge *merge, struct merged_chunk *run)
{
	size_t i = 0;

	for (size_t child = 1; child < merge->n_runs; child = 2 * i + 1) {
		if (child + 1 < merge->n_runs &&
		    precedes(merge->heap[child + 1], merge->heap[child]))
			child++;
		if (!precedes(merge->heap[child], run))
			break;
		merge->heap[i] = merge->heap[child];
		i = child;
	}
	merge->heap[i] = run;
}

static int add_chunk(struct merge *merge, const struct frame *frame)
{
	struct merged_chunk *run;
	int r;

	if (merge->n_runs == merge->capacity) {
		size_t capacity = 2 * merge->capacity + 16;
		struct merged_chunk **heap =
			reallocarray(merge->heap, capacity, sizeof(struct merged_chunk *));

		if (!heap)
			return -ENOMEM;
		merge->heap = heap;
		merge->capacity = capacity;
	}
	run = malloc(sizeof(*run) + frame->size);
	if (!run)
		return -ENOMEM;
	*run = (struct merged_chunk){ .arrival = merge->arrivals++ };
	r = chunk_open(memcpy(run->chunk, frame, frame->size), &run->view);
	if (r != 0) {
		free(run);
		return r;
	}
	run->next = chunk_records(run->view.chunk);
	merge->totals.held += frame->size;
	push(merge, run);
	return 0;
}

int merge_feed(struct merge *merge, const struct frame *frame)
{
	if (frame->type == FRAME_CHUNK)
		return add_chunk(merge, frame);
	if (frame->type == FRAME_MARK && frame->time > merge->mark)
		merge->mark = frame->time;
	if (frame->type == FRAME_ERROR)
		(void)snprintf(merge->totals.error, sizeof(merge->totals.error), "%.*s",
			       (int)(frame->size - sizeof(*frame)), (const char *)(frame + 1));
	if (frame->type == FRAME_END)
		merge->mark = UINT64_MAX;
	return 0;
}

/* Keeps time from falling, and counts the record. */
static const struct shm_trace *give(struct merge *merge, const struct shm_trace *record)
{
	if (record->type == RECORD_GONE)
		return record;
	if (record->time < merge->last_time) {
		record_set_lost(
			merge->stand_in, record->series, merge->last_time, record_writes(record),
			record->type == RECORD_LOST ? (enum loss)record->payload[1] : LOSS_LATE);
		record = merge->stand_in;
	}
	merge->last_time = record->time;
	if (record->type == RECORD_LOST) {
		merge->totals.lost[record->payload[1]] += record->payload[0];
		merge->totals.all_lost += record->payload[0];
	} else {
		merge->totals.delivered++;
	}
	return record;
}

const struct shm_trace *merge_next(struct merge *merge, struct chunk_view **ret_view)
{
	const struct shm_trace *record;
	struct merged_chunk *run;

	if (merge->spent) {
		merged_chunk_free(merge->spent);
		merge->spent = NULL;
	}
	if (merge->n_runs == 0 || merge->heap[0]->next->time >= merge->mark)
		return NULL;
	run = merge->heap[0];
	record = run->next;
	run->next = record_next(record);
	*ret_view = &run->view;
	if (run->next == chunk_records_end(run->view.chunk)) {
		merge->spent = run;
		merge->totals.held -= run->view.chunk->frame.size;
		run = merge->heap[--merge->n_runs];
	}
	if (merge->n_runs > 0)
		sink(merge, run);
	return give(merge, record);
}

const struct merge_totals *merge_totals(const struct merge *merge)
{
	return &merge->totals;
}
