/* daemon/source/fresh.c: requests that wait until the model holds all that was written. */
#include "daemon/source/internal.h"

/* A request does not wait longer for the names and times of very many threads. */
#define THREADS_PATIENCE (2 * NS_PER_S)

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
	wait->since = daemon_now();
	push(&harvest->cycle.waits, wait);
	cycle_hurry(harvest);
}

static bool lacks_threads(const struct harvest *harvest, const struct harvest_wait *wait)
{
	return wait->threads && !threads_are_read(harvest, wait->harvest);
}

uint64_t fresh_threads_since(const struct harvest *harvest)
{
	uint64_t since = 0;

	/* The oldest comes last. Were later ones to restart the round, it might never end. */
	for (const struct harvest_wait *wait = harvest->cycle.waits; wait; wait = wait->next)
		if (wait->harvest <= harvest->cycle.number && lacks_threads(harvest, wait))
			since = wait->harvest;
	return since;
}

void fresh_answer(struct harvest *harvest)
{
	struct harvest_wait *ready = NULL;

	/* A callback may cancel any wait, so they leave the list before the first is called. */
	for (struct harvest_wait *next, *wait = harvest->cycle.waits; wait; wait = next) {
		next = wait->next;
		if (wait->harvest > harvest->cycle.number ||
		    (lacks_threads(harvest, wait) &&
		     harvest->cycle.time < wait->since + THREADS_PATIENCE))
			continue;
		harvest_cancel(wait);
		push(&ready, wait);
	}
	while (ready) {
		struct harvest_wait *wait = ready;

		harvest_cancel(wait);
		wait->done(wait->context, 0);
	}
}
