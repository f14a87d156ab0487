/*
 * daemon/history/database.h: the history's file, as its thread sees it.
 *
 * A bundle is the steps of one user, at one resolution, from one stretch of time: a block for each
 * series that has any. Each minute is written as a bundle of seconds. Bundles that are new are in
 * time compacted into one, and their sums become a new bundle of the next resolution. So all that
 * is known at a resolution is in its own bundles, and in the new ones of those that are finer.
 *
 * Errors are sticky: after one, statements do nothing and give no rows, until database_commit() or
 * database_take_error() reports it.
 */
#pragma once

#include "daemon/history/block.h"

#include <sqlite3.h>
#include <sys/types.h>

enum resolution {
	SECONDS,
	MINUTES,
	HOURS,
	RESOLUTIONS
};

static inline int64_t resolution_seconds(enum resolution resolution)
{
	return resolution == SECONDS ? 1 : resolution == MINUTES ? 60 : 3600;
}

static inline int64_t round_down(int64_t time, int64_t unit)
{
	return time - (time % unit + unit) % unit;
}

static inline int64_t round_up(int64_t time, int64_t unit)
{
	return round_down(time + unit - 1, unit);
}

/* A bundle's state. */
#define BUNDLE_NEW "0"
#define BUNDLE_COMPACT "1"
#define BUNDLE_UNFINISHED "2" /* Being made: nobody reads it. */

static inline int64_t block_id(int64_t bundle, int64_t series)
{
	return (int64_t)((uint64_t)bundle << 32 | (uint32_t)series);
}

struct history_limits {
	uint64_t age_ns[RESOLUTIONS];
	uint64_t size;
};

#define DATABASE_STATEMENTS 64
#define DATABASE_WHY_SIZE 160

/* All zero is closed. */
struct database {
	sqlite3 *db;
	struct block_coder *coder;
	int error; /* -EBADMSG if the file is damaged, -ENOSPC, -ENOMEM or -EIO. */
	char why[DATABASE_WHY_SIZE];
	uint64_t damaged_blocks; /* Those that were given up. */
	struct {
		const char *sql;
		sqlite3_stmt *statement;
	} prepared[DATABASE_STATEMENTS];
};

/* Opens the file, or makes it; with `path` NULL it is in memory. Returns 0, an error as above, or
 * -EPROTONOSUPPORT for a later version. */
int database_open(struct database *database, const char *path);
void database_close(struct database *database);
bool database_holds_history(const char *path);
/* Copies all that can be read of another file's history into one that is empty. Returns as
 * database_open(). */
int database_salvage(struct database *database, const char *path);

/*
 * Starts a statement. `sql` is a literal, by whose address it is kept prepared. `types` has a
 * letter for each argument: i for an int64_t, t for a string, b for a pointer and a size_t.
 */
sqlite3_stmt *database_query(struct database *database, const char *sql, const char *types, ...);
/* Steps to the next row. Whoever stops before the last calls sqlite3_reset(). */
bool database_next(struct database *database, sqlite3_stmt *query);
/* The first column of the first row, or `otherwise` if that is missing or NULL. */
int64_t database_number(struct database *database, sqlite3_stmt *query, int64_t otherwise);
/* A column that holds a time, brought within what a clock can show. */
int64_t database_second(sqlite3_stmt *query, int column);

#define DATABASE_RUN(database, ...) \
	((void)database_number(database, database_query(database, __VA_ARGS__), 0))
#define DATABASE_NUMBER(database, otherwise, ...) \
	database_number(database, database_query(database, __VA_ARGS__), otherwise)

void database_begin(struct database *database);
/* After an error, rolls back instead. Returns as database_take_error(). */
int database_commit(struct database *database);
void database_fail(struct database *database, int error, const char *why);
int database_take_error(struct database *database); /* Returns it, or 0, and clears it. */

/* A bundle that is being written. */
struct bundle {
	int64_t id;
	int64_t from, to; /* Its steps begin within these seconds. */
	int64_t bytes;
};

struct bundle bundle_open(struct database *database, uid_t uid, enum resolution resolution);
/* Does nothing for an empty list. */
void bundle_add(struct database *database, struct bundle *bundle, int64_t series,
		enum step_shape shape, const struct buffer *list, bool compress);
/* Lets it be read; one with no blocks is deleted. `written` is the history's clock as its newest
 * step was written. */
void bundle_finish(struct database *database, const struct bundle *bundle, bool is_compact,
		   int64_t written);
void bundle_delete(struct database *database, int64_t id);
/* Visits the steps of one block, if there is one. Returns false if it is damaged. */
bool bundle_read(struct database *database, int64_t bundle, int64_t series, enum step_shape shape,
		 step_visitor *visit, void *context);

/* The second from which a user's steps at a resolution are all still there. */
int64_t database_kept_from(struct database *database, uid_t uid, enum resolution resolution);
