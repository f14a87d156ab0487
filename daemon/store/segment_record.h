/* daemon/store/segment_record.h: what the next daemon has to know of each segment. */
#pragma once

#include "base/table.h"
#include "daemon/core/codec.h"
#include "shm/reader.h"

#include <sys/types.h>

struct client;

struct account {
	uint64_t id; /* The model's name for it: ours, since a client could copy another's. */
	uid_t uid;
	uint64_t segment; /* The id that the client gave it. */

	bool in_model;
	bool finished; /* Nothing more will be read from it. The file may still be there. */
	bool pid_confirmed;
	pid_t pid;
	uint32_t eager; /* So many of its first series are: see readings.h. */
	char *app;	/* NULL until it has been in the model. */
	char *unit;	/* The same. */
	uint64_t drops[SHM_DROPS];

	/* The last batch's head, unless it was partial: its bank may not have been given back. */
	struct batch last;
	/* Partial batches, oldest first, until there is a reader to remember them. */
	struct batch **partials;
	size_t n_partials;

	/* These are not saved. */
	struct shm_reader *reader; /* Borrowed. */
	struct client *client;
	bool awaits_unlink;
	struct table_link by_id, by_segment;
};

struct accounts {
	struct table by_id, by_segment;
	uint64_t last_id;
};

void accounts_init(struct accounts *accounts);
void accounts_clear(struct accounts *accounts);

/* With id 0, it picks one. NULL if there is no memory. */
struct account *account_new(struct accounts *accounts, uint64_t id, uid_t uid, uint64_t segment);
void account_free(struct accounts *accounts, struct account *account);
struct account *account_by_id(const struct accounts *accounts, uint64_t id);
struct account *account_by_segment(const struct accounts *accounts, uid_t uid, uint64_t segment);
/* The first if `account` is NULL. Once a walk has the next, it may free the one before. */
struct account *account_next(const struct accounts *accounts, const struct account *account);

int account_name(struct account *account, const char *app, const char *unit); /* Or -ENOMEM. */
void account_note_batch(struct account *account, const struct batch *batch);
/* Takes over the batch, even if it fails with -ENOMEM. */
int account_keep_partial(struct account *account, struct batch *batch);
/* Tells a new reader what has been committed. Returns 0 or a negative errno. */
int account_resume(struct account *account, struct shm_reader *reader);

void accounts_save(const struct accounts *accounts, struct encoder *out);
void accounts_load(struct accounts *accounts, struct decoder *in);
