/* Merges and reads the steps of samplers. */
#include "stats/samples.h"

void samples_join(struct samples_step *step, const struct samples_step *more)
{
	if (more->count == 0)
		return;
	if (step->count == 0 || more->min < step->min)
		step->min = more->min;
	if (step->count == 0 || more->max > step->max)
		step->max = more->max;
	step->count = count_sum(step->count, more->count);
	step->sum = wide_add(step->sum, more->sum);
}

static void done(void *step, size_t *heap)
{
	histogram_free(&((struct samples_step *)step)->histogram, heap);
}

static void merge(void *older, void *newer, size_t *heap)
{
	samples_join(older, newer);
	(void)histogram_join(&((struct samples_step *)older)->histogram,
			     ((struct samples_step *)newer)->histogram, heap);
	done(newer, heap);
}

static void own(void *copy, size_t *heap)
{
	struct samples_step *step = copy;
	const struct histogram *shared = step->histogram;

	step->histogram = NULL;
	(void)histogram_join(&step->histogram, shared, heap);
}

/* Little spare room: a step that waits to be merged holds a histogram. */
const struct step_type samples_type = {
	.size = sizeof(struct samples_step),
	.spare = 6,
	.merge = merge,
	.own = own,
	.done = done,
};

size_t samples_read(const struct window *window, struct span span, struct samples_step *sum,
		    struct spread *spread)
{
	struct step_range range = window_range(window, sizeof(*sum), span);

	for (size_t i = range.first; i < range.end; i++) {
		const struct samples_step *step = window_step(window, sizeof(*step), i);

		samples_join(sum, step);
		if (spread)
			spread_add(spread, step->histogram);
	}
	return range.end - range.first;
}

void samples_drop_histograms(struct window *window, size_t *heap)
{
	for (size_t i = 0; i < window->n; i++)
		done(window_step(window, sizeof(struct samples_step), i), heap);
}
