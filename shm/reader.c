/* shm/reader.c: opens a segment, flips it, and stores what the daemon tells its client. */
#include "base/sys.h"
#include "shm/segment.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

static_assert(sizeof(struct shm_reading) == 8 * SHM_READING_WORDS, "it is copied by the word");

bool shm_is_alive(int fd)
{
	return sys_is_locked(fd);
}

static int map_file(struct shm_reader *reader)
{
	struct stat status;

	if (fstat(reader->fd, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return segment_damaged(reader, "it is not a regular file");
	if (status.st_size < (off_t)sizeof(struct shm_header))
		return segment_damaged(reader, status.st_size ? "it is too short to be a segment"
							      : "it is empty");
	return segment_map(reader, SHM_HEAP);
}

static int start(struct shm_reader initial, struct shm_reader **ret, char why[SHM_WHY_SIZE])
{
	struct shm_reader *reader = malloc(sizeof(*reader)), *outer;
	int r = -ENOMEM;

	if (reader) {
		*reader = initial;
		reader->pending = true;
		outer = segment_enter(reader);
		if (reader->fd >= 0)
			r = map_file(reader);
		else
			r = reader->mapped < sizeof(struct shm_header)
				    ? segment_damaged(reader, "it is too short to be a segment")
				    : 0;
		r = segment_leave(reader, outer, r < 0 ? r : identity_read_fixed(reader));
	}
	if (r < 0) {
		(void)snprintf(why, SHM_WHY_SIZE, "%s",
			       reader && reader->error ? reader->why : strerror(-r));
		shm_reader_close(reader);
		return r;
	}
	*ret = reader;
	return 0;
}

int shm_reader_open(int fd, enum shm_access access, struct shm_reader **ret, char why[SHM_WHY_SIZE])
{
	return start((struct shm_reader){ .fd = fd, .inspecting = access == SHM_INSPECT }, ret,
		     why);
}

int shm_reader_open_memory(const void *segment, size_t size, struct shm_reader **ret,
			   char why[SHM_WHY_SIZE])
{
	return start(
		(struct shm_reader){
			.fd = -1, .inspecting = true, .base = (char *)segment, .mapped = size },
		ret, why);
}

void shm_reader_close(struct shm_reader *reader)
{
	if (!reader)
		return;
	if (reader->fd >= 0 && reader->base)
		(void)munmap(reader->base, reader->mapped);
	while (reader->partials)
		partial_forget(reader, reader->partials->batch->slot,
			       reader->partials->batch->epoch);
	free(reader->label_text);
	free(reader->known.data);
	free(reader->counters.data);
	free(reader->slots.data);
	free(reader->releases.data);
	free(reader);
}

const char *shm_reader_error(const struct shm_reader *reader)
{
	return reader->why;
}

const struct shm_identity *shm_reader_identity(const struct shm_reader *reader)
{
	return &reader->identity;
}

/* Makes every writer's next write to each series call the library. Release: a gate that was
 * switched comes before it. Pairs with the acquire in the client's hold(). */
static void store_epoch(struct shm_reader *reader)
{
	shm_release(&segment_header(reader)->epoch, reader->epoch | ++reader->salt);
}

static int flip(struct shm_reader *reader)
{
	struct shm_header *header = segment_header(reader);

	if (shm_load(&header->epoch) != (reader->epoch | reader->salt) ||
	    memcmp(header->magic, SHM_MAGIC, sizeof(header->magic)) != 0)
		return segment_damaged(reader, "its header has been overwritten");
	if (!shm_load(&header->news) && !reader->pending)
		return 0;
	/* First: a writer that sees the new epoch sets it again. Pairs with process_news(). */
	(void)__atomic_exchange_n(&header->news, 0, __ATOMIC_ACQ_REL);
	reader->epoch = (reader->epoch + SHM_EPOCH_ONE) & SHM_EPOCH_MASK;
	if (!reader->epoch)
		reader->epoch = SHM_EPOCH_ONE;
	store_epoch(reader);
	/* The epoch is out before any slot is looked at. Pairs with the fence in the client's
	 * hold(). */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	reader->flips++;
	reader->pending = true;
	return 1;
}

int shm_reader_flip(struct shm_reader *reader)
{
	struct shm_reader *outer = segment_enter(reader);

	return segment_leave(reader, outer, reader->error || reader->inspecting ? 0 : flip(reader));
}

/* Makes a call that stores into the segment, if it may be stored into. */
#define STORING(reader, call)                                     \
	do {                                                      \
		struct shm_reader *outer = segment_enter(reader); \
		if (!(reader)->error && !(reader)->inspecting)    \
			(call);                                   \
		(void)segment_leave(reader, outer, 0);            \
	} while (0)

void reader_set_gate(struct shm_reader *reader, const struct known *known)
{
	if (shm_gate_switch(segment_known(reader, SHM_GATES + shm_index(known->handle)),
			    known->gate))
		store_epoch(reader);
}

void shm_reader_switch(struct shm_reader *reader, uint32_t handle, bool enabled, bool traced)
{
	struct known *known = segment_series(reader, handle);

	if (!known)
		return;
	known->gate = shm_gate(known->kind, enabled, traced, reader->probes);
	known->has_gate = true;
	/* A released index may be another series' by now. If it comes back, catalog.c sets it. */
	if (!shm_life_is_over(known->life))
		STORING(reader, reader_set_gate(reader, known));
}

void shm_reader_set_rules_serial(struct shm_reader *reader, uint64_t serial)
{
	STORING(reader, shm_release(&segment_header(reader)->rules_serial, serial));
}

void shm_reader_set_fence(struct shm_reader *reader, bool fence)
{
	STORING(reader, shm_release(&segment_header(reader)->fence, fence));
}

void shm_reader_set_clock_trusted(struct shm_reader *reader, bool trusted)
{
	STORING(reader, shm_store(&segment_header(reader)->clock,
				  trusted ? SHM_CLOCK_TRUSTED : SHM_CLOCK_DISTRUSTED));
}

/* Pairs with the client's copy_reading(). */
static void store_reading(struct shm_readings *readings, const struct shm_reading *reading)
{
	uint64_t count = shm_load(&readings->count) + 1, words[SHM_READING_WORDS];

	memcpy(words, reading, sizeof(words));
	for (size_t i = 0; i < SHM_READING_WORDS; i++)
		shm_release(&readings->copies[count & 1][i], words[i]);
	shm_release(&readings->count, count);
}

void shm_reader_publish(struct shm_reader *reader, uint32_t handle,
			const struct shm_reading *reading)
{
	const struct known *known = segment_series(reader, handle);

	if (known && known->kind == SHM_COUNTER && !shm_life_is_over(known->life))
		STORING(reader, store_reading(&((struct shm_descriptor *)segment_known(
							reader, known->offset))
						       ->readings,
					      reading));
}

void shm_reader_stamp(struct shm_reader *reader, uint64_t time)
{
	STORING(reader,
		shm_release(&segment_header(reader)->stamp, time - (uint64_t)reader->shift));
}
