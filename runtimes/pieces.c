/* runtimes/pieces.c: finds the piece of the log that each line follows on from. */
#include "runtimes/pieces.h"

#include "base/units.h"

#include <stdlib.h>

/* Stamps are in ms. Any line but a pause's may be that of a thread that logs out of turn. */
#define PAUSE_JITTER (2 * NS_PER_MS)
#define LINE_JITTER NS_PER_SECOND
/* Within one process, the wall clock and the uptime of a line are read this close together. */
#define EPOCH_JITTER (100 * NS_PER_MS)
#define EPOCH_JITTER_MAX NS_PER_SECOND
#define ID_JITTER 2
/* How many processes' lines may be mixed, if only their order tells them apart. */
#define MIXED_MAX 64

static bool is_timed(const struct log_event *event)
{
	return event->type != LOG_COLLECTION;
}

static bool has_same_writer(const struct log_stamp *a, const struct log_stamp *b)
{
	return a->clock == b->clock && a->host == b->host && a->prefix == b->prefix;
}

/* 0 if the event cannot follow on from the piece; else the more, the likelier. */
static int fit(const struct log_piece *piece, const struct log_event *event, uint16_t phase)
{
	const struct log_stamp *last = &piece->stamp, *stamp = &event->stamp;
	const struct log_collection *collection = &event->collection;
	bool has_ids = collection->id != LOG_NO_ID && piece->newest_id != LOG_NO_ID;
	bool is_near = !has_ids || llabs(collection->id - piece->newest_id) <= ID_JITTER;
	int64_t epoch_gap = llabs(stamp->epoch - last->epoch);

	/* One thread logs all pauses, so for them it does not matter if the pid is really a tid. */
	if (!has_same_writer(last, stamp) ||
	    (is_timed(event) && last->pid && last->pid != stamp->pid) ||
	    stamp->time < last->time - (is_timed(event) && piece->has_pause ? PAUSE_JITTER
									    : LINE_JITTER) ||
	    (!has_ids && stamp->epoch && last->epoch && epoch_gap > EPOCH_JITTER_MAX))
		return 0;
	if (!is_near && (collection->id > piece->newest_id ||
			 (event->type == LOG_PAUSE && !collection->is_background)))
		return 0;
	if (has_ids && event->type == LOG_PAUSE && phase == piece->pause_phase &&
	    collection->id + collection->may_recur <= piece->pause_id)
		return 0;
	return 1 + is_near + 2 * (epoch_gap <= EPOCH_JITTER) + 4 * (last->pid == stamp->pid);
}

static struct log_piece *find_piece(struct pause_runs *runs, const struct log_event *event,
				    uint16_t phase)
{
	struct log_piece *pieces = BUFFER_ITEMS(&runs->pieces, struct log_piece), *best, *newest;
	size_t n = BUFFER_COUNT(&runs->pieces, struct log_piece);
	int best_fit;

	if (!n)
		return NULL;
	best = newest = &pieces[runs->newest_piece];
	best_fit = fit(best, event, phase);
	for (size_t i = n; i-- > (n > MIXED_MAX ? n - MIXED_MAX : 0);) {
		int this_fit = &pieces[i] == newest ? 0 : fit(&pieces[i], event, phase);

		runs->has_guessed |= this_fit && this_fit == best_fit && event->type == LOG_PAUSE;
		if (this_fit > best_fit) {
			best = &pieces[i];
			best_fit = this_fit;
		}
	}
	runs->has_gone_back |= best != newest && event->type == LOG_PAUSE &&
			       has_same_writer(&newest->stamp, &event->stamp) &&
			       newest->stamp.pid == event->stamp.pid;
	return best_fit ? best : NULL;
}

/* Whether this is the first collection after a banner, which then is used up. */
static bool follows_banner(struct pause_runs *runs, const struct log_event *event)
{
	struct log_stamp *starts = BUFFER_ITEMS(&runs->starts, struct log_stamp);
	size_t n = BUFFER_COUNT(&runs->starts, struct log_stamp);

	for (size_t i = 0; i < n && event->collection.id <= 0; i++)
		if (starts[i].prefix == event->stamp.prefix &&
		    starts[i].host == event->stamp.host &&
		    (starts[i].pid == starts[i].tid || starts[i].pid == event->stamp.pid)) {
			starts[i] = starts[n - 1];
			buffer_truncate(&runs->starts, (n - 1) * sizeof(*starts));
			return true;
		}
	return false;
}

static struct log_piece *add_piece(struct pause_runs *runs, const struct log_event *event,
				   bool is_start)
{
	struct log_piece piece = { .place = event->place,
				   .stamp = event->stamp,
				   .format = event->format,
				   .first_time = event->stamp.time,
				   .first_id = LOG_NO_ID,
				   .newest_id = LOG_NO_ID,
				   .pause_id = LOG_NO_ID,
				   .is_start = is_start };

	piece.stamp.pid = piece.stamp.pid == piece.stamp.tid ? 0 : piece.stamp.pid;
	buffer_add(&runs->pieces, &piece, sizeof(piece));
	return BUFFER_ITEMS(&runs->pieces, struct log_piece) +
	       BUFFER_COUNT(&runs->pieces, struct log_piece) - 1;
}

static void extend(struct log_piece *piece, const struct log_event *event, uint16_t phase)
{
	int64_t id = event->collection.id;

	if (piece->first_id == LOG_NO_ID) {
		piece->first_id = id;
		piece->is_start |= id == 0 && !event->collection.is_background;
	}
	if (id > piece->newest_id)
		piece->newest_id = id;
	if (is_timed(event)) {
		piece->stamp = event->stamp;
		piece->has_pause = true;
	}
	if (event->type == LOG_PAUSE) {
		piece->pause_id = id;
		piece->pause_phase = phase;
	}
}

void pieces_take(struct pause_runs *runs, const struct log_event *event)
{
	uint16_t phase =
		is_timed(event) ? (uint16_t)mmu_phases_number(&runs->phases, event->name) : 0;
	struct log_piece *piece;
	struct log_item item;
	bool is_start;

	if (event->type == LOG_START) {
		if (BUFFER_COUNT(&runs->starts, struct log_stamp) < MIXED_MAX)
			buffer_add(&runs->starts, &event->stamp, sizeof(event->stamp));
		return;
	}
	is_start = follows_banner(runs, event);
	piece = is_start ? NULL : find_piece(runs, event, phase);
	if (!piece)
		piece = add_piece(runs, event, is_start);
	extend(piece, event, phase);
	runs->newest_piece = (size_t)(piece - BUFFER_ITEMS(&runs->pieces, struct log_piece));
	item = (struct log_item){
		.start = event->start,
		.end = event->end,
		.time = event->stamp.time,
		.collection = event->collection,
		.order = (uint32_t)BUFFER_COUNT(&runs->items, struct log_item),
		.piece = (uint32_t)runs->newest_piece,
		.phase = phase,
		.file_number = event->type == LOG_PAUSE ? (uint16_t)event->file_number : 0,
		.type = event->type,
	};
	buffer_add(&runs->items, &item, sizeof(item));
}
