/* Keeps pauses in order, with the spans that they cover. */
#include "stats/mmu_log.h"

#include "base/search.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 4

void mmu_log_done(struct mmu_log *log)
{
	free(log->pauses);
	free(log->spans);
	*log = (struct mmu_log){ 0 };
}

size_t mmu_log_bytes(const struct mmu_log *log)
{
	return log->capacity * (sizeof(*log->pauses) + sizeof(*log->spans));
}

/* After a failure both arrays still hold the lesser of the old capacity and the new. */
static int resize(struct mmu_log *log, size_t capacity)
{
	struct mmu_pause *pauses = reallocarray(log->pauses, capacity, sizeof(*pauses));
	struct mmu_span *spans;

	if (!pauses)
		return -ENOMEM;
	log->pauses = pauses;
	if (capacity < log->capacity)
		log->capacity = capacity;
	spans = reallocarray(log->spans, capacity, sizeof(*spans));
	if (!spans)
		return -ENOMEM;
	log->spans = spans;
	log->capacity = capacity;
	return 0;
}

static size_t room_for(size_t n_pauses)
{
	return n_pauses + n_pauses / 2 + FIRST_CAPACITY;
}

/* By a quarter to three quarters, as the pause's times happen to fall: else the logs of processes
 * that pause at one rate would all be copied in the same tick. */
static int grow(struct mmu_log *log, struct mmu_pause pause)
{
	size_t n = log->n_pauses, chance = (size_t)(pause.start ^ pause.end) % (n / 2 + 1);

	return resize(log, n + n / 4 + chance + FIRST_CAPACITY);
}

int mmu_log_add(struct mmu_log *log, struct mmu_pause pause)
{
	if (log->n_pauses == log->capacity && grow(log, pause) < 0)
		return -ENOMEM;
	log->pauses[log->n_pauses++] = pause;
	log->is_mixed |= log->n_phases && pause.phase != log->n_phases - 1;
	if (pause.phase >= log->n_phases)
		log->n_phases = pause.phase + 1;
	return 0;
}

static int compare_pauses(const void *left, const void *right)
{
	const struct mmu_pause *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->end != b->end)
		return a->end > b->end ? -1 : 1;
	return (a->phase > b->phase) - (a->phase < b->phase);
}

static void sort_pauses(struct mmu_pause *pauses, size_t n)
{
	for (size_t i = 1; i < n; i++) {
		if (compare_pauses(&pauses[i - 1], &pauses[i]) > 0) {
			qsort(pauses, n, sizeof(*pauses), compare_pauses);
			return;
		}
	}
}

size_t mmu_log_pause_after(const struct mmu_log *log, int64_t time)
{
	size_t low = 0;

	SEARCH_PAST(low, log->n_settled, i, log->pauses[i].start <= time);
	return low;
}

size_t mmu_log_span_after(const struct mmu_log *log, int64_t time, size_t hint)
{
	const struct mmu_span *spans = log->spans;
	size_t low = hint < log->n_spans ? hint : log->n_spans, high = low;

	/* Widen [low, high] in doubling strides until it holds the answer, then halve it. */
	for (size_t stride = 1; low > 0 && spans[low - 1].end > time; stride *= 2) {
		high = low - 1;
		low = low > stride ? low - stride : 0;
	}
	for (size_t stride = 1; high < log->n_spans && spans[high].end <= time; stride *= 2) {
		low = high + 1;
		high = log->n_spans - high > stride ? high + stride : log->n_spans;
	}
	SEARCH_PAST(low, high, i, spans[i].end <= time);
	return low;
}

/* The start of the span that `time` is in or at the end of, else `time` itself. */
static int64_t span_start(const struct mmu_log *log, int64_t time)
{
	size_t i = mmu_log_span_after(log, time - 1, log->n_spans);

	return i < log->n_spans ? mmu_min(log->spans[i].start, time) : time;
}

size_t mmu_log_pause_near(const struct mmu_log *log, int64_t time)
{
	return mmu_log_pause_after(log, span_start(log, time) - 1);
}

static void cover(struct mmu_log *log, const struct mmu_pause *pause)
{
	struct mmu_span *last = log->n_spans ? &log->spans[log->n_spans - 1] : NULL;
	int64_t before = last ? last->before + (last->end - last->start) : 0;

	if (last && pause->start <= last->end)
		last->end = mmu_max(last->end, pause->end);
	else if (pause->end > pause->start)
		log->spans[log->n_spans++] = (struct mmu_span){ pause->start, pause->end, before };
}

/* Makes the spans again from the pauses that start at `time` or later. */
static void cover_from(struct mmu_log *log, int64_t time)
{
	while (log->n_spans && log->spans[log->n_spans - 1].start >= time)
		log->n_spans--;
	for (size_t i = mmu_log_pause_after(log, time - 1); i < log->n_settled; i++)
		cover(log, &log->pauses[i]);
}

