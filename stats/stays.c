/* Merges and reads the steps of states. */
#include "stats/stays.h"

#include "stats/histogram.h"

void stays_join(struct stays_step *step, const struct stays_step *more)
{
	step->ns = wide_add(step->ns, more->ns);
	step->entries = count_sum(step->entries, more->entries);
	step->threads = (int64_t)((uint64_t)step->threads + (uint64_t)more->threads);
}

static void merge(void *older, void *newer, size_t *heap)
{
	(void)heap;
	stays_join(older, newer);
}

const struct step_type stays_type = { .size = sizeof(struct stays_step),
				      .spare = 12,
				      .merge = merge };

static struct wide times(uint64_t time, int64_t threads)
{
	uint64_t low = (time & UINT32_MAX) * (uint32_t)threads;
	uint64_t high = (time >> 32) * (uint32_t)threads;

	return wide_add(wide_of_unsigned(low), (struct wide){ high << 32, (int64_t)(high >> 32) });
}

static struct stays_step sum_of(const struct window *window, size_t first, size_t end)
{
	struct stays_step sum = { 0 };

	for (size_t i = first; i < end; i++)
		stays_join(&sum, window_step(window, sizeof(sum), i));
	return sum;
}

struct stays_step stays_change(const struct window *window, struct span span)
{
	struct step_range range = window_range(window, sizeof(struct stays_step), span);
	struct stays_step within = sum_of(window, range.first, range.end);
	struct stays_step earlier = sum_of(window, 0, range.first);

	stays_join(&within, &(struct stays_step){ .threads = earlier.threads });
	within.ns = wide_add(within.ns, times(span.to, within.threads));
	within.ns = wide_sub(within.ns, times(span.from, earlier.threads));
	return within;
}

struct stays_step stays_read(const struct window *window, struct span span)
{
	struct stays_step within = stays_change(window, span);

	if (within.ns.hi < 0)
		within.ns = wide_of(0);
	return within;
}
