/* ctl/profile/timeline.c: what each thread did lately, by the kernel's account. */
#include "ctl/profile/timeline.h"

#include "base/memory.h"
#include "base/search.h"
#include "base/units.h"

#include <stdlib.h>

#define AGE_MAX (60 * NS_PER_SECOND)
#define SIZE_MAX_BYTES ((size_t)128 * 1024 * 1024)

struct thread_moments {
	struct table_link link; /* Its hash is the thread's id. */
	struct buffer moments;
	size_t n_sorted;
};

struct loss {
	int64_t from, to;
};

void timeline_init(struct timeline *timeline, int64_t now)
{
	*timeline = (struct timeline){ .since = now };
	table_init(&timeline->threads);
}

static struct thread_moments *find_thread(const struct timeline *timeline, pid_t tid)
{
	struct table_link *link = table_first(&timeline->threads, (uint64_t)tid);

	return link ? CONTAINER_OF(link, struct thread_moments, link) : NULL;
}

static size_t size_of(const struct moment *moment)
{
	return sizeof(*moment) +
	       (moment->sample ? sizeof(*moment->sample) + moment->sample->size : 0);
}

void timeline_add(struct timeline *timeline, pid_t tid, struct moment moment)
{
	struct thread_moments *thread = find_thread(timeline, tid);

	if (!thread) {
		thread = must(calloc(1, sizeof(*thread)));
		table_insert(&timeline->threads, &thread->link, (uint64_t)tid);
	}
	buffer_add(&thread->moments, &moment, sizeof(moment));
	timeline->size += size_of(&moment);
}

void timeline_lose(struct timeline *timeline, int64_t from, int64_t to)
{
	buffer_add(&timeline->losses, &(struct loss){ from, to }, sizeof(struct loss));
}

static int by_time(const void *left, const void *right)
{
	const struct moment *a = left, *b = right;

	return (a->time > b->time) - (a->time < b->time);
}

/* The index of the first of these that is at `time` or later. */
static size_t first_at(const struct moment *moments, size_t n, int64_t time)
{
	size_t low = 0;

	SEARCH_PAST(low, n, i, moments[i].time < time);
	return low;
}

/* Each CPU's records come in order, so only the newest are out of it. Returns how many there are.
 */
static size_t sort(struct thread_moments *thread)
{
	struct moment *moments = BUFFER_ITEMS(&thread->moments, struct moment);
	size_t n = BUFFER_COUNT(&thread->moments, struct moment), first = thread->n_sorted;

	for (size_t i = thread->n_sorted; i < n; i++)
		if (first && moments[i].time < moments[first - 1].time)
			first = first_at(moments, first, moments[i].time);
	if (first < n)
		qsort(moments + first, n - first, sizeof(*moments), by_time);
	return thread->n_sorted = n;
}

static void forget_before(struct timeline *timeline, int64_t time)
{
	struct loss *losses = BUFFER_ITEMS(&timeline->losses, struct loss);
	size_t n_losses = 0;

	for (struct table_link *link = table_walk(&timeline->threads, NULL), *next; link;
	     link = next) {
		struct thread_moments *thread = CONTAINER_OF(link, struct thread_moments, link);
		struct moment *moments = BUFFER_ITEMS(&thread->moments, struct moment);
		size_t n = sort(thread), old = first_at(moments, n, time);
		struct buffer rest = { 0 };

		next = table_walk(&timeline->threads, link);
		for (size_t i = 0; i < old; i++) {
			timeline->size -= size_of(&moments[i]);
			free(moments[i].sample);
		}
		if (old < n)
			buffer_add(&rest, moments + old, (n - old) * sizeof(*moments));
		buffer_done(&thread->moments);
		thread->moments = rest;
		thread->n_sorted = n - old;
		if (old == n) {
			table_remove(&timeline->threads, link);
			free(thread);
		}
	}
	for (size_t i = 0; i < BUFFER_COUNT(&timeline->losses, struct loss); i++)
		if (losses[i].to >= time)
			losses[n_losses++] = losses[i];
	buffer_truncate(&timeline->losses, n_losses * sizeof(*losses));
	timeline->since = time;
}

void timeline_trim(struct timeline *timeline, int64_t now)
{
	while (timeline->since + 4 <= now &&
	       (now - timeline->since > AGE_MAX || timeline->size > SIZE_MAX_BYTES))
		forget_before(timeline, timeline->since + (now - timeline->since) / 4);
}

void timeline_done(struct timeline *timeline)
{
	forget_before(timeline, INT64_MAX);
	table_done(&timeline->threads);
	buffer_done(&timeline->losses);
}

bool timeline_is_whole(const struct timeline *timeline, int64_t from, int64_t to)
{
	const struct loss *losses = BUFFER_ITEMS(&timeline->losses, struct loss);

	for (size_t i = 0; i < BUFFER_COUNT(&timeline->losses, struct loss); i++)
		if (losses[i].from <= to && losses[i].to >= from)
			return false;
	return from >= timeline->since;
}

void timeline_visit(struct timeline *timeline, pid_t tid, int64_t from, int64_t to,
		    struct timeline_visitor visitor)
{
	struct thread_moments *thread = find_thread(timeline, tid);
	const struct moment *moments, *out = NULL;
	size_t n, i;

	if (!thread)
		return;
	n = sort(thread);
	moments = BUFFER_ITEMS(&thread->moments, struct moment);
	/* The one before the range says whether the thread was on a CPU as it began. */
	i = first_at(moments, n, from);
	for (i -= i > 0; i < n && moments[i].time <= to; i++) {
		const struct moment *moment = &moments[i];

		if (out && moment->kind == MOMENT_RUNS)
			visitor.wait(visitor.context, tid, out->kind,
				     out->time > from ? out->time : from, moment->time);
		if (moment->sample && moment->time >= from)
			visitor.sample(visitor.context, moment->sample);
		out = moment->kind == MOMENT_PREEMPTED || moment->kind == MOMENT_BLOCKED ? moment
											 : NULL;
	}
	if (out)
		visitor.wait(visitor.context, tid, out->kind, out->time > from ? out->time : from,
			     to);
}