/* Merges the sorted new pauses into the settled ones, from the back. */
static void merge_new(struct mmu_log *log)
{
	size_t n_old = log->n_settled, n_new = log->n_pauses - n_old;
	struct mmu_pause *pauses = log->pauses, *fresh;

	if (!n_old || compare_pauses(&pauses[n_old - 1], &pauses[n_old]) <= 0)
		return;
	fresh = reallocarray(NULL, n_new, sizeof(*fresh));
	if (!fresh) {
		sort_pauses(pauses, log->n_pauses);
		return;
	}
	memcpy(fresh, &pauses[n_old], n_new * sizeof(*fresh));
	while (n_new) {
		size_t place = n_old + n_new - 1;

		if (n_old && compare_pauses(&pauses[n_old - 1], &fresh[n_new - 1]) > 0)
			pauses[place] = pauses[--n_old];
		else
			pauses[place] = fresh[--n_new];
	}
	free(fresh);
}

void mmu_log_settle(struct mmu_log *log)
{
	int64_t earliest;

	if (log->n_settled == log->n_pauses)
		return;
	sort_pauses(&log->pauses[log->n_settled], log->n_pauses - log->n_settled);
	earliest = log->pauses[log->n_settled].start;
	merge_new(log);
	log->n_settled = log->n_pauses;
	cover_from(log, earliest);
}

void mmu_log_remove(struct mmu_log *log, struct mmu_pause pause)
{
	struct mmu_pause *found;

	mmu_log_settle(log);
	if (!log->n_pauses)
		return;
	found = bsearch(&pause, log->pauses, log->n_pauses, sizeof(pause), compare_pauses);
	if (!found)
		return;
	log->n_settled = --log->n_pauses;
	memmove(found, found + 1, (size_t)(&log->pauses[log->n_pauses] - found) * sizeof(pause));
	cover_from(log, span_start(log, pause.start));
}

/* After the pauses that end by `time` have gone. Only the span that it is in can have changed. */
static void trim_spans(struct mmu_log *log, int64_t time)
{
	size_t n_gone = mmu_log_span_after(log, time, 0);
	struct mmu_span *spans = log->spans;

	log->n_spans -= n_gone;
	memmove(spans, spans + n_gone, log->n_spans * sizeof(*spans));
	if (log->n_spans && spans[0].start <= time) {
		spans[0].before += log->pauses[0].start - spans[0].start;
		spans[0].start = log->pauses[0].start;
	}
}

int64_t mmu_log_trim(struct mmu_log *log, int64_t time)
{
	int64_t latest = MMU_EARLIEST;
	size_t n_kept = 0, n_begun;

	mmu_log_settle(log);
	n_begun = mmu_log_pause_after(log, time);
	for (size_t i = 0; i < n_begun; i++) {
		if (log->pauses[i].end > time)
			log->pauses[n_kept++] = log->pauses[i];
		else
			latest = mmu_max(latest, log->pauses[i].end);
	}
	if (n_kept == n_begun)
		return latest;
	memmove(log->pauses + n_kept, log->pauses + n_begun,
		(log->n_pauses - n_begun) * sizeof(*log->pauses));
	log->n_settled = log->n_pauses -= n_begun - n_kept;
	trim_spans(log, time);
	if (!log->n_pauses)
		mmu_log_done(log);
	else if (room_for(log->n_pauses) < log->capacity / 2)
		(void)resize(log, room_for(log->n_pauses)); /* If it fails, only room is wasted. */
	return latest;
}

int64_t mmu_log_paused_by(const struct mmu_log *log, int64_t time, size_t *hint)
{
	const struct mmu_span *span;

	if (!log->n_spans)
		return 0;
	*hint = mmu_log_span_after(log, time, *hint);
	span = &log->spans[*hint < log->n_spans ? *hint : *hint - 1];
	return span->before + mmu_max(mmu_min(time, span->end) - span->start, 0);
}

int64_t mmu_log_paused(const struct mmu_log *log, int64_t from, int64_t to)
{
	size_t hint = log->n_spans;
	int64_t by_end = mmu_log_paused_by(log, to, &hint);

	return from < to ? by_end - mmu_log_paused_by(log, from, &hint) : 0;
}

static size_t count_ended_by(const struct mmu_log *log, int64_t time)
{
	size_t count = mmu_log_pause_near(log, time), last = mmu_log_pause_after(log, time);

	for (size_t i = count; i < last; i++)
		count += log->pauses[i].end <= time;
	return count;
}

uint64_t mmu_log_count(const struct mmu_log *log, int64_t from, int64_t to, bool in_progress)
{
	if (from > to)
		return 0;
	return (in_progress ? mmu_log_pause_after(log, to) : count_ended_by(log, to)) -
	       count_ended_by(log, from);
}
