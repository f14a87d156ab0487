/* daemon/store/store.c: reads and writes the checkpoint in the SQLite database. */
#include "daemon/store/store.h"

#include "daemon/store/fault.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

/* 1: the first. 2: its pieces have no checksums of their own. The same queries read both. A daemon
 * starts with a new snapshot, so it adds nothing to a store of version 1. */
#define VERSION 2
#define APPLICATION_ID 1937006948 /* "stad" */

#define LOCK_FILE "store.lock"
/* The token of the checkpoint after which a daemon stopped, until the next one starts. It is a file
 * of its own so that it can be removed from a full disk, and is no part of a copy of the store. */
#define STOPPED_FILE "stopped"
#define NEXT_FILE STORE_FILE ".next"
#define ROLLBACK_SUFFIX "-journal" /* SQLite's own, which belongs with the database. */
#define PIECE_SIZE (64u << 10)
#define BUSY_MS 2000

#define TABLES                                                                                  \
	"CREATE TABLE checkpoint (token INTEGER, snapshot_size INTEGER, journal_size INTEGER);" \
	"CREATE TABLE pieces (file TEXT, at INTEGER, data BLOB, PRIMARY KEY (file, at));"

/* What one call has open. */
struct store_call {
	struct store *store;
	int dir_fd;
	sqlite3 *db;
	uint64_t version;
	struct checkpoint has; /* What the database holds; no descriptors. */
};

__attribute__((format(printf, 3, 4))) static int fail(struct store_call *call, int error,
						      const char *format, ...)
{
	va_list args;

	va_start(args, format);
	errno = -error;
	(void)vsnprintf(call->store->why, sizeof(call->store->why), format, args);
	va_end(args);
	return error;
}

static int fail_sqlite(struct store_call *call)
{
	int code = sqlite3_errcode(call->db);
	/* Our statements are fixed, so a plain error means that the tables are not ours. */
	bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
		       code == SQLITE_CONSTRAINT;

	return fail(call, damaged ? -EBADMSG : -EIO, "%s", sqlite3_errmsg(call->db));
}

__attribute__((format(printf, 2, 3))) static int run(struct store_call *call, const char *format,
						     ...)
{
	va_list args;
	char *sql;
	int code;

	va_start(args, format);
	sql = sqlite3_vmprintf(format, args);
	va_end(args);
	if (!sql)
		return fail(call, -ENOMEM, "%m");
	code = sqlite3_exec(call->db, sql, NULL, NULL, NULL);
	sqlite3_free(sql);
	return code == SQLITE_OK ? 0 : fail_sqlite(call);
}

static int prepare(struct store_call *call, const char *sql, sqlite3_stmt **ret)
{
	return sqlite3_prepare_v2(call->db, sql, -1, ret, NULL) == SQLITE_OK ? 0
									     : fail_sqlite(call);
}

static int query_number(struct store_call *call, const char *sql, uint64_t *ret)
{
	sqlite3_stmt *query;
	int step, r = prepare(call, sql, &query);

	if (r < 0)
		return r;
	step = sqlite3_step(query);
	if (step == SQLITE_ROW)
		*ret = (uint64_t)sqlite3_column_int64(query, 0);
	else
		r = step == SQLITE_DONE ? fail(call, -EBADMSG, "it has no checkpoint")
					: fail_sqlite(call);
	(void)sqlite3_finalize(query);
	return r;
}

static void make_parents(const char *dir)
{
	char path[PATH_MAX];

	(void)snprintf(path, sizeof(path), "%s", dir);
	for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		(void)mkdir(path, 0755);
		*slash = '/';
	}
}

