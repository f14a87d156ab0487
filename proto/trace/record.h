/*
 * proto/trace/record.h: trace records, as clients write them. ABI.
 *
 * Each is a head and a payload of 8-byte words. The clock is read once the record has its place, so
 * a harvest holds every record stamped before it began, but for those of a slot that it found held.
 */
#pragma once

#include <stdint.h>

enum shm_trace_type {
	SHM_TRACE_THREAD = 1, /* A heading for those that follow: thread serial, tid. */
	SHM_TRACE_EVENT,      /* The fields in order; see below. */
	/* As it ends, or is recorded: start, end. If another thread began it, then that thread's
	 * serial and tid. */
	SHM_TRACE_PHASE,
	SHM_TRACE_STATE, /* `series` is entered: the state left, and when that began. */
	SHM_TRACE_INT,	 /* To a counter, level, sampler or integer gauge: int64_t. */
	SHM_TRACE_REAL,	 /* To a gauge: double. */
	SHM_TRACE_LOST,	 /* The reader's, last: how many of the series' found no room. */
};

struct shm_trace {
	uint32_t series;
	uint16_t type;	/* enum shm_trace_type */
	uint16_t words; /* Size in 8-byte words, with this head. */
	uint64_t time;
	uint64_t payload[];
};

/*
 * An event's int, uint and float fields take a word each. A str takes a word with its length in
 * the low 32 bits and these flags, then its bytes as they were given, padded to a whole word.
 */
#define SHM_STR_NULL (UINT64_C(1) << 32)
#define SHM_STR_CUT (UINT64_C(1) << 33)
#define SHM_STR_MAX 1024u

#define SHM_FIELDS_MAX 32u

enum shm_field_type {
	SHM_FIELD_INT = 1,
	SHM_FIELD_UINT,
	SHM_FIELD_FLOAT,
	SHM_FIELD_STR
};

struct shm_field {
	const char *name; /* Points into the declaration; not NUL-terminated. */
	uint32_t name_length;
	enum shm_field_type type;
};

/* Reads "name:type name:type". Returns how many fields there are, or -1 with a static *why. */
int shm_fields_parse(const char *declaration, struct shm_field fields[SHM_FIELDS_MAX],
		     const char **why);
const char *shm_field_type_name(enum shm_field_type type);
