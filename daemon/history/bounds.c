/* daemon/history/bounds.c: moves times to the edges of steps and gaps. */
#include "daemon/history/bounds.h"

#include "base/search.h"

#include <stdlib.h>
#include <sys/param.h>

static int compare_gaps(const void *a, const void *b)
{
	int64_t x = ((const struct gap *)a)->from, y = ((const struct gap *)b)->from;

	return (x > y) - (x < y);
}

void bounds_sort(struct bounds *bounds)
{
	struct gap *gaps = BUFFER_ITEMS(&bounds->gaps, struct gap);
	size_t n = BUFFER_COUNT(&bounds->gaps, struct gap), kept = 0;

	if (n > 0)
		qsort(gaps, n, sizeof(*gaps), compare_gaps);
	for (size_t i = 0; i < n; i++)
		if (kept > 0 && gaps[i].from < gaps[kept - 1].to)
			gaps[kept - 1].to = MAX(gaps[kept - 1].to, gaps[i].to);
		else
			gaps[kept++] = gaps[i];
	bounds->gaps.size = kept * sizeof(*gaps);
}

/* The first gap that ends after `time`, or NULL. */
static const struct gap *gap_after(const struct bounds *bounds, int64_t time)
{
	const struct gap *gaps = BUFFER_ITEMS(&bounds->gaps, struct gap);
	size_t n = BUFFER_COUNT(&bounds->gaps, struct gap), low = 0;

	SEARCH_PAST(low, n, i, gaps[i].to <= time);
	return low < n ? &gaps[low] : NULL;
}

bool bounds_have_gap(const struct bounds *bounds, int64_t from, int64_t to)
{
	const struct gap *gap = gap_after(bounds, from);

	return gap && gap->from < to;
}

static enum resolution finest_at(const struct bounds *bounds, int64_t time)
{
	return time >= bounds->kept_from[SECONDS]   ? SECONDS
	       : time >= bounds->kept_from[MINUTES] ? MINUTES
						    : HOURS;
}

int64_t bounds_down(const struct bounds *bounds, int64_t time)
{
	for (;;) {
		const struct gap *gap;

		time = round_down(time, resolution_seconds(finest_at(bounds, time)));
		gap = gap_after(bounds, time);
		if (!gap || gap->from >= time)
			return time;
		time = gap->from;
	}
}

int64_t bounds_up(const struct bounds *bounds, int64_t time)
{
	for (;;) {
		const struct gap *gap;

		time = round_up(time, resolution_seconds(finest_at(bounds, time)));
		gap = gap_after(bounds, time);
		if (!gap || gap->from >= time)
			return time;
		time = gap->to;
	}
}

static void append(struct buffer *stretches, struct stretch stretch)
{
	size_t n = BUFFER_COUNT(stretches, struct stretch);
	struct stretch *last = n > 0 ? &BUFFER_ITEMS(stretches, struct stretch)[n - 1] : NULL;

	if (stretch.from >= stretch.to)
		return;
	if (last && last->resolution == stretch.resolution && last->to == stretch.from)
		last->to = stretch.to;
	else
		buffer_add(stretches, &stretch, sizeof(stretch));
}

static void cover(int64_t from, int64_t to, enum resolution resolution, struct buffer *stretches)
{
	int64_t unit = resolution_seconds(resolution);
	int64_t first = round_up(from, unit), last = round_down(to, unit);

	if (resolution == SECONDS) {
		append(stretches, (struct stretch){ from, to, SECONDS });
	} else if (first >= last) {
		cover(from, to, resolution - 1, stretches);
	} else {
		cover(from, first, resolution - 1, stretches);
		append(stretches, (struct stretch){ first, last, resolution });
		cover(last, to, resolution - 1, stretches);
	}
}

void bounds_cover(const struct bounds *bounds, int64_t from, int64_t to, bool finest,
		  struct buffer *stretches)
{
	int64_t minutes = MIN(MAX(bounds->kept_from[MINUTES], from), to);
	int64_t seconds = MIN(MAX(bounds->kept_from[SECONDS], from), to);

	if (!finest) {
		cover(from, to, HOURS, stretches);
		return;
	}
	append(stretches, (struct stretch){ from, minutes, HOURS });
	append(stretches, (struct stretch){ minutes, seconds, MINUTES });
	append(stretches, (struct stretch){ seconds, to, SECONDS });
}
