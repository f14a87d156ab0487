/* shm/segment.c: maps a segment, and checks each offset before it is used. */
#include "shm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define MAPPING_STEP (512u << 10)
/* Reading a hole would fill it at our cost, so a drain that reads more than this must find the
 * segment mostly backed. */
#define SPARSE_MAX (16u << 20)
#define LEAST_VISIT 256u

/* A signal handler has no other way to it. A process has one thread that reads segments. */
static struct shm_reader *guarded;

bool bytes_grow(struct bytes *bytes, size_t size)
{
	size_t room =
		2 * bytes->room > bytes->size + size ? 2 * bytes->room : bytes->size + size + 64;
	char *data = shm_resize(bytes->data, room);

	if (data) {
		bytes->data = data;
		bytes->room = room;
	}
	return data;
}

int segment_damaged(struct shm_reader *reader, const char *format, ...)
{
	va_list arguments;

	if (reader->error)
		return reader->error;
	va_start(arguments, format);
	(void)vsnprintf(reader->why, sizeof(reader->why), format, arguments);
	va_end(arguments);
	reader->error = -EBADMSG;
	return reader->error;
}

static const struct mapping *mapping_of(const struct shm_reader *reader, const void *pointer)
{
	for (const struct mapping *mapping = reader->mappings;
	     mapping < reader->mappings + MAPPINGS && mapping->base; mapping++)
		if ((uintptr_t)pointer - (uintptr_t)mapping->base < mapping->size)
			return mapping;
	return NULL;
}

uint32_t segment_offset(const struct shm_reader *reader, const void *pointer)
{
	return (uint32_t)((const char *)pointer - mapping_of(reader, pointer)->base);
}

/* Puts zeros in the segment's place, so that the access can go on and the call can return. */
static void on_sigbus(int number, siginfo_t *info, void *context)
{
	static const char why[] = "the file was cut short";
	struct shm_reader *reader = guarded;
	const struct mapping *mapping = reader ? mapping_of(reader, info->si_addr) : NULL;

	(void)context;
	if (!mapping ||
	    mmap(mapping->base, mapping->size, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) == MAP_FAILED) {
		(void)signal(number, SIG_DFL);
		(void)raise(number);
		return;
	}
	for (size_t i = 0; i < sizeof(why); i++)
		reader->why[i] = why[i];
	reader->error = -EBADMSG;
}

void shm_reader_catch_sigbus(void)
{
	struct sigaction action = { .sa_sigaction = on_sigbus, .sa_flags = SA_SIGINFO };

	(void)sigaction(SIGBUS, &action, NULL);
}

struct shm_reader *segment_enter(struct shm_reader *reader)
{
	struct shm_reader *outer = guarded;

	guarded = reader;
	shm_in_order();
	return outer;
}

int segment_leave(struct shm_reader *reader, struct shm_reader *outer, int r)
{
	shm_in_order();
	guarded = outer;
	for (size_t i = 1; outer != reader && i < MAPPINGS && reader->mappings[i].base; i++) {
		(void)munmap(reader->mappings[i].base, reader->mappings[i].size);
		reader->mappings[i].base = NULL;
	}
	return reader->error ? reader->error : r;
}

int segment_map(struct shm_reader *reader, size_t size)
{
	int protection = segment_is_writable(reader) ? PROT_READ | PROT_WRITE : PROT_READ;
	void *base;

	if (size <= reader->mappings[0].size)
		return 0;
	size += size / 2 + MAPPING_STEP - 1;
	size -= size % MAPPING_STEP;
	base = mmap(NULL, size, protection, MAP_SHARED, reader->fd, 0);
	if (base == MAP_FAILED)
		return -errno;
	/* A child that the daemon forks has no business with it. */
	(void)madvise(base, size, MADV_DONTFORK);
	/* Each is half as large again as the last, so there is room for all that there can be. */
	for (size_t i = MAPPINGS - 1; i > 0; i--)
		reader->mappings[i] = reader->mappings[i - 1];
	reader->mappings[0] = (struct mapping){ base, size };
	return 0;
}

/* Follows the heap as it grows. */
static void refresh(struct shm_reader *reader)
{
	uint32_t used = shm_acquire(&segment_header(reader)->used);
	struct stat status = { .st_size = (off_t)reader->mappings[0].size };

	if (used <= reader->used || reader->error)
		return;
	if (used > SHM_SIZE_MAX || (reader->fd >= 0 && fstat(reader->fd, &status) < 0) ||
	    (off_t)used > status.st_size)
		(void)segment_damaged(reader,
				      "the file is shorter than the %u bytes that it claims", used);
	else if (reader->fd >= 0 && segment_map(reader, used) < 0)
		(void)segment_damaged(reader, "its %u bytes cannot be mapped", used);
	else
		reader->used = used;
}

void *segment_at(struct shm_reader *reader, uint32_t offset, size_t size, const char *what)
{
	if ((uint64_t)offset + size > reader->used)
		refresh(reader);
	if (offset < SHM_PAGE || offset % 8 || (uint64_t)offset + size > reader->used)
		(void)segment_damaged(reader, "%s lies outside the heap", what);
	return reader->error ? NULL : segment_known(reader, offset);
}

void *segment_visit(struct shm_reader *reader, uint32_t offset, size_t size, const char *what)
{
	reader->visited += size > LEAST_VISIT ? size : LEAST_VISIT;
	if (reader->visited > SPARSE_MAX && reader->visited > reader->visit_limit) {
		struct stat status = { .st_blocks = (blkcnt_t)(reader->used / 512) };

		/* A second look at the file allows for a client that is growing. */
		if (reader->n_limits++ < 2 && (reader->fd < 0 || fstat(reader->fd, &status) == 0))
			reader->visit_limit = 2 * 512 * (uint64_t)status.st_blocks + 2 * SPARSE_MAX;
		if (reader->visited > reader->visit_limit)
			(void)segment_damaged(reader, "it leads in a circle, or mostly to holes");
	}
	return segment_at(reader, offset, size, what);
}

void segment_give_back(struct shm_reader *reader, uint32_t offset, uint32_t size)
{
	if (offset >= SHM_PAGE)
		(void)fallocate(reader->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset,
				size);
}

uint64_t segment_time(const struct shm_reader *reader, uint64_t time)
{
	int64_t ours;

	if (time > INT64_MAX || __builtin_add_overflow((int64_t)time, reader->shift, &ours))
		return INT64_MAX;
	return ours > 0 ? (uint64_t)ours : 1;
}
