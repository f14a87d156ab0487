/* Searches logs of pauses for the worst window. */
#include "stats/mmu.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK 16 /* Spans to a leaf of the index. */
#define FEW_PHASES 16

void mmu_index_done(struct mmu_index *index)
{
	free(index->most);
	*index = (struct mmu_index){ 0 };
}

static int index_reserve(struct mmu_index *index, size_t n_spans)
{
	size_t leaves = 1;

	while (leaves * BLOCK < n_spans)
		leaves *= 2;
	if (2 * leaves > index->capacity) {
		int64_t *most = reallocarray(index->most, 2 * leaves, sizeof(*most));

		if (!most)
			return -ENOMEM;
		index->most = most;
		index->capacity = 2 * leaves;
	}
	index->leaves = leaves;
	memset(index->most, 0, 2 * leaves * sizeof(*index->most));
	return 0;
}

int mmu_index_build(struct mmu_index *index, const struct mmu_log *pauses, int64_t window,
		    int64_t from, int64_t to)
{
	const struct mmu_span *spans = pauses->spans;
	size_t first = mmu_log_span_after(pauses, from, pauses->n_spans);
	size_t last = mmu_log_span_after(pauses, mmu_max(from, to), pauses->n_spans);
	size_t back = mmu_log_span_after(pauses, from - window, first);

	if (index_reserve(index, last - first) < 0)
		return -ENOMEM;
	index->window = window;
	index->first = first;
	index->last = last;
	for (size_t i = first; i < last; i++) {
		int64_t *leaf = &index->most[index->leaves + (i - first) / BLOCK];
		int64_t start = spans[i].end - window, paused;

		while (spans[back].end <= start)
			back++;
		paused = spans[i].before - spans[back].before + (spans[i].end - spans[i].start) -
			 mmu_max(start - spans[back].start, 0);
		*leaf = mmu_max(*leaf, paused);
	}
	for (size_t node = index->leaves - 1; node > 0; node--)
		index->most[node] = mmu_max(index->most[2 * node], index->most[2 * node + 1]);
	return 0;
}

/* Where in the logs the last look at one edge of the window was. */
struct edge {
	size_t pause;
	size_t stall;
};

struct search {
	const struct mmu_log *pauses;
	const struct mmu_index *index;
	size_t first, last; /* The spans of pause that end in the range. */
	/* The spans of stall that a window can touch, with `before` made net of pauses. */
	struct mmu_log stalls;
	int64_t all_stalled;
	struct edge back, front;
	struct mmu_worst worst;
};

/* The time in a span of stall, up to `time`, that is in no pause. */
static int64_t net_stall(const struct mmu_log *pauses, const struct mmu_span *stall, int64_t time,
			 size_t *hint)
{
	int64_t end = mmu_min(time, stall->end), by_start;

	if (end <= stall->start)
		return 0;
	by_start = mmu_log_paused_by(pauses, stall->start, hint);
	return end - stall->start - (mmu_log_paused_by(pauses, end, hint) - by_start);
}

static int64_t stalled_by(const struct search *search, int64_t time, struct edge *edge)
{
	const struct mmu_log *stalls = &search->stalls;
	const struct mmu_span *span;

	if (!stalls->n_spans)
		return 0;
	edge->stall = mmu_log_span_after(stalls, time, edge->stall);
	if (edge->stall == stalls->n_spans)
		return search->all_stalled;
	span = &stalls->spans[edge->stall];
	return span->before + net_stall(search->pauses, span, time, &edge->pause);
}

/* The net stall in all the windows that end from `first` to `last`, taken together. */
static int64_t stalled_near(struct search *search, int64_t first, int64_t last)
{
	return stalled_by(search, last, &search->front) -
	       stalled_by(search, first - search->index->window, &search->back);
}

