/* Works out MMU by brute force. */
#include "tests/mmu/oracle.h"

#include <stdlib.h>

void oracle_add(struct oracle *oracle, int64_t start, int64_t end, uint32_t phase)
{
	size_t i = oracle->n++;

	if (i == ORACLE_MAX)
		abort();
	for (; i && oracle->pauses[i - 1].start > start; i--)
		oracle->pauses[i] = oracle->pauses[i - 1];
	oracle->pauses[i] = (struct oracle_pause){ start, end, phase };
}

int64_t oracle_paused(const struct oracle *oracle, int64_t from, int64_t to, uint32_t phase)
{
	int64_t paused = 0;

	for (size_t i = 0; i < oracle->n && oracle->pauses[i].start < to; i++) {
		const struct oracle_pause *pause = &oracle->pauses[i];
		int64_t start = pause->start > from ? pause->start : from;
		int64_t end = pause->end < to ? pause->end : to;

		if (end > start && (phase == ORACLE_ANY_PHASE || phase == pause->phase)) {
			paused += end - start;
			from = end;
		}
	}
	return paused;
}

uint64_t oracle_count(const struct oracle *oracle, int64_t from, int64_t to)
{
	uint64_t count = 0;

	for (size_t i = 0; i < oracle->n; i++)
		count += oracle->pauses[i].end > from && oracle->pauses[i].start <= to;
	return count;
}

static int64_t more(const struct oracle *oracle, int64_t window, int64_t end, int64_t most)
{
	int64_t paused = oracle_paused(oracle, end - window, end, ORACLE_ANY_PHASE);

	return paused > most ? paused : most;
}

int64_t oracle_most_by_steps(const struct oracle *oracle, int64_t window, int64_t from, int64_t to)
{
	int64_t most = 0;

	for (int64_t end = from; end <= to; end++)
		most = more(oracle, window, end, most);
	return most;
}

int64_t oracle_most(const struct oracle *oracle, int64_t window, int64_t from, int64_t to)
{
	int64_t most = more(oracle, window, from, more(oracle, window, to, 0));

	for (size_t i = 0; i < oracle->n; i++) {
		const struct oracle_pause *pause = &oracle->pauses[i];
		int64_t ends[] = { pause->start, pause->end, pause->start + window,
				   pause->end + window };

		for (size_t j = 0; j < 4; j++)
			if (ends[j] >= from && ends[j] <= to)
				most = more(oracle, window, ends[j], most);
	}
	return most;
}
