/* daemon/store/journal_file.c: appends records to a journal, and reads them back. */
#include "daemon/store/journal_file.h"

#include "daemon/store/fault.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <xxhash.h>

/*
 * The file is this head, then records. Each starts at a multiple of 8 with a word that has its size
 * in the low half and its checksum in the high one. A word with size 0 ends the journal: its high
 * half is the size of the trailer that follows. Numbers are little-endian.
 */
struct journal_head {
	char magic[8];
	uint64_t version;
	uint64_t token;
	uint64_t previous;
	uint64_t is_abandoned;
};

#define VERSION 2 /* 1: see migrate.c. 2: XXH3, and is_abandoned. */
#define WORD sizeof(uint64_t)

/* Only a window is mapped, so that the file does not count as the daemon's memory. */
#define WINDOW_LEAST (16u << 10)
#define WINDOW_USUAL (512u << 10)
#define ROOM_FOR_CLIENTS (16u << 20)

struct journal_file {
	int fd;
	uint64_t token;
	uint64_t size;
	uint8_t *window;
	uint64_t window_start;
	size_t window_size;
};

bool journal_file_has_room(int fd, uint64_t size)
{
	struct statvfs fs;
	uint64_t total, left;

	if (fstatvfs(fd, &fs) < 0 || fs.f_blocks == 0)
		return true;
	total = (uint64_t)fs.f_blocks * fs.f_frsize;
	left = (uint64_t)fs.f_bavail * fs.f_frsize;
	return left >= size + MIN(total / 8, ROOM_FOR_CLIENTS);
}

static struct journal_head head_of(uint64_t token, uint64_t previous)
{
	return (struct journal_head){ JOURNAL_MAGIC, htole64(VERSION), htole64(token),
				      htole64(previous), false };
}

int journal_file_create(int dir_fd, const char *name, uint64_t token, uint64_t previous,
			struct journal_file **ret)
{
	struct journal_head head = head_of(token, previous);
	struct journal_file *journal = calloc(1, sizeof(*journal));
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
		journal_file_close(journal);
		return r;
	}
	*ret = journal;
	return 0;
}

static void unmap(struct journal_file *journal)
{
	if (journal->window)
		(void)munmap(journal->window, journal->window_size);
	journal->window = NULL;
	journal->window_size = 0;
}

void journal_file_close(struct journal_file *journal)
{
	if (!journal)
		return;
	unmap(journal);
	file_close(&journal->fd);
	free(journal);
}

int journal_file_fd(const struct journal_file *journal)
{
	return journal->fd;
}

uint64_t journal_file_size(const struct journal_file *journal)
{
	return journal->size;
}

void journal_file_abandon(struct journal_file *journal)
{
	(void)file_write_at(journal->fd, &(uint8_t){ true }, 1,
			    offsetof(struct journal_head, is_abandoned));
}

/* The space is taken first, so that a full file system is an error here and no SIGBUS later. */
static int move_window(struct journal_file *journal, size_t need)
{
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t start = journal->size / page * page;
	uint64_t ahead = MIN(MAX(MAX(journal->size / 8, need), WINDOW_LEAST), WINDOW_USUAL);
	size_t size = (size_t)roundup(journal->size - start + need + ahead, page);
	void *window;
	int r;

	if (!journal_file_has_room(journal->fd, size))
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

static uint8_t *next_record(const struct journal_file *journal)
{
	return journal->window + (journal->size - journal->window_start);
}

/* Whenever the process stops, it has made all earlier stores and no later one. */
static void store_word(uint8_t *at, uint64_t word)
{
	atomic_store_explicit((_Atomic uint64_t *)(void *)at, word, memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
}

int journal_file_reserve(struct journal_file *journal, size_t most, uint8_t **ret)
{
	size_t need = most + 3 * WORD; /* Its head, its padding and the end. */
	int r = 0;

	if (most > INT32_MAX)
		return -EFBIG;
	if (journal->size + need > journal->window_start + journal->window_size)
		r = move_window(journal, need);
	if (r < 0)
		return r;
	store_word(next_record(journal), 0); /* The trailer is about to be overwritten. */
	*ret = next_record(journal) + WORD;
	return 0;
}

static uint64_t record_head(uint64_t token, uint64_t offset, const void *data, size_t size)
{
	return htole64(XXH3_64bits_withSeed(data, size, token + offset) << 32 | size);
}

void journal_file_commit(struct journal_file *journal, size_t size, const void *trailer,
			 size_t trailer_size)
{
	uint8_t *record = next_record(journal), *end = record + WORD + roundup(size, WORD);

	store_word(end, htole64((uint64_t)trailer_size << 32));
	if (trailer_size > 0)
		memcpy(end + WORD, trailer, trailer_size);
	fault_point("record-written");
	store_word(record, record_head(journal->token, journal->size, record + WORD, size));
	fault_point("record-committed");
	journal->size += (size_t)(end - record);
}

void journal_file_add_head(struct buffer *file, uint64_t token, uint64_t previous)
{
	struct journal_head head = head_of(token, previous);

	buffer_add(file, &head, sizeof(head));
}

void journal_file_add_record(struct buffer *file, uint64_t token, const void *record, size_t size)
{
	uint64_t word = record_head(token, file->size, record, size), padding = 0;

	buffer_add(file, &word, WORD);
	buffer_add(file, record, size);
	buffer_add(file, &padding, roundup(size, WORD) - size);
}

int journal_file_read(const struct buffer *file, struct journal_cursor *ret)
{
	struct journal_head head;
	int r = file_copy_head(file, JOURNAL_MAGIC, VERSION, &head, sizeof(head));

	if (r < 0)
		return r;
	*ret = (struct journal_cursor){ le64toh(head.token), le64toh(head.previous),
					head.is_abandoned != 0, file, sizeof(head) };
	return 0;
}

int journal_file_next(struct journal_cursor *cursor, struct decoder *ret)
{
	const char *data;
	uint64_t word;
	size_t size, left;

	*ret = decoder_of(NULL, 0);
	if (cursor->offset + WORD > cursor->file->size)
		return 0;
	data = cursor->file->data + cursor->offset + WORD;
	left = cursor->file->size - cursor->offset - WORD;
	memcpy(&word, data - WORD, WORD);
	size = (uint32_t)le64toh(word);
	if (size == 0) {
		size = (size_t)(le64toh(word) >> 32);
		*ret = decoder_of(data, MIN(size, left));
		return size <= left ? 0 : -EBADMSG;
	}
	if (size > left || word != record_head(cursor->token, cursor->offset, data, size))
		return -EBADMSG;
	*ret = decoder_of(data, size);
	cursor->offset += WORD + roundup(size, WORD);
	return 1;
}
