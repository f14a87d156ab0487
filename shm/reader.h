/*
 * shm/reader.h: the daemon's side of one segment. One thread only.
 *
 * It trusts no byte: it copies, checks the copy, then uses it. A call that finds the segment
 * damaged or cut short returns -EBADMSG, as does every later one, and shm_reader_error() says why.
 *
 * A harvest is, for every segment:
 *
 *     alive = shm_is_alive(fd);
 *     flipped = shm_reader_flip(reader);       then, if any live one flipped, one barrier for all
 *     shm_reader_names(reader, ...);
 *     shm_reader_drain(reader, ...);
 *
 * The last two can be left out for a live segment that did not flip. The barrier is
 * membarrier(MEMBARRIER_CMD_GLOBAL), or see shm_reader_set_fence().
 */
#pragma once

#include "proto/kind.h"
#include "proto/name.h"
#include "proto/trace/record.h"
#include "shm/batch.h"

#define SHM_WHY_SIZE 160

struct shm_reader;

/* What the client says of itself. Times are as in a batch. */
struct shm_identity {
	uint64_t id;	 /* Random; tells this segment from any other, whatever its file's name. */
	uint64_t pid_ns; /* Inode of its PID namespace, or 0 if it had no /proc. */
	uint64_t start;	 /* When it made the segment. */
	uint64_t end;	 /* When it called exit(), or 0. */
	int32_t pid;	 /* In its own namespace. It also holds a flock(), seen in /proc/locks. */
	bool clock_unsure; /* Its time namespace could only be estimated, or it is from another
			      boot. */
	/* statd_init() may change this until the first write, so before any batch. */
	char app[SHM_APP_MAX + 1];
	uint64_t drops[SHM_DROPS]; /* Since it started. */
};

/* Strings are valid UTF-8, never NULL, and last until the callback returns. */
struct shm_series {
	uint32_t handle;
	enum shm_kind kind;
	enum shm_phase_kind phase_kind;
	enum shm_merge merge;
	bool released; /* Its last writes may still follow, and a _new may bring it back. */
	const char *name;
	const char *unit;
	const char *help;
	const char *numerator; /* A ratio's sides: names joined by '+'. */
	const char *denominator;
	const char *fields;  /* An event's; shm_fields_parse() accepts it. */
	uint64_t mismatches; /* An event's refused emits so far. */
	bool wants_reading;  /* The client has called statd_read() on it. */
	size_t n_labels;
	struct shm_label labels[SHM_LABELS_MAX]; /* Sorted by key; keys are distinct. */
};

/* What statd_read() returns. NaN is unknown. */
struct shm_reading {
	uint64_t sum; /* Saturates. */
	double rate, avg, avg_of_avg, sd, predicted;
};

/* A bank's trace records: back to back, starting with a SHM_TRACE_THREAD. Their sizes, handles and
 * kinds are checked and their times converted, but an event's payload is as the client wrote it. */
struct shm_traces {
	const void *records;
	size_t size;
	uint64_t lost; /* Lost records beyond those that a SHM_TRACE_LOST counts. */
};

struct shm_sink {
	/* A series is new, or has changed in a field that is not a string. A new handle replaces
	 * any other with its index. */
	void (*series)(void *context, const struct shm_series *series);
	/* The bank is given back to the client when this returns: commit the batch first. */
	void (*batch)(void *context, const struct batch *batch, const struct shm_traces *traces);
	void *context;
};

enum shm_access {
	SHM_HARVEST, /* fd is open for reading and writing. */
	SHM_INSPECT, /* Changes nothing. Drain it as SHM_DRAIN_DEAD. */
};

enum shm_drain {
	SHM_DRAIN_LIVE,	   /* Leave a slot that is held in mid-write. */
	SHM_DRAIN_OVERDUE, /* Also give what such a slot has so far, as BATCH_PARTIAL. */
	SHM_DRAIN_DEAD,	   /* No writer is left: repair and take everything. Needs no flip. */
};

struct shm_drained {
	uint32_t held;	  /* Slots in mid-write with older writes in them, partly given or not. */
	uint32_t behind;  /* Those of them not yet given in part. Drain again, with no new flip. */
	uint32_t carried; /* Slots whose older writes, after a stall or a restart, need one more
			     flip. */
	uint32_t stray;	  /* Items left out because their series had been released and replaced. */
};

/* Makes a segment that shrinks under us an error and not a crash. Takes SIGBUS; call it once. */
void shm_reader_catch_sigbus(void);

/* Whether the client that made this file still has it mapped. An error counts as alive. */
bool shm_is_alive(int fd);

/* Borrows fd. Returns 0, or a negative errno with the cause in why: -EBADMSG if it is no segment,
 * -EPROTONOSUPPORT if it is of a later layout. */
int shm_reader_open(int fd, enum shm_access access, struct shm_reader **ret,
		    char why[SHM_WHY_SIZE]);
/* Inspects a segment that is in memory already. Borrows it, and never writes to it. */
int shm_reader_open_memory(const void *segment, size_t size, struct shm_reader **ret,
			   char why[SHM_WHY_SIZE]);
void shm_reader_close(struct shm_reader *reader); /* Accepts NULL. */
const char *shm_reader_error(const struct shm_reader *reader);

/* As of the open, or of the last shm_reader_names(). */
const struct shm_identity *shm_reader_identity(const struct shm_reader *reader);

/* Starts a new epoch if anything has happened since the last drain. Returns 1 if so, else 0. */
int shm_reader_flip(struct shm_reader *reader);
/* Announces what has changed; the first call, every series. Returns 0 or a negative errno. */
int shm_reader_names(struct shm_reader *reader, const struct shm_sink *sink);
/* Takes the banks of earlier epochs. Returns 0 or a negative errno. */
int shm_reader_drain(struct shm_reader *reader, enum shm_drain mode, const struct shm_sink *sink,
		     struct shm_drained *ret);

/*
 * After a restart, before the first flip: says that the last daemon committed this batch, so that
 * it is not given again. Pass, oldest first, each batch that shm_reader_each_partial() gave for the
 * snapshot, each BATCH_PARTIAL since, and the segment's last batch; passing others does no harm.
 * Only the head of a batch that is not partial is read. Returns 0 or a negative errno.
 */
int shm_reader_committed(struct shm_reader *reader, const struct batch *batch);
/* The partial batches whose rest is still to come. */
void shm_reader_each_partial(const struct shm_reader *reader,
			     void (*visit)(void *context, const struct batch *batch),
			     void *context);

/* Switches an announced series. It holds for every write that starts later. An event is written
 * only while it is both enabled and traced. */
void shm_reader_switch(struct shm_reader *reader, uint32_t handle, bool enabled, bool traced);
/* Tells the client that the rules file has changed. */
void shm_reader_set_rules_serial(struct shm_reader *reader, uint64_t serial);
/* With no membarrier: has writers fence from the next epoch on. Until each has seen that, which is
 * to say for the first flip, wait some ms in place of the barrier. */
void shm_reader_set_fence(struct shm_reader *reader, bool fence);
/* Says whether the kernel still takes its time from the CPU's counter. */
void shm_reader_set_clock_trusted(struct shm_reader *reader, bool trusted);

/* Publishes a counter's figures for statd_read(). They stand until they are replaced. */
void shm_reader_publish(struct shm_reader *reader, uint32_t handle,
			const struct shm_reading *reading);
/* Says that all that is published was true at `time`. Call it each tick. */
void shm_reader_stamp(struct shm_reader *reader, uint64_t time);
