#include "daemon/trace/recorder.h"

#include "daemon/trace/filter.h"

#include <errno.h>
#include <stdlib.h>

/* One user's chunks, so that no one crowds out another's. */
struct tape {
	struct tape *next;
	uid_t uid;
	uint64_t whole_since;
	struct parcel_queue parcels;
};

static bool is_recorded(const void *book, const struct shm_subject *subject)
{
	return rulebook_decides(book, subject);
}

static struct tape *find_tape(const struct recorder *recorder, uid_t uid)
{
	struct tape *tape = recorder->tapes;

	while (tape && tape->uid != uid)
		tape = tape->next;
	return tape;
}

static struct tape *add_tape(struct recorder *recorder, uid_t uid)
{
	struct tape *tape = calloc(1, sizeof(*tape));

	if (tape) {
		tape->uid = uid;
		tape->next = recorder->tapes;
		recorder->tapes = tape;
	}
	return tape;
}

static void note_gap(struct tape *tape, uint64_t time)
{
	if (time > tape->whole_since)
		tape->whole_since = time;
}

static void trim_tape(struct tape *tape, uint64_t size, uint64_t oldest)
{
	while (tape->parcels.n > 0) {
		uint64_t time = parcel_frame(parcel_queue_at(&tape->parcels, 0))->time;

		if (tape->parcels.bytes <= size && time >= oldest)
			return;
		note_gap(tape, time);
		parcel_drop(parcel_queue_pop(&tape->parcels));
	}
}

void recorder_add(struct recorder *recorder, const struct rulebook *book, struct parcel *parcel,
		  const struct chunk_view *view, uint64_t size)
{
	const struct filter filter = { .scope.uid = SELECTOR_ANY_UID,
				       .until = UINT64_MAX,
				       .selects = is_recorded,
				       .context = book };
	struct tape *tape = find_tape(recorder, view->chunk->uid);
	struct parcel *kept;
	int r = filter_apply(&filter, parcel, view, &kept);

	if (!tape && kept && parcel_chunk(kept)->writes > 0)
		tape = add_tape(recorder, view->chunk->uid);
	if (!tape) {
		parcel_drop(kept);
		return;
	}
	if (r < 0 || (kept && !parcel_queue_push(&tape->parcels, kept)))
		note_gap(tape, view->chunk->frame.time);
	trim_tape(tape, size, 0);
}

void recorder_trim(struct recorder *recorder, uint64_t size, uint64_t oldest)
{
	for (struct tape **link = &recorder->tapes; *link;) {
		struct tape *tape = *link;

		trim_tape(tape, size, oldest);
		if (tape->parcels.n > 0 || tape->whole_since >= oldest) {
			link = &tape->next;
			continue;
		}
		*link = tape->next;
		parcel_queue_done(&tape->parcels);
		free(tape);
	}
}

void recorder_done(struct recorder *recorder)
{
	recorder_trim(recorder, 0, UINT64_MAX);
}

static bool is_among(const struct tape *tape, uid_t uid)
{
	return uid == SELECTOR_ANY_UID || tape->uid == uid;
}

struct recorder_extent recorder_extent(const struct recorder *recorder, uid_t uid)
{
	struct recorder_extent extent = { 0 };

	for (const struct tape *tape = recorder->tapes; tape; tape = tape->next) {
		if (!is_among(tape, uid))
			continue;
		extent.bytes += tape->parcels.bytes;
		if (tape->whole_since > extent.whole_since)
			extent.whole_since = tape->whole_since;
	}
	return extent;
}

int recorder_replay(const struct recorder *recorder, uid_t uid, uint64_t from,
		    struct parcel_queue *queue)
{
	for (const struct tape *tape = recorder->tapes; tape; tape = tape->next) {
		for (size_t i = 0; is_among(tape, uid) && i < tape->parcels.n; i++) {
			struct parcel *parcel = parcel_queue_at(&tape->parcels, i);

			if (parcel_frame(parcel)->time >= from &&
			    !parcel_queue_push(queue, parcel_share(parcel)))
				return -ENOMEM;
		}
	}
	return 0;
}
