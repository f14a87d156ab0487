/* Keeps and drops the marks at which horizons may begin. */
#include "stats/timeline.h"

#include <string.h>

/* Ticks share a step as long as it stays this short. A longer step is a single tick's. */
#define STEP_MAX_NS (TIMELINE_STEP_NS + TIMELINE_STEP_NS / 20)

/* Horizons slide by the time that has really passed. */
static uint64_t age_of(const struct mark *mark)
{
	return mark->time + mark->powered_off;
}

static void drop_unkept(struct timeline *timeline)
{
	size_t n = 0;

	for (size_t i = 0; i < timeline->n_marks; i++)
		if (timeline->marks[i].keeps)
			timeline->marks[n++] = timeline->marks[i];
	timeline->n_marks = n;
}

/* A keeper needs its marks within `reach`, and the first beyond. */
static void release_beyond(struct timeline *timeline, uint32_t keeper, uint64_t reach)
{
	uint64_t now = timeline->now + timeline->powered_off;
	bool beyond = false;

	for (size_t i = timeline->n_marks; i-- > 0;) {
		struct mark *mark = &timeline->marks[i];

		if (beyond)
			mark->keeps &= ~keeper;
		else if (mark->keeps & keeper)
			beyond = now - age_of(mark) >= reach;
	}
}

static void release_old(struct timeline *timeline)
{
	for (enum horizon h = 0; h < HORIZON_TOTAL; h++)
		release_beyond(timeline, 1u << h, horizon_ns(h));
	release_beyond(timeline, KEEP_TREND, TIMELINE_TREND_NS);
	drop_unkept(timeline);
}

static void append(struct timeline *timeline, uint32_t keeps)
{
	/* Ticks cannot fill the array, but marks read from a damaged file might. */
	if (timeline->n_marks == TIMELINE_MARKS) {
		timeline->marks[0].keeps = 0;
		drop_unkept(timeline);
	}
	timeline->marks[timeline->n_marks++] =
		(struct mark){ timeline->now, timeline->powered_off, timeline->missed, keeps };
	timeline->cut = timeline->now;
}

/* A coarser horizon takes the first mark after each multiple of its step. */
static void end_step(struct timeline *timeline)
{
	uint32_t keeps = 1u << HORIZON_1S | KEEP_TREND;

	for (enum horizon h = HORIZON_10S; h < HORIZON_TOTAL; h++) {
		uint64_t length = horizon_ns(h) / HORIZON_STEPS;

		if ((timeline->now + timeline->powered_off) / length !=
		    (timeline->step + timeline->powered_off) / length)
			keeps |= 1u << h;
	}
	append(timeline, keeps);
	timeline->step = timeline->now;
}

void timeline_extend(struct timeline *timeline, uint64_t time, uint64_t period)
{
	if (time <= timeline->now)
		time = timeline->now + 1;
	if (timeline_is_gap(time - timeline->before, period)) {
		/* If it was a gap already, that much has been counted. */
		timeline->missed +=
			time - (timeline->last_gap > timeline->before ? timeline->last_gap
								      : timeline->before);
		timeline->last_gap = time;
	}
	timeline->now = time;
	release_old(timeline);
}

void timeline_tick(struct timeline *timeline, uint64_t time, uint64_t period)
{
	if (timeline->now > timeline->step &&
	    (time > timeline->now ? time : timeline->now + 1) - timeline->step > STEP_MAX_NS)
		end_step(timeline);
	timeline->before = timeline->now;
	timeline_extend(timeline, time, period);
}

void timeline_skip(struct timeline *timeline, uint64_t ns)
{
	append(timeline, KEEP_OWN);
	timeline->powered_off += ns;
	append(timeline, KEEP_OWN);
	timeline->step = timeline->now;
	release_old(timeline);
}

uint64_t timeline_cut(struct timeline *timeline)
{
	timeline->cut = timeline->now;
	return timeline->now;
}

uint64_t timeline_pin(struct timeline *timeline)
{
	append(timeline, KEEP_PINNED);
	return timeline->now;
}

void timeline_unpin(struct timeline *timeline, uint64_t time)
{
	for (size_t i = 0; i < timeline->n_marks; i++)
		if (timeline->marks[i].time == time && timeline->marks[i].keeps == KEEP_PINNED) {
			timeline->marks[i].keeps = 0;
			break;
		}
	drop_unkept(timeline);
}

uint32_t timeline_hold(struct timeline *timeline)
{
	uint32_t vacant = KEEP_HELD & ~timeline->holds, keeper = vacant & -vacant;

	if (!keeper)
		return 0;
	timeline->holds |= keeper;
	for (size_t i = 0; i < timeline->n_marks; i++)
		if (timeline->marks[i].keeps & KEEP_OWN)
			timeline->marks[i].keeps |= keeper;
	append(timeline, keeper);
	return keeper;
}

void timeline_release(struct timeline *timeline, uint32_t keeper)
{
	timeline->holds &= ~keeper;
	for (size_t i = 0; i < timeline->n_marks; i++)
		timeline->marks[i].keeps &= ~keeper;
	drop_unkept(timeline);
}

/*
 * Takes the mark nearest to the horizon's true start. After a gap that may be far off; then the
 * horizon rather covers too much than shrink to less than half, where a rate would be mere noise.
 */
uint64_t timeline_start(const struct timeline *timeline, enum horizon horizon, uint64_t birth,
			const struct gaps *gaps)
{
	uint32_t keepers = (2u << horizon) - 1;
	uint64_t now = timeline->now + timeline->powered_off, length = horizon_ns(horizon), target,
		 early;
	struct mark earlier = { 0 };
	const struct mark *later = NULL;

	if (now <= length)
		return 0;
	target = now - length;
	for (size_t i = 0; i < timeline->n_marks && !later; i++) {
		const struct mark *mark = &timeline->marks[i];

		if (!(mark->keeps & keepers) || gaps_contain(gaps, mark->time))
			continue;
		if (age_of(mark) > target)
			later = mark;
		else
			earlier = *mark;
	}
	early = (birth > earlier.time ? birth : earlier.time) + earlier.powered_off;
	if (later && early < target && age_of(later) - target < target - early &&
	    age_of(later) - target <= length / 2)
		return later->time;
	return earlier.time;
}

/* A step that is cut short counts as a whole one, or a single write would look like a flood. */
double timeline_weight(const struct timeline *timeline, uint64_t since)
{
	uint64_t length = timeline->now > since ? timeline->now - since : 0;

	return (double)NS_PER_S / (double)(length > TIMELINE_STEP_NS ? length : TIMELINE_STEP_NS);
}

/* Spans come in the order of their ends; the newest is first. */
void gaps_add(struct gaps *gaps, struct span span)
{
	struct span *newest = &gaps->spans[0];

	if (span.from >= newest->to)
		memmove(newest + 1, newest, (GAPS_KEPT - 1) * sizeof(*newest));
	else if (newest->from < span.from)
		span.from = newest->from;
	*newest = span;
}

bool gaps_contain(const struct gaps *gaps, uint64_t time)
{
	for (size_t i = 0; i < GAPS_KEPT && time < gaps->spans[i].to; i++)
		if (time > gaps->spans[i].from)
			return true;
	return false;
}
