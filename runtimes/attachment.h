/* runtimes/attachment.h: measures a running process by every means that it allows. */
#pragma once

#include "runtimes/hotspot.h"
#include "runtimes/own_segment.h"

struct attachment_options {
	const char *node;		       /* Of Erlang, or NULL. */
	struct own_segment_search own_segment; /* With one, it gives its threads' states itself. */
	bool no_safepoints;
	bool is_new;		 /* It has just started, so it may yet become the node. */
	bool counts_past;	 /* Its threads' times count from its start. */
	struct hotspot *hotspot; /* Prepared already, or NULL. It becomes the attachment's. */
	void (*tell)(const char *format, ...) __attribute__((format(printf, 1, 2)));
};

struct attachment;

/* Borrows the target. statd_bridge_init() must have been called for it. */
struct attachment *attachment_new(struct target *target, struct attachment_options options);
/* Records what is due. Returns the ns until it should be called again, or as target_fail(). */
int64_t attachment_step(struct attachment *attachment);
/* Records the rest, leaves the process as it was found, and frees it. Returns 0 or as
 * target_fail(). */
int attachment_end(struct attachment *attachment);
