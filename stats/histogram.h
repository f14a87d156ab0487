/* stats/histogram.h: counts in the buckets of proto/bucket.h: packed to keep, spread out to read.
 */
#pragma once

#include "proto/bucket.h"

#include <stdbool.h>
#include <stddef.h>

/* Counts stop here, so that they stay integers in JSON. */
#define COUNT_MAX ((uint64_t)INT64_MAX)

static inline uint64_t count_sum(uint64_t a, uint64_t b)
{
	return a > COUNT_MAX || b > COUNT_MAX - a ? COUNT_MAX : a + b;
}

/*
 * Only buckets that are not empty take room, mostly a byte or two. Each is a base-128 number, low
 * digits first: twice its count, plus 1 if the number of buckets skipped before it follows.
 * This encoding is stored in files. No byte of it is 0.
 *
 * To merge a few samples into a wide histogram would cost a pass over all of it. So in memory more
 * packed runs may follow the first, each after a 0, until they are about as long as it.
 */
struct histogram {
	uint32_t size;
	uint32_t first_size; /* Of the first run. */
	uint32_t capacity;
	uint8_t bytes[];
};

#define HISTOGRAM_BYTES_MAX (SHM_BUCKETS * 12)

/* Packs ascending buckets, and returns the size. */
size_t histogram_pack(const struct batch_bucket *buckets, size_t n_buckets,
		      uint8_t ret[HISTOGRAM_BYTES_MAX]);
/* Adds two packed histograms, and returns the size of their sum. */
size_t histogram_merge(const uint8_t *a_bytes, size_t a_size, const uint8_t *b_bytes, size_t b_size,
		       uint8_t ret[HISTOGRAM_BYTES_MAX]);
/* For bytes from a file. The other calls trust theirs. */
bool histogram_is_sound(const uint8_t *bytes, size_t size);

/* Adds one or more packed runs; NULL is an empty histogram. *heap follows the bytes held. Returns
 * 0, or -ENOMEM with nothing changed. */
int histogram_add(struct histogram **histogram, const uint8_t *bytes, size_t size, size_t *heap);
/* The same for another histogram, which may be NULL. It leaves less room to spare. */
int histogram_join(struct histogram **histogram, const struct histogram *more, size_t *heap);
/* The same for bytes from a file, which may give -EBADMSG. */
int histogram_load(struct histogram **histogram, const uint8_t *bytes, size_t size, size_t *heap);
void histogram_free(struct histogram **histogram, size_t *heap);

/* All zero is empty. */
struct spread {
	uint64_t total;
	uint32_t low; /* Buckets outside [low, high) are empty. */
	uint32_t high;
	uint64_t counts[SHM_BUCKETS];
};

void spread_add(struct spread *spread, const struct histogram *histogram);
void spread_join(struct spread *spread, const struct spread *more);
void spread_clear(struct spread *spread);
size_t spread_pack(const struct spread *spread,
		   uint8_t ret[HISTOGRAM_BYTES_MAX]); /* Returns the size. */

/* The nearest-rank percentiles for ascending shares, in billionths, of a spread that is not empty
 * and whose least and greatest values are `min` and `max`. */
void spread_percentiles_of(const struct spread *spread, uint64_t min, uint64_t max,
			   const uint32_t *billionths, size_t n, uint64_t *ret);
