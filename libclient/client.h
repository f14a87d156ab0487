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

/* An id is a kind in the top 4 bits, zeros where the epoch goes, and the segment's 32-bit handle.
 */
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

HOT_INLINE uint64_t id_make(enum kind kind, uint32_t handle)
{
	return (uint64_t)kind << 60 | handle;
}

/* Whether id is well formed, and of a kind from `first` to `last`. */
HOT_INLINE bool id_is(uint64_t id, enum kind first, enum kind last)
{
	return !(id & SHM_EPOCH_MASK) && (id >> 60) - first <= (uint64_t)(last - first);
}

HOT_INLINE enum kind id_kind(uint64_t id)
{
	return (enum kind)(id >> 60);
}

HOT_INLINE uint32_t id_handle(uint64_t id)
{
	return (uint32_t)id;
}

HOT_INLINE uint32_t id_index(uint64_t id)
{
	return shm_index(id_handle(id));
}

HOT_INLINE uint8_t id_gate(uint64_t id)
{
	return shm_load(&statd_gates_v1[id & STATD_INDEX_MASK_]);
}

SHM_PIN(STATD_INDEX_MASK_ == SHM_INDEXES / 2 - 1 && STATD_EPOCH_BEFORE_GATES_ * 8 == SHM_LINE);
SHM_PIN(STATD_TYPE_INT == SHM_GAUGE_INT && STATD_TYPE_FLOAT == SHM_GAUGE_REAL && SHM_GATE_OFF == 1);
SHM_PIN(sizeof(struct statd_gauge_) == sizeof(struct shm_gauge));
SHM_PIN(offsetof(struct statd_moments_, max) + 8 == offsetof(struct shm_samples, max));
