/*
 * shm/reader.h: the daemon's side of one segment. One thread only.
 *
 * It trusts no byte: it copies, checks the copy, then uses it. A call that finds the segment
 * damaged or cut short returns -EBADMSG, as does every later one, and shm_reader_error() says why.
 *
 * A harvest is, for every segment:
 *
 *     alive = shm_is_alive(fd);
 *     shm_reader_names(reader, ...);
 *     shm_reader_drain(reader, ...);
 *     shm_reader_stamp(reader, now);
 *
 * The middle two can be left out of an ordinary tick unless shm_reader_has_news(). Writers are
 * never stopped or waited for: a drain has every write that ended before it began.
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
	uint64_t n_folded;  /* If not 0, it has the totals of so many dead processes, and one's pid.
			     */
	uint64_t n_crashed; /* Of those, how many did not call exit(). */
	int32_t pid;	   /* In its own namespace. It also holds a flock(), seen in /proc/locks. */
	bool is_bridged;   /* Another process writes for that pid, and holds the flock(). */
	bool clock_unsure; /* Its time namespace could only be estimated, or it is from another
			      boot. */
	/* statd_init() may change this until the first write, so before any batch. */
	char app[SHM_APP_MAX + 1];
	const char *labels; /* $STATD_LABELS, checked and sorted: "key=value,key=value", or "". */
	uint64_t drops[SHM_DROPS]; /* Since it started. */
};

/* Strings are valid UTF-8, never NULL, and last until the callback returns. */
struct shm_series {
	uint32_t handle;
	enum shm_kind kind;
	enum shm_phase_kind phase_kind;
	enum shm_merge merge;
	bool per_thread; /* A level with no BATCH_LEVEL from now on. It never turns false. */
	bool is_base;	 /* statd_with() has been called on it. It never turns false. */
	bool released;	 /* Its last writes may still follow, and a _new may bring it back. */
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

/* A slot's trace records: back to back, starting with a SHM_TRACE_THREAD. Their sizes, handles and
 * kinds are checked and their times converted, but an event's payload is as the client wrote it. */
struct shm_traces {
	const void *records;
	size_t size;
	uint64_t lost; /* Lost records beyond those that a SHM_TRACE_LOST counts. */
};

/* The stores by which the reader marks a batch as taken: `size` flat bytes, aligned to 8. */
struct shm_receipt {
	const void *bytes;
	size_t size;
};

struct shm_sink {
	/* A series is new, or has changed in a field that is not a string. A new handle replaces
	 * any other with its index. A drain may call this too, between two batches. */
	void (*series)(void *context, const struct shm_series *series);
	/* The writes are marked as taken when this returns: commit batch and receipt first. */
	void (*batch)(void *context, const struct batch *batch, const struct shm_traces *traces,
		      const struct shm_receipt *receipt);
	void *context;
};

enum shm_access {
	SHM_HARVEST,	 /* fd is open for reading and writing. */
	SHM_INSPECT,	 /* Changes nothing. A drain gives what no daemon has taken. */
	SHM_INSPECT_ALL, /* The same, but also what one has, if the client has STATD_REPORT set. */
};

enum shm_drain {
	SHM_DRAIN_LIVE, /* For a tick: reads only what has been written lately. */
	/* For a fresh request: reads idle cells too, where a writer that had been stopped in
	 * mid-write for seconds may have added. Ticks do so by themselves, twice a minute. */
	SHM_DRAIN_THOROUGH,
	SHM_DRAIN_DEAD, /* No writer is left: takes everything. */
};

struct shm_drained {
	uint32_t held;	/* Threads in the middle of a pause's or trace's record. It comes later. */
	uint32_t stray; /* Items left out because their series had been released and replaced. */
};

/* Makes a segment that shrinks under us an error and not a crash. Takes SIGBUS; call it once. */
void shm_reader_catch_sigbus(void);

/* Whether the client that made this file still has it mapped. An error counts as alive. */
bool shm_is_alive(int fd);

/* Borrows fd. Returns 0, or a negative errno with the cause in why: -EBADMSG if it is no segment,
 * -EPROTONOSUPPORT if it is of another layout; then why has the remedy, and nothing was stored. */
int shm_reader_open(int fd, enum shm_access access, struct shm_reader **ret,
		    char why[SHM_WHY_SIZE]);
/* Inspects a segment that is in memory already. Borrows it, and never writes to it. */
int shm_reader_open_memory(const void *segment, size_t size, enum shm_access access,
			   struct shm_reader **ret, char why[SHM_WHY_SIZE]);
void shm_reader_close(struct shm_reader *reader); /* Accepts NULL. */
const char *shm_reader_error(const struct shm_reader *reader);

/* As of the open, or of the last shm_reader_names(). */
const struct shm_identity *shm_reader_identity(const struct shm_reader *reader);

/* Whether a tick at `now` has anything to read or do. It costs one load from the segment. */
bool shm_reader_has_news(struct shm_reader *reader, uint64_t now);
/* Announces what has changed; the first call, every series. Returns 0 or a negative errno. */
int shm_reader_names(struct shm_reader *reader, const struct shm_sink *sink);
/* Gives a batch for each slot that has gained anything. The first drain names every live thread,
 * gauge and level. Returns 0 or a negative errno. */
int shm_reader_drain(struct shm_reader *reader, enum shm_drain mode, uint64_t now,
		     const struct shm_sink *sink, struct shm_drained *ret);

/*
 * After a restart, before the first drain: says that the last daemon committed the batch of this
 * receipt, so that it is not given again. Only the very last that it committed matters, whichever
 * segment that was of; passing this segment's earlier ones does no harm. Returns 0 or -EBADMSG.
 */
int shm_reader_committed(struct shm_reader *reader, const struct shm_receipt *receipt);

/* Switches an announced series. An event is written only while it is both enabled and traced. A
 * level or gauge is always written, or it would be wrong when it is enabled again. */
void shm_reader_switch(struct shm_reader *reader, uint32_t handle, bool enabled, bool traced);
/* Makes the switches so far hold for every write that starts later. It is free if none has changed
 * anything. Each drain ends with it. Not from inside a sink. */
void shm_reader_apply_switches(struct shm_reader *reader);
/* Has `wants` say, with the sink's context, whether a BATCH_WORST is worth the search for its
 * parts. Until this is called, all are. */
void shm_reader_choose_parts(struct shm_reader *reader,
			     bool (*wants)(void *context, uint32_t series, uint64_t value));
/* Tells the client that the rules file has changed. */
void shm_reader_set_rules_serial(struct shm_reader *reader, uint64_t serial);
/* Says whether the kernel still takes its time from the CPU's counter. */
void shm_reader_set_clock_trusted(struct shm_reader *reader, bool trusted);

/* Publishes a counter's figures for statd_read(). They stand until they are replaced. */
void shm_reader_publish(struct shm_reader *reader, uint32_t handle,
			const struct shm_reading *reading);
/* Says that all that is published was true at `time`, and that a daemon is here. Call it each tick,
 * for every live segment. */
void shm_reader_stamp(struct shm_reader *reader, uint64_t time);
