/* Opens, merges and finds the steps of a window. */
#include "stats/window.h"

#include "base/search.h"

#include <errno.h>
#include <stdlib.h>

static uint64_t start_of(const struct window *window, size_t step_size, size_t i)
{
	uint64_t start;

	memcpy(&start, window_step(window, step_size, i), sizeof(start));
	return start;
}

void window_done(struct window *window, const struct window_rules *rules)
{
	for (size_t i = 0; rules->type->done && i < window->n; i++)
		rules->type->done(window_step(window, rules->type->size, i), rules->heap);
	free(window->steps);
	*window = (struct window){ 0 };
}

int window_reserve(struct window *window, size_t step_size, size_t n)
{
	char *steps = n > 0 && n <= UINT16_MAX ? realloc(window->steps, n * step_size) : NULL;

	if (!steps)
		return -ENOMEM;
	window->steps = steps;
	window->capacity = (uint16_t)n;
	return 0;
}

/* The first edge after `time`. *mark only moves on, so ask in ascending order. */
static uint64_t edge_after(const struct window_rules *rules, size_t *mark, uint64_t time)
{
	const struct timeline *timeline = rules->timeline;
	uint64_t edge;

	while (*mark < timeline->n_marks && (timeline->marks[*mark].time <= time ||
					     !(timeline->marks[*mark].keeps & rules->keeps)))
		++*mark;
	edge = *mark < timeline->n_marks ? timeline->marks[*mark].time : UINT64_MAX;
	for (size_t i = 0; i < WINDOW_EDGES; i++)
		if (rules->edges[i] > time && rules->edges[i] < edge)
			edge = rules->edges[i];
	return edge;
}

void window_compact(struct window *window, const struct window_rules *rules)
{
	size_t size = rules->type->size, n = 0, mark = 0;
	uint64_t edge = 0;

	for (size_t i = 0; i < window->n; i++) {
		void *step = window_step(window, size, i);
		uint64_t start = start_of(window, size, i);

		if (start < edge) {
			rules->type->merge(window_step(window, size, n - 1), step, rules->heap);
			continue;
		}
		if (n != i)
			memcpy(window_step(window, size, n), step, size);
		n++;
		edge = edge_after(rules, &mark, start);
		window->newest = start;
	}
	window->n = (uint16_t)n;
}

/* Windows that are written in step would all be full at the same tick, and make it a long one. So
 * each leaves a slightly different room. */
static size_t room_for(const struct window *window, const struct step_type *type)
{
	size_t scatter = (size_t)((uintptr_t)window * UINT64_C(0x9e3779b97f4a7c15) >> 56);
	size_t room = type->spare - scatter % (type->spare / 2u);

	return window->n < room ? window->n + 1u : room;
}

void *window_open(struct window *window, const struct window_rules *rules, uint64_t cut)
{
	size_t size = rules->type->size, room, left;
	void *step = window_try_open(window, size, cut);

	if (step)
		return step;
	window_compact(window, rules);
	room = room_for(window, rules->type);
	left = (size_t)window->capacity - window->n;
	if (4 * left < 3 * room || left > 2u * rules->type->spare)
		(void)window_reserve(window, size, window->n + room);
	return window_try_open(window, size, cut);
}

int window_absorb(struct window *window, const struct window *other,
		  const struct window_rules *rules)
{
	size_t size = rules->type->size, ours = window->n, theirs = other->n, n = ours + theirs;

	if (n > window->capacity && window_reserve(window, size, n) < 0)
		return -ENOMEM;
	while (theirs > 0) {
		void *place = window_step(window, size, ours + theirs - 1);

		if (ours > 0 &&
		    start_of(window, size, ours - 1) > start_of(other, size, theirs - 1)) {
			memcpy(place, window_step(window, size, --ours), size);
			continue;
		}
		memcpy(place, window_step(other, size, --theirs), size);
		if (rules->type->own)
			rules->type->own(place, rules->heap);
	}
	window->n = (uint16_t)n;
	window_compact(window, rules);
	return 0;
}

static size_t first_from(const struct window *window, size_t step_size, uint64_t time)
{
	size_t low = 0;

	if (time > window->newest)
		return window->n;
	SEARCH_PAST(low, window->n, i, start_of(window, step_size, i) < time);
	return low;
}

struct step_range window_range(const struct window *window, size_t step_size, struct span span)
{
	size_t first = first_from(window, step_size, span.from);
	size_t end = first_from(window, step_size, span.to);

	return (struct step_range){ first, end > first ? end : first };
}
