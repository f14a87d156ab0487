/* shm/segment.h: the inside of a struct shm_reader, for the files that implement it. */
#pragma once

#include "shm/layout.h"
#include "shm/reader.h"

/* A growing array. Starts zeroed. */
struct bytes {
	char *data;
	size_t size;
	size_t room;
};

/* Adds `size` bytes, not initialised, and returns them; NULL if out of memory. */
void *bytes_add(struct bytes *bytes, size_t size);

/* A descriptor as it was last announced. */
struct known {
	uint64_t life;
	uint64_t mismatches;
	uint32_t offset; /* 0 if the index has no descriptor. */
	uint32_t handle; /* 0 if it has none that is announced. */
	uint8_t kind;
	uint8_t phase_kind;
	uint8_t merge;
	uint8_t wants_reading;
	uint8_t gate; /* What the daemon wants, if has_gate. */
	bool has_gate;
};

struct release {
	uint64_t life;
	uint64_t flips; /* When it was seen. */
	uint32_t index;
};

/* What has been given of a bank that is still held. */
struct partial {
	struct partial *next;
	size_t traces; /* Records. */
	struct batch batch[];
};

struct shm_reader {
	char *base;
	size_t mapped;
	size_t used; /* Checked: this much is mapped, and was in the file. */
	int fd;	     /* -1 for a segment in memory. */
	bool inspecting;
	bool pending; /* The next flip is needed even if the client has no news. */
	bool probes;
	bool announced;
	int error;
	char why[SHM_WHY_SIZE];

	uint64_t epoch;
	uint32_t salt;
	uint64_t flips;
	int64_t shift; /* From the client's clock to ours. */
	struct shm_identity identity;
	uint32_t app;
	char *label_text;
	size_t n_labels;
	struct shm_label labels[SHM_LABELS_MAX - SHM_OWN_LABELS_MAX];

	uint32_t newest_descriptor;
	uint32_t newest_slot;
	struct bytes known; /* struct known, by index. */
	struct bytes
		counters;   /* The same, but only uint32_t handles of counters: a tenth to read. */
	struct bytes slots; /* uint32_t offsets. */
	struct bytes releases; /* struct release, oldest first. */
	struct partial *partials;
};

static inline struct shm_header *segment_header(const struct shm_reader *reader)
{
	return (struct shm_header *)reader->base;
}

/*
 * The bytes at an offset that the client gave, or NULL, with the reader failed, if they are not in
 * the heap. This may move the mapping: keep no pointer into the segment across it.
 */
void *segment_at(struct shm_reader *reader, uint32_t offset, size_t size, const char *what);
/* The same for an offset that has passed it. */
static inline void *segment_known(const struct shm_reader *reader, uint32_t offset)
{
	return reader->base + offset;
}

/* Fails the reader for good, unless it has failed already. Returns its error. */
__attribute__((format(printf, 2, 3))) int segment_damaged(struct shm_reader *reader,
							  const char *format, ...);

/* Between these, a SIGBUS in the segment fails the reader. The second returns its error, or r. */
struct shm_reader *segment_enter(struct shm_reader *reader);
int segment_leave(struct shm_reader *reader, struct shm_reader *outer, int r);

/* Maps at least `size` bytes. Returns 0 or a negative errno. */
int segment_map(struct shm_reader *reader, size_t size);

/* A client's time on our clock: never 0, and under 2^63. */
uint64_t segment_time(const struct shm_reader *reader, uint64_t time);

/* NULL unless that handle is announced. */
static inline struct known *segment_series(const struct shm_reader *reader, uint32_t handle)
{
	struct known *known = (struct known *)reader->known.data;
	uint32_t index = shm_index(handle);

	return index && index < reader->known.size / sizeof(*known) && known[index].handle == handle
		       ? &known[index]
		       : NULL;
}

/* reader.c: sets the gate of a series as known->gate says. */
void reader_set_gate(struct shm_reader *reader, const struct known *known);

/* identity.c */
int identity_read_fixed(struct shm_reader *reader);
int identity_read_changing(struct shm_reader *reader);

/* catalog.c: lets clients use again the indexes whose last writes have been taken. */
void catalog_acknowledge(struct shm_reader *reader);
/* catalog.c: splits packed text into `count` strings, escaping what is not UTF-8. They point into
 * *ret, which the caller frees. Returns 0, -EBADMSG or -ENOMEM. */
int catalog_strings(struct shm_reader *reader, uint32_t offset, uint32_t size, const char **strings,
		    size_t count, char **ret);

/* decode.c: a bank as the sink gets it. */
struct decoded {
	struct bytes batch;
	struct bytes traces;
	struct bytes cells; /* The private copy. */
	size_t n_traces;
	uint64_t traces_lost;
	uint32_t stray;
	uint64_t read; /* Bytes in this drain, which cannot be more than the segment has. */
};

enum decode_mode {
	DECODE_WHOLE,
	DECODE_PARTIAL
};

/* Leaves out the first `skip_traces` trace records. Returns 0, -EAGAIN if the writer moved while a
 * part was read, or another negative errno. */
int decode_bank(struct shm_reader *reader, uint32_t slot, size_t bank, enum decode_mode mode,
		size_t skip_traces, struct decoded *out);
void decoded_free(struct decoded *decoded);

/* samples.c: each makes one item of a cell's copy. Returns 0, -EBADMSG or -ENOMEM. */
int samples_decode_values(struct decoded *out, struct shm_values *cell);
int samples_decode_run(struct decoded *out, struct shm_run *cell);

/* For decode.c, logs.c and samples.c. */
void *decoded_item(struct decoded *out, enum batch_type type, uint32_t series, size_t size);
int decoded_copy(struct shm_reader *reader, struct decoded *out, uint32_t offset, struct bytes *to,
		 uint32_t *next);
int logs_decode(struct shm_reader *reader, const struct shm_bank *bank, size_t skip_traces,
		struct decoded *out);

/* partial.c */
struct partial *partial_find(const struct shm_reader *reader, uint32_t slot, uint32_t epoch);
int partial_keep(struct shm_reader *reader, const struct batch *batch, size_t traces);
void partial_forget(struct shm_reader *reader, uint32_t slot, uint32_t epoch);
/* Takes out of a bank's batch what its partial has given. Returns 0 or -EBADMSG. */
int partial_subtract(struct shm_reader *reader, const struct partial *partial, struct batch *batch);
