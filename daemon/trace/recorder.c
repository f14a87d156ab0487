/* daemon/trace/recorder.c: keeps each user's newest chunks. */
#include "daemon/trace/recorder.h"

#include "daemon/trace/filter.h"

#include <errno.h>
#include <stdlib.h>

/* One user's chunks, so that no one crowds out another's. */
struct recording {
	struct recording *next;
	uid_t uid;
	uint64_t whole_since;
	struct frame_queue frames;
};

static bool is_recorded(const void *book, const struct shm_subject *subject)
{
	return rulebook_decides(book, subject);
}

static struct recording *find_recording(const struct recorder *recorder, uid_t uid)
{
	struct recording *recording = recorder->recordings;

	while (recording && recording->uid != uid)
		recording = recording->next;
	return recording;
}

static struct recording *add_recording(struct recorder *recorder, uid_t uid)
{
	struct recording *recording = calloc(1, sizeof(*recording));

	if (recording) {
		recording->uid = uid;
		recording->next = recorder->recordings;
		recorder->recordings = recording;
	}
	return recording;
}

static void note_gap(struct recording *recording, uint64_t time)
{
	if (time > recording->whole_since)
		recording->whole_since = time;
}

static void trim_recording(struct recording *recording, uint64_t size, uint64_t oldest)
{
	while (recording->frames.n > 0) {
		uint64_t time = frame_of(frame_queue_at(&recording->frames, 0))->time;

		if (recording->frames.bytes <= size && time >= oldest)
			return;
		note_gap(recording, time);
		frame_drop(frame_queue_pop(&recording->frames));
	}
}

void recorder_add(struct recorder *recorder, const struct rulebook *book,
		  struct shared_frame *shared, const struct chunk_view *view, uint64_t size)
{
	const struct filter filter = { .scope.uid = SELECTOR_ANY_UID,
				       .until = UINT64_MAX,
				       .selects = is_recorded,
				       .context = book };
	struct recording *recording = find_recording(recorder, view->chunk->uid);
	struct shared_frame *kept;
	int r = filter_apply(&filter, shared, view, &kept);

	if (!recording && kept && chunk_of(kept)->writes > 0)
		recording = add_recording(recorder, view->chunk->uid);
	if (!recording) {
		frame_drop(kept);
		return;
	}
	if (r < 0 || (kept && !frame_queue_push(&recording->frames, kept)))
		note_gap(recording, view->chunk->frame.time);
	trim_recording(recording, size, 0);
}

void recorder_trim(struct recorder *recorder, uint64_t size, uint64_t oldest)
{
	for (struct recording **link = &recorder->recordings; *link;) {
		struct recording *recording = *link;

		trim_recording(recording, size, oldest);
		if (recording->frames.n > 0 || recording->whole_since >= oldest) {
			link = &recording->next;
			continue;
		}
		*link = recording->next;
		frame_queue_done(&recording->frames);
		free(recording);
	}
}

void recorder_done(struct recorder *recorder)
{
	recorder_trim(recorder, 0, UINT64_MAX);
}

static bool is_among(const struct recording *recording, uid_t uid)
{
	return uid == SELECTOR_ANY_UID || recording->uid == uid;
}

static uint64_t bytes_of_unit(const struct recording *recording, const char *unit)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < recording->frames.n; i++) {
		const struct chunk *chunk = chunk_of(frame_queue_at(&recording->frames, i));
		const char *app =
			(const char *)chunk_records_end(chunk); /* The unit's name follows. */

		if (strcmp(app + strlen(app) + 1, unit) == 0)
			bytes += chunk->frame.size;
	}
	return bytes;
}

struct recorder_extent recorder_extent(const struct recorder *recorder, const struct scope *scope)
{
	struct recorder_extent extent = { 0 };

	for (const struct recording *recording = recorder->recordings; recording;
	     recording = recording->next) {
		if (!is_among(recording, scope->uid))
			continue;
		extent.bytes += scope->systemd_unit ? bytes_of_unit(recording, scope->systemd_unit)
						    : recording->frames.bytes;
		if (recording->whole_since > extent.whole_since)
			extent.whole_since = recording->whole_since;
	}
	return extent;
}

int recorder_replay(const struct recorder *recorder, uid_t uid, uint64_t from,
		    struct frame_queue *queue)
{
	for (const struct recording *recording = recorder->recordings; recording;
	     recording = recording->next) {
		for (size_t i = 0; is_among(recording, uid) && i < recording->frames.n; i++) {
			struct shared_frame *shared = frame_queue_at(&recording->frames, i);

			if (frame_of(shared)->time >= from &&
			    !frame_queue_push(queue, frame_share(shared)))
				return -ENOMEM;
		}
	}
	return 0;
}
