#include "daemon/store/journal.h"

#include "daemon/store/fault.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

/*
 * The file is this head, then records. Each starts at a multiple of 8 with a word that has its size
 * below and its checksum above; a word of 0 ends the journal. Numbers are little-endian.
 */
struct head {
	char magic[8];
	uint64_t version;
	uint64_t token;
	uint64_t previous;
};

#define MAGIC "statdjnl"
#define VERSION 1 /* 1: the first. */
#define WORD sizeof(uint64_t)

/* Only a window is mapped, so that the file does not count as the daemon's memory. */
#define WINDOW_LEAST (16u << 10)
#define WINDOW_USUAL (512u << 10)
#define ROOM_FOR_CLIENTS (16u << 20)

struct journal {
	int fd;
	uint64_t token;
	uint64_t size;
	uint8_t *window;
	uint64_t window_start;
	size_t window_size;
};

bool journal_has_room(int fd, uint64_t size)
{
	struct statvfs fs;
	uint64_t total, left;

	if (fstatvfs(fd, &fs) < 0 || fs.f_blocks == 0)
		return true;
	total = (uint64_t)fs.f_blocks * fs.f_frsize;
	left = (uint64_t)fs.f_bavail * fs.f_frsize;
	return left >= size + MIN(total / 8, ROOM_FOR_CLIENTS);
}

int journal_create(int dir_fd, const char *name, uint64_t token, uint64_t previous,
		   struct journal **ret)
{
	struct head head = { MAGIC, htole64(VERSION), htole64(token), htole64(previous) };
	struct journal *journal = calloc(1, sizeof(*journal));
	int r;

	if (!journal)
		return -ENOMEM;
	journal->token = token;
	journal->size = sizeof(head);
	r = journal->fd = file_create(dir_fd, name);
	fault_point("journal-made");
	if (r >= 0)
		r = file_write_at(journal->fd, &head, sizeof(head), 0);
	if (r < 0) {
		journal_close(journal);
		return r;
	}
	*ret = journal;
	return 0;
}

static void unmap(struct journal *journal)
{
	if (journal->window)
		(void)munmap(journal->window, journal->window_size);
	journal->window = NULL;
	journal->window_size = 0;
}

void journal_close(struct journal *journal)
{
	if (!journal)
		return;
	unmap(journal);
	file_close(&journal->fd);
	free(journal);
}

int journal_fd(const struct journal *journal)
{
	return journal->fd;
}

uint64_t journal_size(const struct journal *journal)
{
	return journal->size;
}

/* The space is taken first, so that a full file system is an error here and no SIGBUS later. */
static int slide(struct journal *journal, size_t need)
{
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t start = journal->size / page * page;
	uint64_t ahead = MIN(MAX(journal->size / 8, WINDOW_LEAST), WINDOW_USUAL);
	size_t size = (size_t)roundup(journal->size - start + need + ahead, page);
	void *window;
	int r;

	if (!journal_has_room(journal->fd, size))
		return -ENOSPC;
	do
		r = posix_fallocate(journal->fd, (off_t)start, (off_t)size);
	while (r == EINTR);
	if (r != 0)
		return -r;
	window = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, journal->fd,
		      (off_t)start);
	if (window == MAP_FAILED)
		return -errno;
	unmap(journal);
	journal->window = window;
	journal->window_start = start;
	journal->window_size = size;
	return 0;
}

static uint8_t *next_record(const struct journal *journal)
{
	return journal->window + (journal->size - journal->window_start);
}

int journal_reserve(struct journal *journal, size_t most, uint8_t **ret)
{
	int r = 0;

	if (most > INT32_MAX)
		return -EFBIG;
	if (journal->size + WORD + most > journal->window_start + journal->window_size)
		r = slide(journal, WORD + most);
	if (r == 0)
		*ret = next_record(journal) + WORD;
	return r;
}

static uint64_t seal(uint64_t token, uint64_t offset, const uint8_t *data, size_t size)
{
	return htole64(file_checksum(token + offset, data, size) << 32 | size);
}

void journal_commit(struct journal *journal, size_t size)
{
	uint8_t *record = next_record(journal);
	uint64_t word = seal(journal->token, journal->size, record + WORD, size);

	fault_point("record-written");
	/* Release: whenever the process stops, a record that has this word is all there. */
	atomic_store_explicit((_Atomic uint64_t *)(void *)record, word, memory_order_release);
	fault_point("record-committed");
	journal->size += WORD + roundup(size, WORD);
}

int journal_read(const struct contents *file, struct journal_cursor *ret)
{
	struct head head;
	int r = contents_head(file, MAGIC, VERSION, &head, sizeof(head));

	if (r < 0)
		return r;
	*ret = (struct journal_cursor){ le64toh(head.token), le64toh(head.previous), file,
					sizeof(head) };
	return 0;
}

int journal_next(struct journal_cursor *cursor, struct decoder *ret)
{
	const uint8_t *record;
	uint64_t word;
	size_t size;

	if (cursor->offset + WORD > cursor->file->size)
		return 0;
	record = cursor->file->data + cursor->offset;
	memcpy(&word, record, WORD);
	if (word == 0)
		return 0;
	size = (uint32_t)le64toh(word);
	if (size > cursor->file->size - cursor->offset - WORD ||
	    word != seal(cursor->token, cursor->offset, record + WORD, size))
		return -EBADMSG;
	*ret = decoder_of(record + WORD, size);
	cursor->offset += WORD + roundup(size, WORD);
	return 1;
}
