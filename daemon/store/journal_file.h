/*
 * daemon/store/journal_file.h: a mapped file of records, which only grows.
 *
 * A record is committed by one store, so a kill at any instruction leaves it whole or absent. Each
 * journal has a random token, which the snapshot that it follows has too.
 *
 * A record may have a trailer, which is committed with it, and lasts only until the next record is
 * begun. So it takes no room for good.
 */
#pragma once

#include "daemon/core/codec.h"
#include "daemon/core/file.h"

#define JOURNAL_MAGIC "statdjnl"

struct journal_file;

/* `previous` is the token of the journal that this one continues with no gap, or 0. Returns 0 or a
 * negative errno. */
int journal_file_create(int dir_fd, const char *name, uint64_t token, uint64_t previous,
			struct journal_file **ret);
void journal_file_close(struct journal_file *journal); /* Accepts NULL. */
int journal_file_fd(const struct journal_file *journal);
uint64_t journal_file_size(const struct journal_file *journal); /* Committed bytes. */

/* Tells whoever reads it that the daemon went on without it. */
void journal_file_abandon(struct journal_file *journal);

/* Makes room for the next record, of at most so many bytes with its trailer. Returns 0 or a
 * negative errno. */
int journal_file_reserve(struct journal_file *journal, size_t most, uint8_t **ret);
/* size is at least 1. trailer_size may be 0. */
void journal_file_commit(struct journal_file *journal, size_t size, const void *trailer,
			 size_t trailer_size);

/* Whether that many more bytes would still leave room for the clients, who share the tmpfs. */
bool journal_file_has_room(int fd, uint64_t size);

/* The same file, made in memory. */
void journal_file_add_head(struct buffer *file, uint64_t token, uint64_t previous);
void journal_file_add_record(struct buffer *file, uint64_t token, const void *record, size_t size);

/* Reading one back. */
struct journal_cursor {
	uint64_t token, previous;
	bool is_abandoned;
	const struct buffer *file;
	size_t offset;
};

/* Returns 0, -EBADMSG, or -EPROTONOSUPPORT for a later version. */
int journal_file_read(const struct buffer *file, struct journal_cursor *ret);
/* Returns 1 with a record; 0 at the end, with the last record's trailer, which may be empty; or
 * -EBADMSG where it is damaged. */
int journal_file_next(struct journal_cursor *cursor, struct decoder *ret);
