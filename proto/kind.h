/* proto/kind.h: what a series can be, and why a client drops a write. The numbers are ABI. */
#pragma once

#include <stdint.h>

enum shm_kind {
	SHM_COUNTER = 1,
	SHM_LEVEL,
	SHM_GAUGE,
	SHM_SAMPLER,
	SHM_PHASE,
	SHM_RATIO,
	SHM_STATE,
	SHM_EVENT,
	SHM_TAG, /* A thread's type or group: only a name, which may be any text. */
	SHM_KINDS
};

/* Sets of kinds. The sets that a kind is in give it its fields (proto/field.h). */
#define KIND_BIT(kind) (1u << (kind))
#define KINDS_VALUED (KIND_BIT(SHM_LEVEL) | KIND_BIT(SHM_GAUGE))
#define KINDS_SAMPLED (KIND_BIT(SHM_SAMPLER) | KIND_BIT(SHM_PHASE))

/* As enum statd_phase_kind. */
enum shm_phase_kind {
	SHM_CONCURRENT,
	SHM_PAUSE,
	SHM_STALL
};

/* As enum statd_merge. */
enum shm_merge {
	SHM_MERGE_SUM,
	SHM_MERGE_MAX,
	SHM_MERGE_MIN
};

enum shm_drop {
	SHM_DROP_RANGE,	     /* A value of 2^63 or more, or a phase that ends before it starts. */
	SHM_DROP_SPACE,	     /* The segment could not grow. */
	SHM_DROP_THREADS,    /* No slot: too many threads, or handlers nested too deep. */
	SHM_DROP_SERIES,     /* A _new that failed, or got {overflow="true"}, at the limit. */
	SHM_DROP_MISMATCH,   /* Arguments that do not fit an event's fields. */
	SHM_DROP_DEAD_FILES, /* Dead segments that this client removed unread, at the cap. */
	SHM_DROP_REFUSED,    /* A _new with a bad name or label, or another kind's name. */
	SHM_DROP_SETTING,    /* A STATD_ variable, or a part of one, that made no sense. */
	SHM_DROPS
};

/* A handle is an index, which a released series passes on, and a generation, which tells them
 * apart. Index 0 is never used, so handle 0 is "none" (for a state, "other"). */
#define SHM_INDEX_BITS 18
#define SHM_INDEXES (1u << SHM_INDEX_BITS)

static inline uint32_t shm_index(uint32_t handle)
{
	return handle & (SHM_INDEXES - 1);
}

/* The words of the JSON, such as "counter". */
const char *shm_kind_name(enum shm_kind kind);
const char *shm_drop_name(enum shm_drop drop);
/* 0 if no kind has that name, which may be NULL. */
enum shm_kind shm_kind_find(const char *name);
