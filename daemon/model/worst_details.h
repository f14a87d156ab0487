/*
 * daemon/model/worst_details.h: what the history keeps of one of the worst samples, beside its
 * value and tag: where and when it was taken, and its parts. This encoding is stored in files.
 */
#pragma once

#include "base/label.h"
#include "daemon/core/codec.h"

#include <sys/types.h>

#define WORST_PARTS_MAX 512

enum worst_part_kind {
	WORST_PHASE,
	WORST_STATE,
	WORST_PAUSE,
	WORST_STALL,
	WORST_PART_KINDS
};

/* Strings are "" and ids 0 where they are not known. Those that are decoded point into the bytes.
 */
struct worst_details {
	bool is_complete; /* No part is missing. */
	pid_t pid;
	pid_t tid;
	const char *thread, *type, *group; /* Decoded, each is "" if there is none. */
	uint64_t process;		   /* The model's id. */
	uint64_t tick;	    /* That counted it. This and the next are on the model's timeline. */
	uint64_t end;	    /* 0 if it is not known. */
	uint64_t wall;	    /* That end, or else that tick, in ns since 1970. */
	uint64_t unsure_ns; /* If the daemon was away: it may have ended up to this much earlier. */
	struct decoder parts;
};

/* It is clipped to its sample, from whose start start_ns counts. */
struct worst_part {
	enum worst_part_kind kind;
	const char *name;
	const struct shm_label *labels;
	size_t n_labels;
	uint64_t start_ns;
	uint64_t ns;
	pid_t tid;
	const char *thread;
};

const char *worst_part_kind_name(enum worst_part_kind kind);

/* The details, then any number of parts. */
void worst_details_encode(struct buffer *out, const struct worst_details *details);
void worst_part_encode(struct buffer *out, const struct worst_part *part);
/* Amends what has been encoded. */
void worst_details_set_incomplete(struct buffer *encoded);

/* Both are false if the bytes make no sense, and the second after the last part. `labels` has
 * room for SHM_LABELS_MAX. */
bool worst_details_decode(const void *bytes, size_t size, struct worst_details *ret);
bool worst_details_next_part(struct worst_details *details, struct shm_label *labels,
			     struct worst_part *ret);
