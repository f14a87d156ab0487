/* Opens, adds to and expires the periods of a history. */
#include "daemon/model/mmu/history.h"

#include <errno.h>
#include <stdlib.h>

int mmu_kept_slot(const struct mmu_kept *kept, int64_t window)
{
	for (int slot = 0; slot < MMU_KEPT_MAX; slot++)
		if (kept->window[slot] == window)
			return slot;
	return -ENOENT;
}

static bool is_stepped(unsigned horizon)
{
	return horizon >= HORIZON_1M && horizon < HORIZON_TOTAL;
}

static int64_t step_of(unsigned horizon)
{
	return (int64_t)(horizon_ns(horizon) / HORIZON_STEPS);
}

static int64_t step_start(unsigned horizon, int64_t time)
{
	return time > 0 ? time - time % step_of(horizon) : 0;
}

struct mmu_range mmu_history_range(enum horizon horizon, int64_t now)
{
	struct mmu_range range = { .to = now, .horizon = horizon };

	if (horizon != HORIZON_TOTAL)
		range.from = mmu_max(now - (int64_t)horizon_ns(horizon), 0);
	if (is_stepped(horizon))
		range.from = step_start(horizon, range.from);
	return range;
}

/* A step more than the horizon needs, for a reply that takes a while to send. */
static int64_t first_step(unsigned horizon, const struct mmu_clock *clock)
{
	return mmu_history_range(horizon, clock->now - step_of(horizon)).from;
}

void mmu_history_clear(struct mmu_history *history)
{
	while (history->periods) {
		struct mmu_period *period = history->periods;

		history->periods = period->next;
		free(period);
	}
	history->since = 0;
}

void mmu_history_clear_slot(struct mmu_history *history, size_t slot)
{
	for (struct mmu_period *period = history->periods; period; period = period->next)
		period->sum.worst[slot] = (struct mmu_worst){ 0 };
}

static bool is_wanted(const struct mmu_period *period, const struct mmu_clock *clock)
{
	const struct mmu_interval *interval;

	if (period->horizon != MMU_INTERVAL)
		return !is_stepped(period->horizon) ||
		       period->key >= first_step(period->horizon, clock);
	LIST_FOREACH(interval, &clock->intervals, link)
		if (interval->range.interval == period->key)
			return true;
	return false;
}

void mmu_history_expire(struct mmu_history *history, const struct mmu_clock *clock)
{
	for (struct mmu_period **place = &history->periods; *place;) {
		struct mmu_period *period = *place;

		if (is_wanted(period, clock)) {
			place = &period->next;
		} else {
			*place = period->next;
			free(period);
		}
	}
}

struct mmu_period *mmu_history_period(struct mmu_history *history, unsigned horizon, int64_t key)
{
	struct mmu_period **place = &history->periods;

	for (; *place; place = &(*place)->next)
		if ((*place)->horizon == horizon && (*place)->key == key)
			return *place;
	*place = malloc(sizeof(**place));
	if (*place)
		**place = (struct mmu_period){ .horizon = horizon, .key = key };
	return *place;
}

int64_t mmu_clock_slice_end(const struct mmu_clock *clock, int64_t from)
{
	const struct mmu_interval *interval;
	int64_t end = MMU_LATEST;

	for (unsigned horizon = HORIZON_1M; is_stepped(horizon); horizon++)
		end = mmu_min(end, mmu_max(step_start(horizon, from) + step_of(horizon),
					   first_step(horizon, clock)));
	LIST_FOREACH(interval, &clock->intervals, link) {
		if (interval->range.from > from)
			end = mmu_min(end, interval->range.from);
		else if (interval->range.to > from)
			end = mmu_min(end, interval->range.to);
	}
	return end;
}

static int open_period(struct mmu_history *history, unsigned horizon, int64_t key,
		       struct mmu_sum *least)
{
	struct mmu_period *period = mmu_history_period(history, horizon, key);

	if (!period)
		return -ENOMEM;
	period->is_open = true;
	for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++)
		if (horizon == HORIZON_TOTAL ||
		    period->sum.worst[slot].paused < least->worst[slot].paused)
			least->worst[slot] = period->sum.worst[slot];
	return 0;
}

int mmu_history_open(struct mmu_history *history, const struct mmu_clock *clock, int64_t from,
		     struct mmu_sum *ret)
{
	const struct mmu_interval *interval;
	int r;

	if (!history->periods)
		history->since = clock->now;
	mmu_history_expire(history, clock);
	for (struct mmu_period *period = history->periods; period; period = period->next)
		period->is_open = false;
	*ret = (struct mmu_sum){ 0 };
	r = open_period(history, HORIZON_TOTAL, 0, ret);
	for (unsigned horizon = HORIZON_1M; history->has_steps && is_stepped(horizon); horizon++)
		if (r == 0 && from >= first_step(horizon, clock))
			r = open_period(history, horizon, step_start(horizon, from), ret);
	LIST_FOREACH(interval, &clock->intervals, link)
		if (r == 0 && from >= interval->range.from && from < interval->range.to)
			r = open_period(history, MMU_INTERVAL, interval->range.interval, ret);
	return r;
}

static void sum_add(struct mmu_sum *sum, const struct mmu_sum *other)
{
	sum->pauses += other->pauses;
	sum->paused += other->paused;
	for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++)
		if (other->worst[slot].paused > sum->worst[slot].paused)
			sum->worst[slot] = other->worst[slot];
}

void mmu_history_add(struct mmu_history *history, const struct mmu_sum *sum)
{
	for (struct mmu_period *period = history->periods; period; period = period->next)
		if (period->is_open)
			sum_add(&period->sum, sum);
}

int mmu_history_merge(struct mmu_history *history, const struct mmu_history *other)
{
	if (other->periods && (!history->periods || other->since < history->since))
		history->since = other->since;
	for (const struct mmu_period *from = other->periods; from; from = from->next) {
		struct mmu_period *period;

		if (is_stepped(from->horizon) && !history->has_steps)
			continue;
		period = mmu_history_period(history, from->horizon, from->key);
		if (!period)
			return -ENOMEM;
		sum_add(&period->sum, &from->sum);
	}
	return 0;
}

bool mmu_history_serves(const struct mmu_history *history, const struct mmu_range *range)
{
	return is_stepped(range->horizon) ? history->has_steps : range->horizon >= HORIZON_TOTAL;
}

struct mmu_sum mmu_history_sum(const struct mmu_history *history, const struct mmu_range *range)
{
	struct mmu_sum sum = { 0 };

	for (const struct mmu_period *period = history->periods; period; period = period->next) {
		if (period->horizon != range->horizon)
			continue;
		if (is_stepped(period->horizon)
			    ? period->key >= range->from && period->key < range->to
			    : period->key == range->interval)
			sum_add(&sum, &period->sum);
	}
	return sum;
}
