/* shm/reader.c: opens a segment, and stores what the daemon tells its client. */
#include "base/sys.h"
#include "shm/segment.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define ATTENDED_NS UINT64_C(2000000000)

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
	return segment_map(reader, SHM_PAGE);
}

static int start(struct shm_reader initial, struct shm_reader **ret, char why[SHM_WHY_SIZE])
{
	struct shm_reader *reader = shm_resize(NULL, sizeof(*reader)), *outer;
	int r = -ENOMEM;

	if (reader) {
		*reader = initial;
		outer = segment_enter(reader);
		if (reader->fd >= 0)
			r = map_file(reader);
		else
			r = reader->mappings[0].size < sizeof(struct shm_header)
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
	return start((struct shm_reader){ .fd = fd, .access = access }, ret, why);
}

int shm_reader_open_memory(const void *segment, size_t size, enum shm_access access,
			   struct shm_reader **ret, char why[SHM_WHY_SIZE])
{
	return start((struct shm_reader){ .fd = -1,
					  .access = access,
					  .mappings = { { (char *)segment, size } } },
		     ret, why);
}

/* Makes a call that stores into the segment, if it may be stored into. */
#define STORING(reader, call)                                        \
	do {                                                         \
		struct shm_reader *outer = segment_enter(reader);    \
		if (!(reader)->error && segment_is_writable(reader)) \
			(call);                                      \
		(void)segment_leave(reader, outer, 0);               \
	} while (0)

/* With its cells disarmed, the client's next writes find that nobody attends to it. */
static void leave(struct shm_reader *reader)
{
	shm_store(&segment_header(reader)->attended_until, 0);
	slots_disarm(reader);
}

void shm_reader_close(struct shm_reader *reader)
{
	if (!reader)
		return;
	if (reader->drains > 0)
		STORING(reader, leave(reader));
	if (reader->fd >= 0 && reader->mappings[0].base)
		(void)munmap(reader->mappings[0].base, reader->mappings[0].size);
	BYTES_FOREACH(struct known_leaf *, leaf, &reader->leaves)
		shm_free(*leaf);
	BYTES_FOREACH(struct known_slot, known, &reader->slots) {
		shm_free(known->chunks.data);
		shm_free(known->histograms.data);
	}
	shm_free(reader->label_text.data);
	shm_free(reader->series_text.data);
	shm_free(reader->joined_labels);
	shm_free(reader->leaves.data);
	shm_free(reader->slots.data);
	shm_free(reader->releases.data);
	shm_free(reader->departed.data);
	shm_free(reader);
}

const char *shm_reader_error(const struct shm_reader *reader)
{
	return reader->why;
}

const struct shm_identity *shm_reader_identity(const struct shm_reader *reader)
{
	return &reader->identity;
}

bool shm_reader_has_news(struct shm_reader *reader, uint64_t now)
{
	struct shm_reader *outer = segment_enter(reader);
	bool has_news = shm_load(&segment_header(reader)->news) || reader->has_recent ||
			reader->releases.size || !reader->announced || now >= reader->sweep_at;

	return segment_leave(reader, outer, 0) < 0 || has_news;
}

void shm_reader_switch(struct shm_reader *reader, uint32_t handle, bool enabled, bool traced)
{
	struct known *known = catalog_find(reader, handle);

	if (!known)
		return;
	known->gate =
		shm_gate(catalog_kind(reader, handle), enabled, traced, reader->flags & SHM_PROBES);
	known->has_gate = true;
	/* A released index may be another series' by now. If it comes back, catalog.c sets it. */
	if (!shm_life_is_over(known->life))
		STORING(reader, catalog_set_gate(reader, known));
}

void shm_reader_apply_switches(struct shm_reader *reader)
{
	if (reader->has_switched)
		STORING(reader, slots_disarm(reader));
}

void shm_reader_choose_parts(struct shm_reader *reader,
			     bool (*wants)(void *context, uint32_t series, uint64_t value))
{
	reader->wants_parts = wants;
}

void shm_reader_set_rules_serial(struct shm_reader *reader, uint64_t serial)
{
	STORING(reader, shm_release(&segment_header(reader)->rules_serial, serial));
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
	const struct known *known = catalog_find(reader, handle);

	if (catalog_kind(reader, handle) == SHM_COUNTER && !shm_life_is_over(known->life))
		STORING(reader, store_reading(&((struct shm_descriptor *)segment_known(
							reader, known->offset))
						       ->readings,
					      reading));
}

static void stamp(struct shm_header *header, uint64_t time)
{
	shm_store(&header->attended_until, time + ATTENDED_NS);
	shm_release(&header->stamp, time);
}

void shm_reader_stamp(struct shm_reader *reader, uint64_t time)
{
	STORING(reader, stamp(segment_header(reader), time - (uint64_t)reader->shift));
}
