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
/* Other models call malloc() on a thread's first use. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#if defined(__x86_64__) || defined(__i386__)
#define LARGEST_PAGE 4096
#else
#define LARGEST_PAGE 65536
#endif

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
	KIND_LOST,   /* The cell that counts a series' lost trace records. */
};

/*
 * An id, from the top: the segment's 32-bit handle, turned so that the index of its gate comes
 * first; 16 bits of kind; and 16 of place.
 *
 * A place is the offset of the series' entry in a view. Indexes that are ID_PLACES apart share one.
 * Sums and records take turns by the cache line, so that an entry is never taken for the other
 * sort. An event has no entry, and its place is its gate's index.
 */
#define ID_GATE_BITS 17
#define ID_PLACES 4096u
/* No series has this index, so its gate is always open. It stands in for those of later events. */
#define ID_SPARE_GATE 0xffffu

HOT_INLINE bool kind_is_sum(enum kind kind)
{
	return kind == KIND_COUNTER || kind == KIND_LEVEL || kind == KIND_LOST;
}

HOT_INLINE uint64_t id_make(enum kind kind, uint32_t handle)
{
	uint32_t turned = handle << (32 - ID_GATE_BITS) | handle >> ID_GATE_BITS;
	uint32_t index = shm_index(handle);
	uint32_t place = index % ID_PLACES / 8 * 128 + (kind_is_sum(kind) ? 0 : 64) + index % 8 * 8;

	if (kind == KIND_EVENT)
		place = index < ID_SPARE_GATE ? index : ID_SPARE_GATE;
	return (uint64_t)turned << 32 | (uint32_t)kind << 16 | place;
}

HOT_INLINE enum kind id_kind(uint64_t id)
{
	return (enum kind)((uint32_t)id >> 16);
}

HOT_INLINE bool id_is(uint64_t id, enum kind first, enum kind last)
{
	return (uint32_t)(id_kind(id) - first) <= (uint32_t)(last - first);
}

HOT_INLINE bool id_is_sampler(uint64_t id)
{
	return id_is(id, KIND_SAMPLER, KIND_STALL);
}

HOT_INLINE uint32_t id_place(uint64_t id)
{
	return (uint16_t)id;
}

HOT_INLINE uint32_t id_handle(uint64_t id)
{
	uint32_t turned = (uint32_t)(id >> 32);

	return turned << ID_GATE_BITS | turned >> (32 - ID_GATE_BITS);
}

HOT_INLINE uint32_t id_index(uint64_t id)
{
	return shm_index(id_handle(id));
}

HOT_INLINE uint8_t id_gate(uint64_t id)
{
	return shm_load(&statd_gates_v1[id >> (64 - ID_GATE_BITS)]);
}

/* The id of the state "other" within the library. Programs know it as zero. */
#define ID_OTHER id_make(KIND_STATE, 0)

SHM_PIN(2u << ID_GATE_BITS == SHM_INDEXES && STATD_SALT_BEFORE_GATES_ == SHM_LINE);
SHM_PIN(offsetof(struct statd_view_, busy) == offsetof(struct shm_slot, busy));
SHM_PIN(offsetof(struct shm_sum, key) + sizeof(struct statd_sum_) == sizeof(struct shm_sum));
SHM_PIN(STATD_TYPE_INT == SHM_GAUGE_INT && STATD_TYPE_FLOAT == SHM_GAUGE_REAL && SHM_GATE_OFF == 1);
SHM_PIN(sizeof(struct statd_gauge_) == sizeof(struct shm_gauge));
SHM_PIN(offsetof(struct shm_run, word) + sizeof(struct statd_run_) == sizeof(struct shm_run));
