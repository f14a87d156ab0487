/* daemon/store/pack.h: a batch as it is stored. A counter's cell takes 1 to 3 bytes, not 16. */
#pragma once

#include "daemon/core/codec.h"
#include "shm/batch.h"

size_t pack_bound(const struct batch *batch);
/* Writes at most pack_bound() bytes, and returns where the next one goes. */
uint8_t *pack_batch(uint8_t *out, const struct batch *batch);

/* Fills an empty buffer with a batch from all that is left of `in`, or fails the decoder. The items
 * lie back to back, but are not otherwise checked. */
void unpack_batch(struct decoder *in, struct buffer *batch);