static void try_window(struct search *search, int64_t end)
{
	int64_t start = end - search->index->window;
	int64_t paused = stalled_near(search, end, end) +
			 mmu_log_paused_by(search->pauses, end, &search->front.pause) -
			 mmu_log_paused_by(search->pauses, start, &search->back.pause);

	if (paused > search->worst.paused)
		search->worst = (struct mmu_worst){ .paused = paused, .end = end };
}

/* A node of the index, with its spans that are in the range. */
struct branch {
	size_t node;
	size_t first, last;
	int64_t bound; /* No window that ends with one of them holds more. */
};

static struct branch branch_of(struct search *search, size_t node)
{
	const struct mmu_index *index = search->index;
	const struct mmu_span *spans = search->pauses->spans;
	struct branch branch = { .node = node };
	size_t leaf = node, width = BLOCK;

	for (; leaf < index->leaves; leaf *= 2)
		width *= 2;
	branch.first = index->first + (leaf - index->leaves) * BLOCK;
	branch.last = branch.first + width < search->last ? branch.first + width : search->last;
	if (branch.first < search->first)
		branch.first = search->first;
	if (branch.first < branch.last) {
		int64_t stalled =
			stalled_near(search, spans[branch.first].end, spans[branch.last - 1].end);

		branch.bound = mmu_min(index->most[node] + stalled, index->window);
	}
	return branch;
}

/* Branch and bound over the windows that end with a span of pause, the likelier half first. */
static void try_pause_ends(struct search *search)
{
	struct branch stack[sizeof(size_t) * 8];
	size_t depth = 0;

	stack[depth++] = branch_of(search, 1);
	while (depth) {
		struct branch branch = stack[--depth], early, late;

		if (branch.bound <= search->worst.paused)
			continue;
		if (branch.node >= search->index->leaves) {
			for (size_t i = branch.first; i < branch.last; i++)
				try_window(search, search->pauses->spans[i].end);
			continue;
		}
		early = branch_of(search, 2 * branch.node);
		late = branch_of(search, 2 * branch.node + 1);
		stack[depth++] = late.bound > early.bound ? early : late;
		stack[depth++] = late.bound > early.bound ? late : early;
	}
}

static void try_stall_ends(struct search *search, int64_t from, int64_t to)
{
	for (size_t i = 0; i < search->stalls.n_spans; i++) {
		int64_t end = search->stalls.spans[i].end;

		if (end > from && end <= to)
			try_window(search, end);
	}
}

/* The indexes [*ret_first, return) of the spans that overlap the range. */
static size_t spans_within(const struct mmu_log *log, int64_t from, int64_t to, size_t *ret_first)
{
	size_t last = mmu_log_span_after(log, to, log->n_spans);

	if (last < log->n_spans && log->spans[last].start < to)
		last++;
	*ret_first = mmu_log_span_after(log, from, last);
	return last > *ret_first ? last : *ret_first;
}

static int take_stalls(struct search *search, const struct mmu_log *stalls, int64_t from,
		       int64_t to)
{
	size_t first, n = spans_within(stalls, from, to, &first), hint = search->first;
	struct mmu_span *spans;
	int64_t before = 0;

	n -= first;
	if (!n)
		return 0;
	spans = reallocarray(NULL, n, sizeof(*spans));
	if (!spans)
		return -ENOMEM;
	for (size_t i = 0; i < n; i++) {
		spans[i] = stalls->spans[first + i];
		spans[i].before = before;
		before += net_stall(search->pauses, &spans[i], to, &hint);
	}
	search->stalls = (struct mmu_log){ .spans = spans, .n_spans = n };
	search->all_stalled = before;
	return 0;
}

/* One phase's part of a window. */
struct share {
	int64_t time;
	int64_t until;	/* Its pauses may overlap: what is before this has been counted. */
	size_t seen_as; /* 1 for the first phase met, and so on. */
};

