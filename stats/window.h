/*
 * stats/window.h: the past of one figure, as a list of steps, for all horizons at once.
 *
 * A step exists only if something was written in it. When the list is full, neighbours that no
 * mark of the timeline parts any more are merged, so steps grow coarser with age and the oldest
 * takes in all the rest. Each fact is stored once, and a horizon is a run of whole steps.
 */
#pragma once

#include "stats/timeline.h"

#include <string.h>

/* A step is a structure that begins with `uint64_t start`, the timeline's cut as it was opened.
 * All zero is an empty one. `heap` counts the bytes that steps hold beside themselves. */
struct step_type {
	size_t size;
	uint16_t spare; /* Room for about so many steps is left by a merging. */
	/* Takes over all that `newer` has. */
	void (*merge)(void *older, void *newer, size_t *heap);
	/* Both may be NULL. `own` makes a bytewise copy independent of its original. */
	void (*own)(void *step, size_t *heap);
	void (*done)(void *step, size_t *heap);
};

/* All zero is an empty window. */
struct window {
	char *steps;
	uint64_t newest; /* The last step's start. */
	uint16_t n;
	uint16_t capacity;
};

#define WINDOW_EDGES 4

struct window_rules {
	const struct step_type *type;
	const struct timeline *timeline;
	uint32_t keeps;		      /* The marks that steps must not span, */
	uint64_t edges[WINDOW_EDGES]; /* and further times, or 0. */
	size_t *heap;
};

void window_done(struct window *window, const struct window_rules *rules);

/* The step for what is added now, or NULL if there is no room for it. */
static inline void *window_try_open(struct window *window, size_t step_size, uint64_t cut)
{
	char *step;

	if (window->newest == cut && window->n > 0)
		return window->steps + (size_t)(window->n - 1) * step_size;
	if (window->n == window->capacity)
		return NULL;
	step = window->steps + (size_t)window->n++ * step_size;
	memset(step, 0, step_size);
	memcpy(step, &cut, sizeof(cut));
	window->newest = cut;
	return step;
}

/* The same, making room. NULL if there is no memory. */
void *window_open(struct window *window, const struct window_rules *rules, uint64_t cut);

/* Merges the steps that no kept mark parts. */
void window_compact(struct window *window, const struct window_rules *rules);

/* Makes room for n steps in all. Returns 0 or -ENOMEM. */
int window_reserve(struct window *window, size_t step_size, size_t n);

/* Adds a copy of another window. Unless `window` is empty, the order of merges must not matter to
 * the type. Returns 0 or -ENOMEM. */
int window_absorb(struct window *window, const struct window *other,
		  const struct window_rules *rules);

static inline void *window_step(const struct window *window, size_t step_size, size_t i)
{
	return window->steps + i * step_size;
}

/* The steps of a span are those from `first` up to, but without, `end`. */
struct step_range {
	size_t first;
	size_t end;
};

struct step_range window_range(const struct window *window, size_t step_size, struct span span);
