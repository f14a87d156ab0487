#include "daemon/store/store.h"

#include "daemon/store/fault.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define VERSION 1		  /* 1: the first. */
#define APPLICATION_ID 1937006948 /* "stad" */

#define LOCK_FILE "store.lock"
#define NEXT_FILE STORE_FILE ".next"
#define ROLLBACK_SUFFIX "-journal" /* SQLite's own, which belongs with the database. */
#define PIECE_SIZE (64u << 10)
#define BUSY_MS 2000

/* A new snapshot goes to a new file, which needs no rollback: it is renamed once it is whole. */
#define SCHEMA                                                                                  \
	"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"                                  \
	"PRAGMA application_id = %d; PRAGMA user_version = %d;"                                 \
	"BEGIN;"                                                                                \
	"CREATE TABLE checkpoint (token INTEGER, snapshot_size INTEGER, journal_size INTEGER);" \
	"CREATE TABLE pieces (file TEXT, at INTEGER, checksum INTEGER, data BLOB,"              \
	" PRIMARY KEY (file, at));"

/* One call's handles. */
struct session {
	struct store *store;
	int dir_fd;
	sqlite3 *db;
	uint64_t file_size;
	struct checkpoint has; /* What the database holds; no descriptors. */
};

__attribute__((format(printf, 3, 4))) static int fail(struct session *s, int error,
						      const char *format, ...)
{
	va_list args;

	va_start(args, format);
	errno = -error;
	(void)vsnprintf(s->store->why, sizeof(s->store->why), format, args);
	va_end(args);
	return error;
}

static int fail_sqlite(struct session *s)
{
	int code = s->db ? sqlite3_errcode(s->db) : SQLITE_NOMEM;
	/* Our statements are fixed, so a plain error means that the tables are not ours. */
	bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
		       code == SQLITE_CONSTRAINT;

	return fail(s, damaged ? -EBADMSG : -EIO, "%s", sqlite3_errmsg(s->db));
}

static int run(struct session *s, const char *sql)
{
	return sqlite3_exec(s->db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : fail_sqlite(s);
}

static int prepare(struct session *s, const char *sql, sqlite3_stmt **ret)
{
	return sqlite3_prepare_v2(s->db, sql, -1, ret, NULL) == SQLITE_OK ? 0 : fail_sqlite(s);
}

static void make_dirs(const char *dir)
{
	char path[PATH_MAX];

	(void)snprintf(path, sizeof(path), "%s", dir);
	for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		(void)mkdir(path, 0755);
		*slash = '/';
	}
}

static int enter(struct session *s, struct store *store)
{
	int r, error;

	*s = (struct session){ .store = store };
	store->aside[0] = '\0';
	make_dirs(store->dir);
	error = mkdir(store->dir, 0700) < 0 && errno != EEXIST ? errno : 0;
	s->dir_fd = open(store->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (s->dir_fd < 0)
		return fail(s, error ? -error : -errno, "%m");
	r = lock_take(&store->lock, s->dir_fd, LOCK_FILE, 0600);
	if (r == -EBUSY || r == -EUSERS)
		return fail(s, -EBUSY, "another statd keeps its state there");
	return r < 0 ? fail(s, r, "cannot lock " LOCK_FILE ": %m") : 0;
}

static void close_db(struct session *s)
{
	(void)sqlite3_close(s->db);
	s->db = NULL;
}

static int unmap_if_sqlite(struct dl_phdr_info *object, size_t size, void *context)
{
	uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);

	(void)size;
	(void)context;
	if (!strstr(object->dlpi_name, "/libsqlite3.so"))
		return 0;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *part = &object->dlpi_phdr[i];
		uintptr_t start = roundup(object->dlpi_addr + part->p_vaddr, page);
		uintptr_t end = (object->dlpi_addr + part->p_vaddr + part->p_filesz) / page * page;

		if (part->p_type == PT_LOAD && !(part->p_flags & PF_W) && end > start)
			// NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives an integer.
			(void)madvise((void *)start, end - start, MADV_DONTNEED);
	}
	return 1;
}

/* SQLite's code is a fifth of an empty daemon, and is needed once a minute. Its pages go back to
 * being mere cache of the library's file, from where the next call maps them again. */
static int leave(struct session *s, int r)
{
	close_db(s);
	file_close(&s->dir_fd);
	(void)dl_iterate_phdr(unmap_if_sqlite, NULL);
	return r;
}

