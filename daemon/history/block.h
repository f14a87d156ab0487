/*
 * daemon/history/block.h: the steps of one series as bytes.
 *
 * A list of steps has one after another, and is quick to add to. A block is a list with a shape and
 * a checksum, as the file holds it. It may be compressed: each number of a step is then a column,
 * and each byte of a column is compressed on its own, so that it costs about its entropy.
 */
#pragma once

#include "daemon/history/step.h"

/* All zero is empty. */
struct step_list {
	struct buffer bytes;
	int64_t last; /* The second of its last step. */
};

void step_list_add(struct step_list *list, enum step_shape shape, const struct step *step);

typedef void step_visitor(void *context, const struct step *step);
/* False if the bytes are damaged: the steps before that have been visited. */
bool step_list_each(const void *bytes, size_t size, enum step_shape shape, step_visitor *visit,
		    void *context);

/* Working memory, for one thread. */
struct block_coder;
struct block_coder *block_coder_new(void);
void block_coder_free(struct block_coder *coder); /* Accepts NULL. */

/* Makes the block of a list. It lasts until the coder's next call; NULL if there is no memory. `id`
 * goes into the checksum, so that a block in the wrong place is found out. */
const struct buffer *block_encode(struct block_coder *coder, uint64_t id, enum step_shape shape,
				  const struct buffer *list, bool compress);
/* Returns 0, -EBADMSG or -ENOMEM. */
int block_each(struct block_coder *coder, uint64_t id, enum step_shape shape, const void *block,
	       size_t size, step_visitor *visit, void *context);
