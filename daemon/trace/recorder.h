/* daemon/trace/recorder.h: the flight recorder: each user's newest chunks, in bounded memory. */
#pragma once

#include "daemon/trace/frame.h"
#include "daemon/trace/rulebook.h"

struct recording;

/* All zero is empty. */
struct recorder {
	struct recording *recordings;
};

/* Keeps what the book selects of a chunk, and lets that user's oldest go beyond `size` bytes. */
void recorder_add(struct recorder *recorder, const struct rulebook *book,
		  struct shared_frame *shared, const struct chunk_view *view, uint64_t size);
/* Lets go of what is beyond `size` bytes for a user, or older than the time `oldest`. */
void recorder_trim(struct recorder *recorder, uint64_t size, uint64_t oldest);
void recorder_done(struct recorder *recorder);

struct recorder_extent {
	uint64_t bytes;
	uint64_t whole_since; /* Nothing after this time has been let go; 0 if nothing has. */
};

/* Of the scope's user, or of all. With a systemd unit, only its bytes count. */
struct recorder_extent recorder_extent(const struct recorder *recorder, const struct scope *scope);
/* Queues the chunks with records from `from` on. Returns 0 or -ENOMEM. */
int recorder_replay(const struct recorder *recorder, uid_t uid, uint64_t from,
		    struct frame_queue *queue);
