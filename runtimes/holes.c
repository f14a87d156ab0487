/* runtimes/holes.c: finds what is missing from a log, by the numbers of its collections. */
#include "runtimes/holes.h"

/* So many may begin before one that has its number has logged a line. */
#define OVERTAKING_MAX 2

static void add_missing(struct holes *holes, int64_t id, int64_t n, int64_t since)
{
	if (!holes->has_first || id <= holes->first)
		return;
	if (!holes->n_missing || id < holes->first_missing) {
		holes->first_missing = id;
		holes->missing_since = since;
	}
	holes->n_missing += (uint64_t)n;
}

static void judge(struct holes *holes, int64_t id, bool is_over)
{
	typeof(holes->recent[0]) *slot = &holes->recent[(id + HOLES_WINDOW) % HOLES_WINDOW];

	if (!slot->is_seen || (is_over && slot->needs & ~slot->has))
		add_missing(holes, id, 1, slot->time);
	*slot = (typeof(*slot)){ .is_seen = true };
}

static void advance(struct holes *holes, int64_t id)
{
	int64_t skipped = id - holes->newest - 1;

	if (skipped > OVERTAKING_MAX) {
		holes_finish(holes);
		add_missing(holes, holes->newest + 1, skipped, holes->newest_time);
		holes->newest = id - 1;
	}
	while (holes->newest < id) {
		judge(holes, ++holes->newest - HOLES_WINDOW, true);
		holes->recent[holes->newest % HOLES_WINDOW].is_seen = false;
		holes->recent[holes->newest % HOLES_WINDOW].time = holes->newest_time;
	}
}

void holes_note(struct holes *holes, const struct log_collection *collection, bool is_pause,
		int64_t time)
{
	int64_t id = collection->id;

	if (id == LOG_NO_ID)
		return;
	if (!holes->has_begun) {
		holes->has_begun = true;
		holes->newest = id - 1;
		holes->newest_time = time;
	}
	advance(holes, id);
	if (!holes->has_first && is_pause && !collection->is_background) {
		holes->has_first = true;
		holes->first = id;
	}
	if (id > holes->newest - HOLES_WINDOW) {
		holes->recent[id % HOLES_WINDOW].is_seen = true;
		holes->recent[id % HOLES_WINDOW].has |= collection->has;
		holes->recent[id % HOLES_WINDOW].needs |= collection->needs;
	}
	holes->newest_time = time;
}

void holes_finish(struct holes *holes)
{
	for (int64_t id = holes->newest - HOLES_WINDOW + 1; holes->has_begun && id <= holes->newest;
	     id++)
		judge(holes, id, id < holes->newest - 1);
}
