/* Keeps the extremes and the mean of a value over time. */
#include "stats/track.h"

/* Keeping a mean, not an integral, leaves a constant exact and cannot overflow. */
static void weigh_in(struct track_step *step, double mean, uint64_t ns)
{
	double share;

	if (ns == 0)
		return;
	step->known += ns;
	share = (double)ns / (double)step->known;
	if (mean != step->mean)
		step->mean = step->mean * (1 - share) + mean * share;
}

void track_widen(struct track_step *step, struct number min, struct number max)
{
	step->min = number_min(step->min, min);
	step->max = number_max(step->max, max);
}

static void hold(struct track_step *step, uint64_t until)
{
	if (until <= step->since)
		return;
	step->unknown |= step->unknown_while_last;
	if (step->last.type != NUMBER_NONE) {
		track_widen(step, step->last, step->last);
		weigh_in(step, number_to_double(step->last), until - step->since);
	}
	step->since = until;
}

void track_set(struct track_step *step, uint64_t time, struct number value, unsigned unknown)
{
	if (step->first == 0)
		step->first = time;
	hold(step, time);
	step->last = value;
	step->unknown_while_last = (uint8_t)unknown;
}

static void join(struct track_step *older, const struct track_step *newer)
{
	hold(older, newer->first);
	track_widen(older, newer->min, newer->max);
	older->unknown |= newer->unknown;
	older->unknown_while_last = newer->unknown_while_last;
	weigh_in(older, newer->mean, newer->known);
	older->since = newer->since;
	older->last = newer->last;
}

static void merge(void *older, void *newer, size_t *heap)
{
	(void)heap;
	join(older, newer);
}

const struct step_type track_type = { .size = sizeof(struct track_step),
				      .spare = 12,
				      .merge = merge };

static const struct track_step *step_at(const struct window *window, size_t i)
{
	return window_step(window, sizeof(struct track_step), i);
}

struct number track_value(const struct window *window, struct number otherwise)
{
	return window->n > 0 ? step_at(window, window->n - 1u)->last : otherwise;
}

unsigned track_unknown(const struct window *window)
{
	return window->n > 0 ? step_at(window, window->n - 1u)->unknown_while_last : 0;
}

struct track_step track_read(const struct window *window, struct span span, struct number initial,
			     uint64_t born)
{
	struct step_range range = window_range(window, sizeof(struct track_step), span);
	struct track_step all = {
		.start = span.from,
		.since = born > span.from ? born : span.from,
		.last = range.first > 0 ? step_at(window, range.first - 1)->last : initial,
	};

	all.first = all.since;
	if (range.first > 0)
		all.unknown_while_last = step_at(window, range.first - 1)->unknown_while_last;
	for (size_t i = range.first; i < range.end; i++)
		join(&all, step_at(window, i));
	return all;
}

void track_close(struct track_step *step, uint64_t time)
{
	hold(step, time);
	track_widen(step, step->last, step->last);
	step->unknown |= step->unknown_while_last;
	if (step->known == 0)
		step->mean = number_to_double(step->last);
}
