/* daemon/source/fresh.c: requests that wait until the model holds all that was written. */
#include "daemon/source/internal.h"

#include <sys/param.h>

/* A request does not wait longer for the names and times of very many threads. */
#define THREADS_PATIENCE (2 * NS_PER_S)

/* Further harvests for writes that were carried into a later epoch. Then those count as stale. */
#define REPEATS_MOST 2

static void push(struct harvest_wait **list, struct harvest_wait *wait)
{
	wait->next = *list;
	wait->link = list;
	if (wait->next)
		wait->next->link = &wait->next;
	*list = wait;
}

void harvest_cancel(struct harvest_wait *wait)
{
	if (!wait->link)
		return;
	*wait->link = wait->next;
	if (wait->next)
		wait->next->link = wait->link;
	wait->link = NULL;
}

void harvest_fresh(struct harvest *harvest, struct harvest_wait *wait)
{
	harvest_cancel(wait);
	wait->harvest = harvest->cycle.number + 1;
	wait->arrivals = UINT64_MAX;
	wait->since = daemon_now();
	wait->repeats = 0;
	push(&harvest->cycle.waits, wait);
	cycle_hurry(harvest);
}

void fresh_begin(struct harvest *harvest, uint64_t arrivals)
{
	for (struct harvest_wait *wait = harvest->cycle.waits; wait; wait = wait->next) {
		wait->arrivals = MIN(wait->arrivals, arrivals);
		/* The last harvest left out files that were there before the request. */
		if (wait->arrivals > harvest->cycle.admitted)
			wait->harvest = harvest->cycle.number;
	}
}

static bool needs_harvest(const struct harvest *harvest, const struct harvest_wait *wait)
{
	return wait->harvest > harvest->cycle.number || wait->arrivals > harvest->cycle.admitted ||
	       (wait->threads && !threads_are_read(harvest, wait->harvest) &&
		harvest->cycle.time < wait->since + THREADS_PATIENCE);
}

struct demand fresh_demand(const struct harvest *harvest)
{
	struct demand demand = { 0 };

	/* The oldest comes last. Were later ones to restart the round, it might never end. */
	for (const struct harvest_wait *wait = harvest->cycle.waits; wait; wait = wait->next) {
		demand.harvest |= needs_harvest(harvest, wait);
		if (wait->threads && wait->harvest <= harvest->cycle.number &&
		    !threads_are_read(harvest, wait->harvest))
			demand.threads = wait->harvest;
	}
	return demand;
}

void fresh_answer(struct harvest *harvest, uint64_t behind_in, bool has_carried)
{
	struct harvest_wait *ready = NULL;

	/* A callback may cancel any wait, so they leave the list before the first is called. */
	for (struct harvest_wait *next, *wait = harvest->cycle.waits; wait; wait = next) {
		next = wait->next;
		if (needs_harvest(harvest, wait) || behind_in <= wait->harvest)
			continue;
		if (has_carried && wait->repeats++ < REPEATS_MOST) {
			wait->harvest = harvest->cycle.number + 1;
			continue;
		}
		harvest_cancel(wait);
		push(&ready, wait);
	}
	while (ready) {
		struct harvest_wait *wait = ready;

		harvest_cancel(wait);
		wait->done(wait->context, harvest->held);
	}
}