static int begin_call(struct store_call *call, struct store *store)
{
	int r, error;

	*call = (struct store_call){ .store = store };
	store->aside[0] = '\0';
	make_parents(store->dir);
	error = mkdir(store->dir, 0700) < 0 && errno != EEXIST ? errno : 0;
	call->dir_fd = open(store->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (call->dir_fd < 0)
		return fail(call, error ? -error : -errno, "%m");
	r = lock_take(&store->lock, call->dir_fd, LOCK_FILE, 0600);
	if (r == -EBUSY || r == -EUSERS)
		return fail(call, -EBUSY, "another statd keeps its state there");
	return r < 0 ? fail(call, r, "cannot lock " LOCK_FILE ": %m") : 0;
}

static void close_db(struct store_call *call)
{
	(void)sqlite3_close(call->db);
	call->db = NULL;
}

static int end_call(struct store_call *call, int r)
{
	close_db(call);
	file_close(&call->dir_fd);
	return r;
}

static int open_db(struct store_call *call, const char *name)
{
	const char *dir = call->store->dir;
	char path[PATH_MAX];

	/* "./" keeps a directory called "file:..." from being read as a URI. */
	if (snprintf(path, sizeof(path), "%s%s/%s", dir[0] == '/' ? "" : "./", dir, name) >=
	    (int)sizeof(path))
		return fail(call, -ENAMETOOLONG, "%m");
	if (sqlite3_open_v2(path, &call->db, SQLITE_OPEN_READWRITE, NULL) != SQLITE_OK)
		return fail_sqlite(call);
	(void)sqlite3_busy_timeout(call->db, BUSY_MS);
	(void)sqlite3_db_config(call->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	(void)sqlite3_db_config(call->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	return 0;
}

static int open_store(struct store_call *call)
{
	struct checkpoint *has = &call->has;
	uint64_t application = 0;
	struct stat st;
	int r;

	if (fstatat(call->dir_fd, STORE_FILE, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return fail(call, -errno, "%m");
	if (!S_ISREG(st.st_mode))
		return fail(call, -EBADMSG, "it is not a regular file");
	r = open_db(call, STORE_FILE);
	r = r < 0 ? r : query_number(call, "PRAGMA application_id", &application);
	r = r < 0 ? r : query_number(call, "PRAGMA user_version", &call->version);
	if (r < 0)
		return r;
	if (application != APPLICATION_ID || call->version == 0)
		return fail(call, -EBADMSG, "it is not a store of statd");
	if (call->version > VERSION)
		return fail(call, -EPROTONOSUPPORT, "it was written by a newer statd");
	r = query_number(call, "SELECT token FROM checkpoint", &has->token);
	r = r < 0 ? r
		  : query_number(call, "SELECT snapshot_size FROM checkpoint", &has->snapshot_size);
	return r < 0 ? r
		     : query_number(call, "SELECT journal_size FROM checkpoint",
				    &has->journal_size);
}

/* Returns -ENOENT once there is no store. */
static int set_aside(struct store_call *call)
{
	char name[FILE_ASIDE_SIZE], rollback[FILE_ASIDE_SIZE + sizeof(ROLLBACK_SUFFIX)];
	int r;

	close_db(call);
	r = file_set_aside(call->dir_fd, STORE_FILE, "damaged", name);
	if (r < 0)
		return fail(call, r, "it is damaged, and cannot be set aside: %m");
	(void)snprintf(rollback, sizeof(rollback), "%s" ROLLBACK_SUFFIX, name);
	(void)renameat(call->dir_fd, STORE_FILE ROLLBACK_SUFFIX, call->dir_fd, rollback);
	memcpy(call->store->aside, name, sizeof(name));
	return -ENOENT;
}

int store_set_aside(struct store *store)
{
	struct store_call call;
	int r = begin_call(&call, store);

	if (r == 0)
		r = set_aside(&call);
	return end_call(&call, store->aside[0] ? 0 : r);
}

static int read_pieces(struct store_call *call, const char *name, uint64_t size,
		       struct buffer *file)
{
	sqlite3_stmt *query;
	int step, r = prepare(call, "SELECT data FROM pieces WHERE file = ? ORDER BY at", &query);

	if (r < 0)
		return r;
	(void)sqlite3_bind_text(query, 1, name, -1, SQLITE_STATIC);
	while ((step = sqlite3_step(query)) == SQLITE_ROW) {
		const void *data = sqlite3_column_blob(query, 0);

		if (data)
			buffer_add(file, data, (size_t)sqlite3_column_bytes(query, 0));
	}
	if (step != SQLITE_DONE)
		r = fail_sqlite(call);
	else if (file->failed)
		r = fail(call, -ENOMEM, "%m");
	else if (file->size != size)
		r = fail(call, -EBADMSG, "its %s has the wrong size", name);
	(void)sqlite3_finalize(query);
	return r;
}

static bool is_absent(const struct store_call *call)
{
	if (call->dir_fd < 0)
		return access(call->store->dir, F_OK) < 0;
	return faccessat(call->dir_fd, STORE_FILE, F_OK, 0) < 0;
}

static bool is_marked_stopped(const struct store_call *call)
{
	uint64_t token = 0;
	struct stat st;
	int fd = file_open(call->dir_fd, STOPPED_FILE, O_RDONLY, 0, &st);
	int r = fd < 0 ? fd : file_read_at(fd, &token, sizeof(token), 0);

	file_close(&fd);
	return r == 0 && le64toh(token) == call->has.token;
}

/* If this fails, the next daemon only takes the stop for a power cut. */
static void mark_stopped(const struct store_call *call, uint64_t token)
{
	uint64_t stored = htole64(token);
	int fd = file_create(call->dir_fd, STOPPED_FILE);

	if (fd >= 0 && file_write_at(fd, &stored, sizeof(stored), 0) == 0)
		(void)fsync(fd);
	file_close(&fd);
}

int store_resume(struct store *store)
{
	struct store_call call;
	int r = begin_call(&call, store);

	if (r == 0 && (unlinkat(call.dir_fd, STOPPED_FILE, 0) < 0 || fsync(call.dir_fd) < 0) &&
	    errno != ENOENT)
		r = fail(&call, -errno, "%m");
	return end_call(&call, r);
}

int store_read(struct store *store, struct buffer *snapshot, struct buffer *journal)
{
	struct store_call call;
	int r = begin_call(&call, store);
	bool is_writable = r == 0;

	if (r == -EBUSY)
		return end_call(&call, r);
	if (r < 0 && is_absent(&call))
		return end_call(&call, -EROFS);
	/* A disk that has turned read-only gives no lock, but can still be read. */
	if (call.dir_fd >= 0)
		r = open_store(&call);
	/* Version 1 has no mark, and one that cannot be removed may be left from an earlier run. */
	store->is_final = r == 0 && is_writable && (call.version == 1 || is_marked_stopped(&call));
	r = r < 0 ? r : read_pieces(&call, "snapshot", call.has.snapshot_size, snapshot);
	r = r < 0 ? r : read_pieces(&call, "journal", call.has.journal_size, journal);
	if (r < 0) {
		buffer_done(snapshot);
		buffer_done(journal);
	}
	return end_call(&call, r == -EBADMSG ? set_aside(&call) : r);
}

static int write_pieces(struct store_call *call, const char *name, int fd, uint64_t from,
			uint64_t to)
{
	uint8_t piece[PIECE_SIZE];
	sqlite3_stmt *insert;
	int r = prepare(call, "INSERT INTO pieces VALUES (?, ?, ?)", &insert);

	for (uint64_t at = from; r == 0 && at < to; at += PIECE_SIZE) {
		size_t size = (size_t)MIN(to - at, PIECE_SIZE);

		if (file_read_at(fd, piece, size, at) < 0) {
			r = fail(call, -EIO, "cannot read the %s", name);
			break;
		}
		(void)sqlite3_bind_text(insert, 1, name, -1, SQLITE_STATIC);
		(void)sqlite3_bind_int64(insert, 2, (int64_t)at);
		(void)sqlite3_bind_blob(insert, 3, piece, (int)size, SQLITE_STATIC);
		if (sqlite3_step(insert) != SQLITE_DONE)
			r = fail_sqlite(call);
		(void)sqlite3_reset(insert);
	}
	(void)sqlite3_finalize(insert);
	return r;
}

/* Adds the journal from byte `from` on, and ends the transaction. */
static int commit(struct store_call *call, const struct checkpoint *checkpoint, uint64_t from)
{
	int r = write_pieces(call, "journal", checkpoint->journal_fd, from,
			     checkpoint->journal_size);

	fault_point("store-writing");
	return r < 0 ? r
		     : run(call,
			   "DELETE FROM checkpoint; INSERT INTO checkpoint VALUES (%lld, %lld, "
			   "%lld); COMMIT",
			   (long long)checkpoint->token, (long long)checkpoint->snapshot_size,
			   (long long)checkpoint->journal_size);
}

static int extend_store(struct store_call *call, const struct checkpoint *checkpoint)
{
	int r = run(call, "BEGIN");

	return r < 0 ? r : commit(call, checkpoint, call->has.journal_size);
}

static int add_tables(struct store_call *call, const char *name,
		      const struct checkpoint *checkpoint)
{
	int r = open_db(call, name);

	r = r < 0 ? r
		  : run(call,
			"PRAGMA journal_mode = OFF; BEGIN;" TABLES
			"PRAGMA application_id = %d; PRAGMA user_version = %d",
			APPLICATION_ID, VERSION);
	r = r < 0 ? r
		  : write_pieces(call, "snapshot", checkpoint->snapshot_fd, 0,
				 checkpoint->snapshot_size);
	r = r < 0 ? r : commit(call, checkpoint, 0);
	close_db(call);
	return r;
}

int store_add_to(struct store *store, const char *name, const struct checkpoint *checkpoint)
{
	return add_tables(&(struct store_call){ .store = store }, name, checkpoint);
}

/* A new snapshot goes to a new file. That gets its name only once it is whole, so it needs no
 * rollback. */
static int replace_store(struct store_call *call, const struct checkpoint *checkpoint)
{
	int r, fd = file_create(call->dir_fd, NEXT_FILE);

	if (fd < 0)
		return fail(call, fd, "%m");
	(void)close(fd);
	close_db(call);
	r = add_tables(call, NEXT_FILE, checkpoint);
	/* One left over from a store that was removed would be rolled back into the new one. */
	(void)unlinkat(call->dir_fd, STORE_FILE ROLLBACK_SUFFIX, 0);
	if (r == 0 && renameat(call->dir_fd, NEXT_FILE, call->dir_fd, STORE_FILE) < 0)
		r = fail(call, -errno, "%m");
	if (r < 0)
		(void)unlinkat(call->dir_fd, NEXT_FILE, 0);
	else
		(void)fsync(call->dir_fd);
	return r;
}

int store_write(struct store *store, const struct checkpoint *checkpoint)
{
	struct store_call call;
	int r = begin_call(&call, store);

	if (r < 0)
		return end_call(&call, r);
	if (checkpoint->is_final)
		mark_stopped(&call, checkpoint->token);
	r = open_store(&call);
	if (r == 0)
		r = call.has.token == checkpoint->token &&
				    call.has.journal_size <= checkpoint->journal_size
			    ? extend_store(&call, checkpoint)
			    : -ENOENT;
	if (r == -EBADMSG)
		r = set_aside(&call);
	if (r == -ENOENT)
		r = replace_store(&call, checkpoint);
	fault_point("store-written");
	return end_call(&call, r);
}
