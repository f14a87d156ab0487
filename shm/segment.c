#include "shm/segment.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define MAPPING_STEP (512u << 10)
/* Reading a hole would fill it at our cost, so a segment larger than this must be mostly backed. */
#define SPARSE_MAX (64u << 20)

/* A signal handler has no other way to it. */
static __thread struct shm_reader *guarded __attribute__((tls_model("initial-exec")));

void *bytes_add(struct bytes *bytes, size_t size)
{
	if (size > bytes->room - bytes->size || !bytes->data) {
		size_t room = 2 * bytes->room > bytes->size + size ? 2 * bytes->room
								   : bytes->size + size + 64;
		char *data = realloc(bytes->data, room);

		if (!data)
			return NULL;
		bytes->data = data;
		bytes->room = room;
	}
	bytes->size += size;
	return bytes->data + bytes->size - size;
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

/* Puts zeros in the segment's place, so that the access can go on and the call can return. */
static void on_sigbus(int number, siginfo_t *info, void *context)
{
	static const char why[] = "the file was cut short";
	struct shm_reader *reader = guarded;

	(void)context;
	if (!reader || (size_t)((char *)info->si_addr - reader->base) >= reader->mapped ||
	    mmap(reader->base, reader->mapped, PROT_READ | PROT_WRITE,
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
	return reader->error ? reader->error : r;
}

int segment_map(struct shm_reader *reader, size_t size)
{
	int protection = reader->inspecting ? PROT_READ : PROT_READ | PROT_WRITE;
	void *base;

	if (size <= reader->mapped)
		return 0;
	size += size / 2 + MAPPING_STEP - 1;
	size -= size % MAPPING_STEP;
	base = reader->base ? mremap(reader->base, reader->mapped, size, MREMAP_MAYMOVE)
			    : mmap(NULL, size, protection, MAP_SHARED, reader->fd, 0);
	if (base == MAP_FAILED)
		return -errno;
	/* A child that the daemon forks has no business with it. */
	(void)madvise(base, size, MADV_DONTFORK);
	reader->base = base;
	reader->mapped = size;
	return 0;
}

/* Follows the heap as it grows. */
static void refresh(struct shm_reader *reader)
{
	uint32_t used = shm_acquire(&segment_header(reader)->used);
	struct stat status = { .st_size = (off_t)reader->mapped };

	if (used <= reader->used || reader->error)
		return;
	if (used > SHM_SIZE_MAX || (reader->fd >= 0 && fstat(reader->fd, &status) < 0) ||
	    (off_t)used > status.st_size)
		(void)segment_damaged(reader,
				      "the file is shorter than the %u bytes that it claims", used);
	else if (reader->fd >= 0 && used > SPARSE_MAX && (off_t)used / 512 > 4 * status.st_blocks)
		(void)segment_damaged(reader, "most of the %u bytes that it claims are holes",
				      used);
	else if (reader->fd >= 0 && segment_map(reader, used) < 0)
		(void)segment_damaged(reader, "its %u bytes cannot be mapped", used);
	else
		reader->used = used;
}

void *segment_at(struct shm_reader *reader, uint32_t offset, size_t size, const char *what)
{
	if ((uint64_t)offset + size > reader->used)
		refresh(reader);
	if (offset < SHM_HEAP || offset % 8 || (uint64_t)offset + size > reader->used)
		(void)segment_damaged(reader, "%s lies outside the heap", what);
	return reader->error ? NULL : reader->base + offset;
}

uint64_t segment_time(const struct shm_reader *reader, uint64_t time)
{
	int64_t ours;

	if (time > INT64_MAX || __builtin_add_overflow((int64_t)time, reader->shift, &ours))
		return INT64_MAX;
	return ours > 0 ? (uint64_t)ours : 1;
}
