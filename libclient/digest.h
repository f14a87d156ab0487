/*
 * libclient/digest.h: adds up dead segments of one app, and makes one segment of their totals.
 * Async-signal-safe.
 */
#pragma once

#include "shm/segment.h"

struct digest;

struct digest *digest_new(void); /* NULL if there is no memory. */
void digest_free(struct digest *digest);

/* Whether that segment, of `size` bytes, is of the same app, labels and clock as those so far. */
bool digest_matches(const struct digest *digest, const char *segment, size_t size);
/* Adds what no daemon has taken of it. After a failure the digest is of no use. */
bool digest_add(struct digest *digest, const char *segment, size_t size);
/* The new segment, with no id yet, which lasts as long as the digest. NULL on failure. */
struct shm_header *digest_finish(struct digest *digest);
