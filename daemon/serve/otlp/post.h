/* daemon/serve/otlp/post.h: sends one request to a collector. It blocks, so it is for a thread. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

enum post_outcome {
	POST_TAKEN,	/* Perhaps but for `rejected` points. */
	POST_TRY_AGAIN, /* No answer, or one that the protocol says is passing. */
	POST_TOO_LARGE,
	POST_REFUSED
};

#define POST_WHY_SIZE 256

/* All zero at first. It keeps its connection from one request to the next. */
struct post {
	char *endpoint, *headers_file, *ca_file; /* Its own. The last two may be "". */
	_Atomic bool is_cancelled;

	enum post_outcome outcome;
	uint64_t rejected;
	uint64_t retry_after;	 /* In seconds; 0 if the collector did not say. */
	char why[POST_WHY_SIZE]; /* "" if all went well. It holds nothing of the headers. */

	void *curl;
};

void post_send(struct post *post, const struct buffer *body);
void post_done(struct post *post); /* Leaves it all zero. */