static void add_shares(const struct mmu_log *log, int64_t from, int64_t to, struct share *shares,
		       size_t *n_seen)
{
	size_t last = mmu_log_pause_after(log, to);

	for (size_t i = mmu_log_pause_near(log, from); i < last; i++) {
		const struct mmu_pause *pause = &log->pauses[i];
		struct share *share = &shares[pause->phase];
		int64_t start = mmu_max(pause->start, share->seen_as ? share->until : from);
		int64_t end = mmu_min(pause->end, to);

		if (end <= start)
			continue;
		share->time += end - start;
		share->until = end;
		if (!share->seen_as)
			share->seen_as = ++*n_seen;
	}
}

/* Replaces *best, and *ret with its phase, if a phase of this log filled more of the window. */
static int main_phase(const struct mmu_log *log, int64_t from, int64_t to, int64_t *best,
		      uint32_t *ret)
{
	struct share few[FEW_PHASES] = { 0 }, *shares = few;
	size_t n_seen = 0, best_seen_as = 0;

	if (log->n_phases > FEW_PHASES && !(shares = calloc(log->n_phases, sizeof(*shares))))
		return -ENOMEM;
	if (log->is_mixed)
		add_shares(log, from, to, shares, &n_seen);
	else if (log->n_phases)
		shares[log->n_phases - 1].time = mmu_log_paused(log, from, to);
	for (uint32_t phase = 0; phase < log->n_phases; phase++) {
		const struct share *share = &shares[phase];

		if (share->time > *best ||
		    (share->time == *best && share->seen_as && share->seen_as < best_seen_as)) {
			*best = share->time;
			best_seen_as = share->seen_as;
			*ret = phase;
		}
	}
	if (shares != few)
		free(shares);
	return 0;
}

uint32_t mmu_main_phase(struct mmu_timeline timeline, int64_t from, int64_t to)
{
	uint32_t phase = MMU_NO_PHASE;
	int64_t best = 0;

	if (main_phase(timeline.pauses, from, to, &best, &phase) < 0 ||
	    (timeline.stalls && main_phase(timeline.stalls, from, to, &best, &phase) < 0))
		return MMU_NO_PHASE;
	return phase;
}

int mmu_search(struct mmu_timeline timeline, const struct mmu_index *index, int64_t from,
	       int64_t to, struct mmu_worst *worst)
{
	struct search search = { .pauses = timeline.pauses, .index = index, .worst = *worst };

	if (from > to || worst->paused >= index->window)
		return 0;
	search.first = mmu_log_span_after(timeline.pauses, from, index->first);
	search.last = mmu_log_span_after(timeline.pauses, to, index->last);
	search.back.pause = search.front.pause = search.first;
	if (timeline.stalls && take_stalls(&search, timeline.stalls, from - index->window, to) < 0)
		return -ENOMEM;
	/* Of equal windows the first tried stays, and one that ends with a pause reads best. */
	try_stall_ends(&search, from, to);
	try_pause_ends(&search);
	try_window(&search, from);
	try_window(&search, to);
	free(search.stalls.spans);
	if (search.worst.paused == worst->paused)
		return 0;
	*worst = search.worst;
	worst->phase = MMU_NO_PHASE;
	return 1;
}

int64_t mmu_stalled(struct mmu_timeline timeline, int64_t from, int64_t to)
{
	size_t first, last = spans_within(timeline.stalls, from, to, &first);
	size_t hint = timeline.pauses->n_spans;
	int64_t stalled = 0;

	for (size_t i = first; i < last; i++) {
		struct mmu_span span = timeline.stalls->spans[i];

		span.start = mmu_max(span.start, from);
		stalled += net_stall(timeline.pauses, &span, to, &hint);
	}
	return stalled;
}

double mmu_value(int64_t paused, int64_t window)
{
	return (double)(window - paused) / (double)window;
}

void mmu_envelope(const double *values, size_t n, double *ret)
{
	double least = 1;

	while (n--) {
		if (values[n] < least)
			least = values[n];
		ret[n] = least;
	}
}
