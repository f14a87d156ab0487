/*
 * daemon/store/journal.h: a mapped file of records, which only grows.
 *
 * A record is committed by one store, so a kill at any instruction leaves it whole or absent. Each
 * journal has a random token, which the snapshot that it follows has too.
 */
#pragma once

#include "daemon/core/codec.h"
#include "daemon/core/file.h"

struct journal;

/* `previous` is the token of the journal that this one continues with no gap, or 0. Returns 0 or a
 * negative errno. */
int journal_create(int dir_fd, const char *name, uint64_t token, uint64_t previous,
		   struct journal **ret);
void journal_close(struct journal *journal); /* Accepts NULL. */
int journal_fd(const struct journal *journal);
uint64_t journal_size(const struct journal *journal); /* Committed bytes. */

/* Makes room for the next record. Returns 0 or a negative errno. */
int journal_reserve(struct journal *journal, size_t most, uint8_t **ret);
/* size is at least 1, and no byte past it may have been written. */
void journal_commit(struct journal *journal, size_t size);

/* Whether that many more bytes would still leave room for the clients, who share the place. */
bool journal_has_room(int fd, uint64_t size);

/* Reading one back. */
struct journal_cursor {
	uint64_t token, previous;
	const struct contents *file;
	size_t offset;
};

/* Returns 0, -EBADMSG, or -EPROTONOSUPPORT for a later version. */
int journal_read(const struct contents *file, struct journal_cursor *ret);
/* Returns 1 with a record, 0 at the end, or -EBADMSG where it is damaged. */
int journal_next(struct journal_cursor *cursor, struct decoder *ret);
