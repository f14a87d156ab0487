/* Merges and reads the steps of counters. */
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
				      .spare = 16,
				      .merge = merge };

struct count_step count_read_back(struct count_reader *reader, uint64_t from)
{
	const struct count_step *older = reader->older;
	struct count_step all = reader->all;
	size_t n = reader->n_older;

	while (reader->n_newer > 0 && reader->newer[reader->n_newer - 1].start >= from) {
		struct count_step step = reader->newer[--reader->n_newer];

		if (n > 0 && older[n - 1].start == step.start)
			count_complete(&step, &older[--n]);
		if (step.start < reader->to)
			join(&all, &step);
	}
	for (; n > 0 && older[n - 1].start >= from; n--)
		if (older[n - 1].start < reader->to)
			join(&all, &older[n - 1]);
	reader->n_older = n;
	return reader->all = all;
}
