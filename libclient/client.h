/* libclient/client.h: the public header as the library sees it, and what a handle holds. */
#pragma once

#define STATD_BUILDING_
/* A copy that is linked statically keeps to itself, whatever other copies the process has. */
#ifndef PIC
#define STATD_HIDDEN_
#endif

#include "libclient/statclient.h"
#include "shm/layout.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define HOT_INLINE static inline __attribute__((always_inline))

enum kind {
	KIND_COUNTER = 1,
	KIND_LEVEL,
	KIND_GAUGE,
	KIND_SAMPLER,
	KIND_CONCURRENT,
	KIND_PAUSE,
	KIND_STALL,
	KIND_RATIO,
	KIND_STATE,
	KIND_EVENT,
	KIND_TAG,
	KIND_FAMILY, /* What all series of one name share. Known only to the registry. */
	KINDS
};

/*
 * An id, from the top: the segment's 32-bit handle, 8 bits of kind, 4 of nothing, and then the top
 * of a sample's word: the series' index and three bits of its generation.
 */
HOT_INLINE uint64_t id_make(enum kind kind, uint32_t handle)
{
	return (uint64_t)handle << 32 | (uint32_t)kind << 24 | handle % SHM_SERIES << 3 |
	       (handle >> SHM_INDEX_BITS) % 8;
}

HOT_INLINE enum kind id_kind(uint64_t id)
{
	return (enum kind)((uint32_t)id >> 24);
}

HOT_INLINE bool id_is(uint64_t id, enum kind first, enum kind last)
{
	return (uint32_t)(id_kind(id) - first) <= (uint32_t)(last - first);
}

HOT_INLINE uint32_t id_handle(uint64_t id)
{
	return (uint32_t)(id >> 32);
}

HOT_INLINE uint32_t id_index(uint64_t id)
{
	return shm_index(id_handle(id));
}

SHM_PIN(STATD_SERIES_ == SHM_SERIES && SHM_SUM_BITS == 52 && SHM_SAMPLE_BITS == 44);
SHM_PIN(offsetof(struct statd_cell_, words) == sizeof(struct shm_cell));
SHM_PIN(offsetof(struct statd_cell_, words[2]) == offsetof(struct shm_sampler, bar));
SHM_PIN(sizeof(struct shm_number) == 3 * sizeof(statd_word_));
