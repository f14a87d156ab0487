#include "stats/count.h"

static inline void join(struct count_step *older, const struct count_step *newer)
{
	older->sum = wide_add(older->sum, newer->sum);
	if (newer->peak > older->peak)
		older->peak = newer->peak;
}

static void merge(void *older, void *newer, size_t *heap)
{
	(void)heap;
	join(older, newer);
}

const struct step_type count_type = { .size = sizeof(struct count_step),
				      .spare = 20,
				      .merge = merge };

struct count_step count_read(const struct window *window, struct span span)
{
	struct step_range range = window_range(window, sizeof(struct count_step), span);
	struct count_step all = { .start = span.from };

	for (size_t i = range.first; i < range.end; i++)
		join(&all, window_step(window, sizeof(all), i));
	return all;
}
