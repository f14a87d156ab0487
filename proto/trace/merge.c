#include "proto/trace/merge.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A chunk, which follows it in memory, and how far it has been given out. */
struct run {
	struct chunk_view view;
	const struct shm_trace *next;
	uint64_t arrival;
	_Alignas(8) char chunk[];
};

struct merge {
	struct run **heap; /* The earliest `next` is first. */
	size_t n_runs;
	size_t capacity;
	struct run *spent; /* Holds the record that was given last. */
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

static void run_free(struct run *run)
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
		run_free(merge->heap[i]);
	run_free(merge->spent);
	free(merge->heap);
	free(merge->stand_in);
	free(merge);
}

static bool precedes(const struct run *a, const struct run *b)
{
	return a->next->time != b->next->time ? a->next->time < b->next->time
					      : a->arrival < b->arrival;
}

static void push(struct merge *merge, struct run *run)
{
	size_t i = merge->n_runs++;

	for (; i > 0 && precedes(run, merge->heap[(i - 1) / 2]); i = (i - 1) / 2)
		merge->heap[i] = merge->heap[(i - 1) / 2];
	merge->heap[i] = run;
}

/* Puts `run` in the place of the first. */
static void sink(struct merge *merge, struct run *run)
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
	struct run *run;
	int r;

	if (merge->n_runs == merge->capacity) {
		size_t capacity = 2 * merge->capacity + 16;
		struct run **heap = reallocarray(merge->heap, capacity, sizeof(struct run *));

		if (!heap)
			return -ENOMEM;
		merge->heap = heap;
		merge->capacity = capacity;
	}
	run = malloc(sizeof(*run) + frame->size);
	if (!run)
		return -ENOMEM;
	*run = (struct run){ .arrival = merge->arrivals++ };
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
	struct run *run;

	if (merge->spent) {
		run_free(merge->spent);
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