static int open_db(struct session *s, const char *name)
{
	char path[PATH_MAX];

	/* "./" keeps a directory called "file:..." from being read as a URI. */
	if (snprintf(path, sizeof(path), "%s%s/%s", s->store->dir[0] == '/' ? "" : "./",
		     s->store->dir, name) >= (int)sizeof(path))
		return fail(s, -ENAMETOOLONG, "%m");
	if (sqlite3_open_v2(path, &s->db, SQLITE_OPEN_READWRITE, NULL) != SQLITE_OK)
		return fail_sqlite(s);
	(void)sqlite3_busy_timeout(s->db, BUSY_MS);
	(void)sqlite3_db_config(s->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
#ifdef SQLITE_DBCONFIG_ENABLE_VIEW
	(void)sqlite3_db_config(s->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
#endif
	return run(s, "PRAGMA cache_size = 16");
}

/* SQLite may write to what it opens, so the version is read from the file's header by hand. */
static int check_header(struct session *s)
{
	struct {
		char magic[60];
		uint32_t user_version, vacuum, application_id;
	} header;
	struct stat st;
	int r, fd = file_open(s->dir_fd, STORE_FILE, O_RDONLY, 0, &st);

	if (fd == -EBADFD)
		return fail(s, -EBADMSG, "it is not a regular file");
	if (fd < 0)
		return fail(s, fd, "%m");
	s->file_size = (uint64_t)st.st_size;
	r = file_read_at(fd, &header, sizeof(header), 0);
	(void)close(fd);
	if (r < 0 && r != -EBADMSG)
		return fail(s, r, "%m");
	if (r < 0 || memcmp(header.magic, "SQLite format 3", 16) != 0 ||
	    be32toh(header.application_id) != APPLICATION_ID || header.user_version == 0)
		return fail(s, -EBADMSG, "it is not a store of statd");
	if (be32toh(header.user_version) > VERSION)
		return fail(s, -EPROTONOSUPPORT, "it has version %u, and this statd reads up to %d",
			    be32toh(header.user_version), VERSION);
	return 0;
}

static int open_store(struct session *s)
{
	sqlite3_stmt *query = NULL;
	int r = check_header(s), step;

	if (r == 0)
		r = open_db(s, STORE_FILE);
	if (r == 0)
		r = prepare(s, "SELECT token, snapshot_size, journal_size FROM checkpoint", &query);
	if (r < 0)
		return r;
	step = sqlite3_step(query);
	if (step == SQLITE_ROW) {
		s->has.token = (uint64_t)sqlite3_column_int64(query, 0);
		s->has.snapshot_size = (uint64_t)sqlite3_column_int64(query, 1);
		s->has.journal_size = (uint64_t)sqlite3_column_int64(query, 2);
	} else {
		r = step == SQLITE_DONE ? fail(s, -EBADMSG, "it has no checkpoint")
					: fail_sqlite(s);
	}
	(void)sqlite3_finalize(query);
	return r;
}

static int set_aside(struct session *s)
{
	char name[FILE_ASIDE_SIZE], rollback[FILE_ASIDE_SIZE + sizeof(ROLLBACK_SUFFIX)];
	int r;

	close_db(s);
	r = file_set_aside(s->dir_fd, STORE_FILE, name);
	if (r < 0)
		return fail(s, r, "it is damaged, and cannot be set aside: %m");
	(void)snprintf(rollback, sizeof(rollback), "%s" ROLLBACK_SUFFIX, name);
	(void)renameat(s->dir_fd, STORE_FILE ROLLBACK_SUFFIX, s->dir_fd, rollback);
	memcpy(s->store->aside, name, sizeof(name));
	return -ENOENT;
}

int store_set_aside(struct store *store)
{
	struct session s;
	int r = enter(&s, store);

	if (r == 0)
		r = set_aside(&s);
	return leave(&s, store->aside[0] ? 0 : r);
}

static bool take_piece(sqlite3_stmt *query, struct contents *file, uint64_t whole_size)
{
	const void *data = sqlite3_column_blob(query, 1);
	size_t size = (size_t)sqlite3_column_bytes(query, 1);

	if (size == 0 || size > whole_size - file->size ||
	    (uint64_t)sqlite3_column_int64(query, 0) != file_checksum(file->size, data, size))
		return false;
	memcpy(file->data + file->size, data, size);
	file->size += size;
	return true;
}

static int read_file(struct session *s, const char *name, uint64_t size, struct contents *file)
{
	sqlite3_stmt *query;
	int r, step;

	if (size > s->file_size)
		return fail(s, -EBADMSG, "it is cut short");
	file->data = size < SIZE_MAX ? malloc((size_t)size + 1) : NULL;
	if (!file->data)
		return fail(s, -ENOMEM, "%m");
	r = prepare(s, "SELECT checksum, data FROM pieces WHERE file = ? ORDER BY at", &query);
	if (r < 0)
		return r;
	(void)sqlite3_bind_text(query, 1, name, -1, SQLITE_STATIC);
	do
		step = sqlite3_step(query);
	while (step == SQLITE_ROW && take_piece(query, file, size));
	if (step != SQLITE_ROW && step != SQLITE_DONE)
		r = fail_sqlite(s);
	else if (step == SQLITE_ROW || file->size != size)
		r = fail(s, -EBADMSG, "its %s is wrong from byte %zu on", name, file->size);
	(void)sqlite3_finalize(query);
	return r;
}

static bool is_absent(const struct session *s)
{
	if (s->dir_fd < 0)
		return access(s->store->dir, F_OK) < 0;
	return faccessat(s->dir_fd, STORE_FILE, F_OK, 0) < 0;
}

int store_read(struct store *store, struct contents *ret_snapshot, struct contents *ret_journal)
{
	struct contents snapshot = { 0 }, journal = { 0 };
	struct session s;
	int r = enter(&s, store);

	if (r == -EBUSY)
		return leave(&s, r);
	if (r < 0 && is_absent(&s))
		return leave(&s, -EROFS);
	/* A disk that has turned read-only can still be read. */
	if (s.dir_fd >= 0)
		r = open_store(&s);
	if (r == 0)
		r = read_file(&s, "snapshot", s.has.snapshot_size, &snapshot);
	if (r == 0)
		r = read_file(&s, "journal", s.has.journal_size, &journal);
	if (r < 0) {
		contents_free(&snapshot);
		contents_free(&journal);
		return leave(&s, r == -EBADMSG ? set_aside(&s) : r);
	}
	*ret_snapshot = snapshot;
	*ret_journal = journal;
	return leave(&s, 0);
}

static int write_file(struct session *s, const char *name, int fd, uint64_t from, uint64_t to)
{
	uint8_t piece[PIECE_SIZE];
	sqlite3_stmt *insert;
	int r = prepare(s, "INSERT INTO pieces VALUES (?, ?, ?, ?)", &insert);

	for (uint64_t at = from; r == 0 && at < to; at += PIECE_SIZE) {
		size_t size = (size_t)MIN(to - at, PIECE_SIZE);

		r = file_read_at(fd, piece, size, at);
		if (r < 0) {
			r = fail(s, -EIO, "cannot read the %s", name);
			break;
		}
		(void)sqlite3_bind_text(insert, 1, name, -1, SQLITE_STATIC);
		(void)sqlite3_bind_int64(insert, 2, (int64_t)at);
		(void)sqlite3_bind_int64(insert, 3, (int64_t)file_checksum(at, piece, size));
		(void)sqlite3_bind_blob(insert, 4, piece, (int)size, SQLITE_STATIC);
		if (sqlite3_step(insert) != SQLITE_DONE)
			r = fail_sqlite(s);
		(void)sqlite3_reset(insert);
	}
	(void)sqlite3_finalize(insert);
	return r;
}

/* Adds the journal from byte `from` on, and ends the transaction. */
static int commit(struct session *s, const struct checkpoint *checkpoint, uint64_t from)
{
	int r = write_file(s, "journal", checkpoint->journal_fd, from, checkpoint->journal_size);
	char sql[160];

	fault_point("store-writing");
	(void)snprintf(sql, sizeof(sql),
		       "DELETE FROM checkpoint; INSERT INTO checkpoint VALUES (%lld, %lld, %lld);"
		       "COMMIT",
		       (long long)checkpoint->token, (long long)checkpoint->snapshot_size,
		       (long long)checkpoint->journal_size);
	return r < 0 ? r : run(s, sql);
}

static int extend(struct session *s, const struct checkpoint *checkpoint)
{
	int r = run(s, "BEGIN");

	return r < 0 ? r : commit(s, checkpoint, s->has.journal_size);
}

static int replace(struct session *s, const struct checkpoint *checkpoint)
{
	char schema[sizeof(SCHEMA) + 20];
	int fd, r;

	(void)snprintf(schema, sizeof(schema), SCHEMA, APPLICATION_ID, VERSION);
	close_db(s);
	fd = file_create(s->dir_fd, NEXT_FILE);
	if (fd < 0)
		return fail(s, fd, "%m");
	r = open_db(s, NEXT_FILE);
	if (r == 0)
		r = run(s, schema);
	if (r == 0)
		r = write_file(s, "snapshot", checkpoint->snapshot_fd, 0,
			       checkpoint->snapshot_size);
	if (r == 0)
		r = commit(s, checkpoint, 0);
	close_db(s);
	/* One left over from a store that was removed would be rolled back into the new one. */
	(void)unlinkat(s->dir_fd, STORE_FILE ROLLBACK_SUFFIX, 0);
	if (r == 0 && (fsync(fd) < 0 || renameat(s->dir_fd, NEXT_FILE, s->dir_fd, STORE_FILE) < 0))
		r = fail(s, -errno, "%m");
	(void)close(fd);
	if (r < 0)
		(void)unlinkat(s->dir_fd, NEXT_FILE, 0);
	else
		(void)fsync(s->dir_fd);
	return r;
}

int store_write(struct store *store, const struct checkpoint *checkpoint)
{
	struct session s;
	bool extends;
	int r = enter(&s, store);

	if (r < 0)
		return leave(&s, r);
	r = open_store(&s);
	extends = r == 0 && s.has.token == checkpoint->token &&
		  s.has.journal_size <= checkpoint->journal_size;
	if (extends)
		r = extend(&s, checkpoint);
	if (r == -EBADMSG)
		r = set_aside(&s);
	if (r == -ENOENT || (r == 0 && !extends))
		r = replace(&s, checkpoint);
	fault_point("store-written");
	return leave(&s, r);
}
