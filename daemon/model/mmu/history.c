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

static bool is_ring(unsigned tier)
{
	return tier >= HORIZON_1M && tier < HORIZON_TOTAL;
}

static int64_t step_of(unsigned tier)
{
	return (int64_t)(horizon_ns(tier) / HORIZON_STEPS);
}

static int64_t step_start(unsigned tier, int64_t time)
{
	return time > 0 ? time - time % step_of(tier) : 0;
}

struct mmu_range mmu_history_range(enum horizon horizon, int64_t now)
{
	struct mmu_range range = { .to = now, .tier = horizon };

	if (horizon != HORIZON_TOTAL)
		range.from = mmu_max(now - (int64_t)horizon_ns(horizon), 0);
	if (is_ring(horizon))
		range.from = step_start(horizon, range.from);
	return range;
}

/* A step more than the horizon needs, for a reply that takes a while to send. */
static int64_t ring_start(unsigned tier, const struct mmu_calendar *calendar)
{
	return mmu_history_range(tier, calendar->now - step_of(tier)).from;
}

void mmu_history_clear(struct mmu_history *history)
{
	while (history->cells) {
		struct mmu_cell *cell = history->cells;

		history->cells = cell->next;
		free(cell);
	}
	history->since = 0;
}

static bool is_wanted(const struct mmu_cell *cell, const struct mmu_calendar *calendar)
{
	const struct mmu_watch *watch;

	if (cell->tier != MMU_TIER_WATCH)
		return !is_ring(cell->tier) || cell->key >= ring_start(cell->tier, calendar);
	LIST_FOREACH(watch, &calendar->watches, link)
		if (watch->range.watch == cell->key)
			return true;
	return false;
}

void mmu_history_expire(struct mmu_history *history, const struct mmu_calendar *calendar)
{
	for (struct mmu_cell **place = &history->cells; *place;) {
		struct mmu_cell *cell = *place;

		if (is_wanted(cell, calendar)) {
			place = &cell->next;
		} else {
			*place = cell->next;
			free(cell);
		}
	}
}

struct mmu_cell *mmu_history_cell(struct mmu_history *history, unsigned tier, int64_t key)
{
	struct mmu_cell **place = &history->cells;

	for (; *place; place = &(*place)->next)
		if ((*place)->tier == tier && (*place)->key == key)
			return *place;
	*place = malloc(sizeof(**place));
	if (*place)
		**place = (struct mmu_cell){ .tier = tier, .key = key };
	return *place;
}

int64_t mmu_history_slice_end(const struct mmu_history *history,
			      const struct mmu_calendar *calendar, int64_t from)
{
	const struct mmu_watch *watch;
	int64_t end = MMU_LATEST;

	for (unsigned tier = HORIZON_1M; history->has_rings && is_ring(tier); tier++)
		end = mmu_min(end, mmu_max(step_start(tier, from) + step_of(tier),
					   ring_start(tier, calendar)));
	LIST_FOREACH(watch, &calendar->watches, link) {
		if (watch->range.from > from)
			end = mmu_min(end, watch->range.from);
		else if (watch->range.to > from)
			end = mmu_min(end, watch->range.to);
	}
	return end;
}

static int open_cell(struct mmu_history *history, unsigned tier, int64_t key, struct mmu_sum *least)
{
	struct mmu_cell *cell = mmu_history_cell(history, tier, key);

	if (!cell)
		return -ENOMEM;
	cell->is_open = true;
	for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++)
		if (tier == HORIZON_TOTAL ||
		    cell->sum.worst[slot].paused < least->worst[slot].paused)
			least->worst[slot] = cell->sum.worst[slot];
	return 0;
}

int mmu_history_open(struct mmu_history *history, const struct mmu_calendar *calendar, int64_t from,
		     struct mmu_sum *ret)
{
	const struct mmu_watch *watch;
	int r;

	if (!history->cells)
		history->since = calendar->now;
	mmu_history_expire(history, calendar);
	for (struct mmu_cell *cell = history->cells; cell; cell = cell->next)
		cell->is_open = false;
	*ret = (struct mmu_sum){ 0 };
	r = open_cell(history, HORIZON_TOTAL, 0, ret);
	for (unsigned tier = HORIZON_1M; history->has_rings && is_ring(tier); tier++)
		if (r == 0 && from >= ring_start(tier, calendar))
			r = open_cell(history, tier, step_start(tier, from), ret);
	LIST_FOREACH(watch, &calendar->watches, link)
		if (r == 0 && from >= watch->range.from && from < watch->range.to)
			r = open_cell(history, MMU_TIER_WATCH, watch->range.watch, ret);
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
	for (struct mmu_cell *cell = history->cells; cell; cell = cell->next)
		if (cell->is_open)
			sum_add(&cell->sum, sum);
}

int mmu_history_merge(struct mmu_history *history, const struct mmu_history *other)
{
	if (other->cells && (!history->cells || other->since < history->since))
		history->since = other->since;
	for (const struct mmu_cell *from = other->cells; from; from = from->next) {
		struct mmu_cell *cell;

		if (is_ring(from->tier) && !history->has_rings)
			continue;
		cell = mmu_history_cell(history, from->tier, from->key);
		if (!cell)
			return -ENOMEM;
		sum_add(&cell->sum, &from->sum);
	}
	return 0;
}

bool mmu_history_serves(const struct mmu_history *history, const struct mmu_range *range)
{
	return is_ring(range->tier) ? history->has_rings : range->tier >= HORIZON_TOTAL;
}

struct mmu_sum mmu_history_sum(const struct mmu_history *history, const struct mmu_range *range)
{
	struct mmu_sum sum = { 0 };

	for (const struct mmu_cell *cell = history->cells; cell; cell = cell->next) {
		if (cell->tier != range->tier)
			continue;
		if (is_ring(cell->tier) ? cell->key >= range->from && cell->key < range->to
					: cell->key == range->watch)
			sum_add(&sum, &cell->sum);
	}
	return sum;
}
