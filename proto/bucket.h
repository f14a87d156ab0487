/*
 * proto/bucket.h: the histogram's buckets, which are ABI.
 *
 * Values under 128 have a bucket each. Above that, each power of two is cut into 64, so the middle
 * of a bucket is within 1/128 of every value in it.
 */
#pragma once

#include <stdint.h>

#define SHM_OCTAVE_BITS 6
#define SHM_OCTAVE_BUCKETS (1u << SHM_OCTAVE_BITS)
#define SHM_OCTAVES 58u
#define SHM_BUCKETS (SHM_OCTAVES * SHM_OCTAVE_BUCKETS)

struct batch_bucket {
	uint64_t bucket;
	uint64_t count;
};

/* value must be under 2^63. */
static inline uint32_t shm_bucket(uint64_t value)
{
	uint32_t shift = 57u - (uint32_t)__builtin_clzll(value | SHM_OCTAVE_BUCKETS);

	return (shift << SHM_OCTAVE_BITS) + (uint32_t)(value >> shift);
}

/* The least value of a bucket. For SHM_BUCKETS it is 2^63. */
static inline uint64_t shm_bucket_low(uint32_t bucket)
{
	uint32_t octave = bucket >> SHM_OCTAVE_BITS;

	if (octave == 0)
		return bucket;
	return (uint64_t)(SHM_OCTAVE_BUCKETS + bucket % SHM_OCTAVE_BUCKETS) << (octave - 1);
}

static inline uint64_t shm_bucket_high(uint32_t bucket)
{
	return shm_bucket_low(bucket + 1) - 1;
}
