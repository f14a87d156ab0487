/*
 * proto/trace/chunk.h: the frames of a trace, as the daemon queues them and sends them to statctl.
 *
 * A chunk is a run of one thread's records in order of time. It describes itself, so it can be
 * kept, filtered or dropped whatever becomes of the client and of other chunks. The daemon only
 * copies records; ordering and printing them, which cost more, are left to the reader.
 *
 * Frames are in the host's byte order, and aligned to 8.
 */
#pragma once

#include "proto/kind.h"
#include "proto/name.h"
#include "proto/trace/record.h"

#define FRAME_VERSION 1
#define FRAME_SIZE_MAX (1u << 20)

enum frame_type {
	FRAME_CHUNK = 1, /* `time` is that of its last record. */
	FRAME_START,	 /* Every client has been switched on. */
	FRAME_MARK,	 /* All records before `time` have been sent. */
	FRAME_END,
	FRAME_ERROR, /* Text and a NUL follow: why the trace is not what was asked for. */
};

struct frame {
	uint32_t size; /* With this head. */
	uint32_t type;
	uint64_t time;
};

/* There follow the records, the CHUNK_NAMES strings, and the definitions of the series. */
struct chunk {
	struct frame frame;
	uint64_t process; /* The segment's id. */
	uint64_t thread;  /* Its serial there; 0 for the process as a whole. */
	uint64_t writes;  /* How many its records stand for, lost ones included. */
	uint32_t uid;
	int32_t pid; /* 0 if the chunk is no one process's. */
	int32_t tid;
	int32_t id;
	uint32_t n_series;
	uint32_t records_size;
};

enum chunk_name {
	CHUNK_APP,
	CHUNK_SYSTEMD_UNIT,
	CHUNK_THREAD,
	CHUNK_TYPE,
	CHUNK_GROUP,
	CHUNK_NAMES
};

/*
 * A record is a struct shm_trace, whose handles have become indexes of the chunk's definitions.
 * These types are added to the clients'.
 */
enum record_type {
	RECORD_LOST = 0x100, /* Count, enum loss. It may have no series. */
	RECORD_GONE,	     /* The thread or process has ended. No series. */
};

#define RECORD_NO_SERIES UINT32_MAX
#define RECORD_HEAD_WORDS 2
#define RECORD_LOST_WORDS 4
#define RECORD_LOST_SIZE ((size_t)RECORD_LOST_WORDS * 8)

enum loss {
	LOSS_WRITER,  /* The thread's buffer was full. */
	LOSS_READER,  /* The reader's was. */
	LOSS_LATE,    /* Later records had been given out already. */
	LOSS_DAMAGED, /* The record made no sense. */
	LOSSES
};

/* A definition is a `struct definition`, then the strings name, fields, and key and value of each
 * label. One that no record uses may be cut down to a single 0. */
struct definition {
	uint8_t kind;
	uint8_t phase_kind;
	uint8_t n_labels;
	uint8_t selected; /* 0 for a state that is there only as the other side of a change. */
	char text[];
};

/* What an event's payload must look like. */
struct event_shape {
	uint32_t n_fields;
	uint32_t strings; /* Bit i is set if field i is a str. */
};

struct chunk_series {
	const struct definition *definition;
	size_t size; /* Of the definition. */
	const char *name;
	const struct shm_field *fields;
	struct event_shape shape;
	void *memo; /* For whoever prints it. chunk_close() passes it to free(). */
};

struct chunk_view {
	const struct chunk *chunk;
	const char *names[CHUNK_NAMES];
	struct chunk_series *series;
};

/* Checks and indexes a chunk, which it borrows. Returns 0, -EBADMSG or -ENOMEM. */
int chunk_open(const struct chunk *chunk, struct chunk_view *ret);
void chunk_close(struct chunk_view *view);

/* Returns how many labels there are. */
size_t definition_labels(const struct definition *definition,
			 struct shm_label labels[SHM_LABELS_MAX]);
/* Points *ret at the fields that a series' records have, using `room` for an event's. Returns how
 * many there are, or -1. */
int definition_fields(const struct definition *definition, struct shm_field room[SHM_FIELDS_MAX],
		      const struct shm_field **ret);
struct event_shape event_shape_of(const struct shm_field *fields, size_t n_fields);

/* Whether a client's record, all of whose words can be read, suits a series of this kind. */
bool record_is_sound(const struct shm_trace *record, enum shm_kind kind, struct event_shape shape);

static inline const struct shm_trace *chunk_records(const struct chunk *chunk)
{
	return (const struct shm_trace *)(chunk + 1);
}

static inline const struct shm_trace *chunk_records_end(const struct chunk *chunk)
{
	return (const struct shm_trace *)((const char *)(chunk + 1) + chunk->records_size);
}

static inline size_t record_size(const struct shm_trace *record)
{
	return (size_t)record->words * 8;
}

static inline const struct shm_trace *record_next(const struct shm_trace *record)
{
	return (const struct shm_trace *)((const char *)record + record_size(record));
}

/* Whether it is a phase that another thread began. That thread's serial and tid then follow the
 * start and the end, and the chunk is of the thread that ended it. */
static inline bool phase_is_handed_over(const struct shm_trace *record)
{
	return record->type == SHM_TRACE_PHASE && record->words == RECORD_HEAD_WORDS + 4;
}

/* How many of the clients' writes it stands for. */
static inline uint64_t record_writes(const struct shm_trace *record)
{
	return record->type == RECORD_LOST ? record->payload[0] : record->type != RECORD_GONE;
}

/* Writes a RECORD_LOST into RECORD_LOST_WORDS words. */
void record_set_lost(struct shm_trace *record, uint32_t series, uint64_t time, uint64_t count,
		     enum loss loss);
const char *loss_name(enum loss loss);
