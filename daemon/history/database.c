/* daemon/history/database.c: the tables, and the calls to SQLite. */
#include "daemon/history/database.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#define VERSION 1
#define ROW_OVERHEAD 16 /* Of a block, in SQLite's pages. */
#define SALVAGE_SERIES 64

/* Large pages waste little on blocks of a kilobyte. The log is synced, since the daemon forgets a
 * minute once it is written. */
#define SETTINGS                                                      \
	"PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL;" \
	"PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;" \
	"PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 32;"  \
	"PRAGMA journal_size_limit = 0; PRAGMA secure_delete = OFF;"  \
	"PRAGMA temp_store = MEMORY; PRAGMA cell_size_check = ON;"

/* Times are seconds since 1970, but for `clock` and `written`: those are ns that the
 * history has aged. A block's id is its bundle's, times 2^32, plus its series'. */
#define TABLES                                                                                  \
	"CREATE TABLE history (version INTEGER, clock INTEGER);"                                \
	"CREATE TABLE series (id INTEGER PRIMARY KEY AUTOINCREMENT, uid INTEGER, app TEXT,"     \
	" name TEXT, key BLOB UNIQUE, help TEXT, merge INTEGER, since INTEGER, until INTEGER);" \
	"CREATE TABLE bundles (id INTEGER PRIMARY KEY AUTOINCREMENT, uid INTEGER,"              \
	" resolution INTEGER, state INTEGER, since INTEGER, until INTEGER, written INTEGER,"    \
	" bytes INTEGER);"                                                                      \
	"CREATE TABLE blocks (id INTEGER PRIMARY KEY, steps BLOB);"                             \
	"CREATE TABLE gaps (series INTEGER, since INTEGER, until INTEGER,"                      \
	" PRIMARY KEY (series, since, until)) WITHOUT ROWID;"                                   \
	"CREATE TABLE kept (uid INTEGER, resolution INTEGER, since INTEGER,"                    \
	" PRIMARY KEY (uid, resolution)) WITHOUT ROWID;"                                        \
	"CREATE TABLE minutes (id INTEGER UNIQUE);"

void database_fail(struct database *database, int error, const char *why)
{
	if (database->error)
		return;
	database->error = error;
	(void)snprintf(database->why, sizeof(database->why), "%s", why);
}

static bool check(struct database *database, int code)
{
	if (code == SQLITE_OK)
		return true;
	/* Our statements are fixed, so a plain error means that the tables are not ours. */
	database_fail(database,
		      code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
				      code == SQLITE_CONSTRAINT
			      ? -EBADMSG
		      : code == SQLITE_FULL  ? -ENOSPC
		      : code == SQLITE_NOMEM ? -ENOMEM
					     : -EIO,
		      sqlite3_errstr(code));
	return false;
}

int database_take_error(struct database *database)
{
	int error = database->error;

	database->error = 0;
	return error;
}

static void execute(struct database *database, const char *sql)
{
	if (!database->error)
		(void)check(database, sqlite3_exec(database->db, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct database *database, const char *sql)
{
	for (size_t i = 0; i < DATABASE_STATEMENTS; i++) {
		sqlite3_stmt **statement = &database->prepared[i].statement;

		if (!database->prepared[i].sql &&
		    !check(database, sqlite3_prepare_v2(database->db, sql, -1, statement, NULL)))
			return NULL;
		if (!database->prepared[i].sql || database->prepared[i].sql == sql) {
			database->prepared[i].sql = sql;
			return *statement;
		}
	}
	database_fail(database, -ENOMEM, "too many statements");
	return NULL;
}

sqlite3_stmt *database_query(struct database *database, const char *sql, const char *types, ...)
{
	sqlite3_stmt *query = database->error ? NULL : prepare(database, sql);
	va_list args;

	if (!query)
		return NULL;
	(void)sqlite3_reset(query);
	va_start(args, types);
	for (int i = 1; *types; i++, types++)
		if (*types == 'i') {
			(void)sqlite3_bind_int64(query, i, va_arg(args, int64_t));
		} else if (*types == 't') {
			(void)sqlite3_bind_text(query, i, va_arg(args, const char *), -1, NULL);
		} else {
			const void *bytes = va_arg(args, const void *);

			(void)check(database, sqlite3_bind_blob64(query, i, bytes,
								  va_arg(args, size_t), NULL));
		}
	va_end(args);
	return query;
}

bool database_next(struct database *database, sqlite3_stmt *query)
{
	int code = query && !database->error ? sqlite3_step(query) : SQLITE_DONE;

	if (code == SQLITE_ROW)
		return true;
	if (code != SQLITE_DONE)
		(void)check(database, code);
	(void)sqlite3_reset(query);
	return false;
}

int64_t database_number(struct database *database, sqlite3_stmt *query, int64_t otherwise)
{
	if (database_next(database, query) && sqlite3_column_type(query, 0) != SQLITE_NULL)
		otherwise = sqlite3_column_int64(query, 0);
	(void)sqlite3_reset(query);
	return otherwise;
}

int64_t database_second(sqlite3_stmt *query, int column)
{
	int64_t second = sqlite3_column_int64(query, column);

	return second < 0 ? 0 : second > HISTORY_SECOND_MAX ? HISTORY_SECOND_MAX : second;
}

void database_begin(struct database *database)
{
	execute(database, "BEGIN");
}

int database_commit(struct database *database)
{
	execute(database, "COMMIT");
	if (database->error && !sqlite3_get_autocommit(database->db))
		(void)sqlite3_exec(database->db, "ROLLBACK", NULL, NULL, NULL);
	return database_take_error(database);
}

static void check_version(struct database *database, int64_t version)
{
	if (version > VERSION)
		database_fail(database, -EPROTONOSUPPORT, "it was written by a newer statd");
	else if (version < 1)
		database_fail(database, -EBADMSG, "it has no version");
}

int database_open(struct database *database, const char *path)
{
	const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
	int r;

	database->coder = block_coder_new();
	if (!database->coder)
		database_fail(database, -ENOMEM, "out of memory");
	else if (check(database,
		       sqlite3_open_v2(path ? path : ":memory:", &database->db, flags, NULL))) {
		(void)sqlite3_db_config(database->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
		(void)sqlite3_db_config(database->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	}
	if (DATABASE_NUMBER(database, 0, "SELECT count(*) FROM sqlite_master", "") > 0) {
		check_version(database,
			      DATABASE_NUMBER(database, 0, "SELECT version FROM history", ""));
		execute(database, SETTINGS);
	} else {
		execute(database, SETTINGS "BEGIN;" TABLES);
		DATABASE_RUN(database, "INSERT INTO history VALUES (?, 0)", "i", (int64_t)VERSION);
		execute(database, "COMMIT");
	}
	r = database_take_error(database);
	if (r < 0)
		database_close(database);
	return r;
}

void database_close(struct database *database)
{
	for (size_t i = 0; i < DATABASE_STATEMENTS; i++)
		(void)sqlite3_finalize(database->prepared[i].statement);
	memset(database->prepared, 0, sizeof(database->prepared));
	(void)sqlite3_close(database->db);
	block_coder_free(database->coder);
	database->db = NULL;
	database->coder = NULL;
}

bool database_holds_history(const char *path)
{
	sqlite3 *db;
	bool holds = sqlite3_open_v2(path, &db, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK &&
		     sqlite3_exec(db, "SELECT version FROM history", NULL, NULL, NULL) == SQLITE_OK;

	(void)sqlite3_close(db);
	return holds;
}

/* Whether that was damage, which is then forgotten. */
static bool forgive_damage(struct database *database)
{
	return database->error == -EBADMSG && database_take_error(database);
}

/* Copies the rows whose ids lie in [from, to). Where damage stops that, it tries each half, down to
 * `least` ids. Each try is a transaction, since damage ends one. */
static void salvage_rows(struct database *database, const char *sql, int64_t from, int64_t to,
			 int64_t least)
{
	int64_t middle = from + (to - from) / 2;

	DATABASE_RUN(database, sql, "ii", from, to);
	if (!forgive_damage(database))
		return;
	if (to - from <= least) {
		database->damaged_blocks++;
		return;
	}
	salvage_rows(database, sql, from, middle, least);
	salvage_rows(database, sql, middle, to, least);
}

int database_salvage(struct database *database, const char *path)
{
	static const char *const small_tables[] = {
		"UPDATE history SET clock = (SELECT clock FROM old.history)",
		"INSERT INTO gaps SELECT * FROM old.gaps",
		"INSERT INTO kept SELECT * FROM old.kept",
		"INSERT INTO minutes SELECT * FROM old.minutes",
	};
	int64_t series, bundles;
	int r;

	DATABASE_RUN(database, "ATTACH ? AS old", "t", path);
	check_version(database,
		      DATABASE_NUMBER(database, 0, "SELECT version FROM old.history", ""));
	series = DATABASE_NUMBER(database, 0,
				 "SELECT seq FROM old.sqlite_sequence WHERE name = 'series'", "");
	bundles = DATABASE_NUMBER(database, 0,
				  "SELECT seq FROM old.sqlite_sequence WHERE name = 'bundles'", "");
	if (series < 0 || series > UINT32_MAX || bundles < 0 || bundles >= INT32_MAX)
		database_fail(database, -EBADMSG, "its ids make no sense");
	for (size_t i = 0; i < sizeof(small_tables) / sizeof(*small_tables) && !database->error;
	     i++) {
		execute(database, small_tables[i]);
		(void)forgive_damage(database);
	}
	if (!database->error) {
		/* A series that is lost must not leave its blocks to a new one. */
		DATABASE_RUN(database, "INSERT INTO sqlite_sequence VALUES ('series', ?)", "i",
			     series);
		salvage_rows(database,
			     "INSERT INTO series SELECT * FROM old.series WHERE id >= ? AND id < ?",
			     0, series + 1, SALVAGE_SERIES);
		salvage_rows(
			database,
			"INSERT INTO bundles SELECT * FROM old.bundles WHERE id >= ? AND id < ?", 0,
			bundles + 1, SALVAGE_SERIES);
	}
	for (int64_t id = 0;
	     (id = DATABASE_NUMBER(database, 0, "SELECT min(id) FROM bundles WHERE id > ?", "i",
				   id)) > 0;)
		salvage_rows(database,
			     "INSERT INTO blocks SELECT * FROM old.blocks WHERE id >= ? AND id < ?",
			     block_id(id, 0), block_id(id, series) + 1, 1 + series / 256);
	r = database_take_error(database);
	(void)sqlite3_exec(database->db, "DETACH old", NULL, NULL, NULL);
	return r;
}

struct bundle bundle_open(struct database *database, uid_t uid, enum resolution resolution)
{
	DATABASE_RUN(database,
		     "INSERT INTO bundles VALUES (NULL, ?, ?, " BUNDLE_UNFINISHED ", 0, 0, 0, 0)",
		     "ii", (int64_t)uid, (int64_t)resolution);
	return (struct bundle){ .id = sqlite3_last_insert_rowid(database->db), .from = INT64_MAX };
}

void bundle_add(struct database *database, struct bundle *bundle, int64_t series,
		enum step_shape shape, const struct buffer *list, bool compress)
{
	int64_t id = block_id(bundle->id, series);
	const struct buffer *block;

	if (list->size == 0)
		return;
	block = block_encode(database->coder, (uint64_t)id, shape, list, compress);
	if (!block) {
		database_fail(database, -ENOMEM, "out of memory");
		return;
	}
	DATABASE_RUN(database, "INSERT OR REPLACE INTO blocks VALUES (?, ?)", "ib", id, block->data,
		     block->size);
	bundle->bytes += (int64_t)block->size + ROW_OVERHEAD;
}

void bundle_finish(struct database *database, const struct bundle *bundle, bool is_compact,
		   int64_t written)
{
	if (bundle->bytes == 0)
		bundle_delete(database, bundle->id);
	else
		DATABASE_RUN(database,
			     "UPDATE bundles SET state = ?, since = ?, until = ?, written = ?,"
			     " bytes = ? WHERE id = ?",
			     "iiiiii", (int64_t)is_compact, bundle->from, bundle->to, written,
			     bundle->bytes, bundle->id);
}

void bundle_delete(struct database *database, int64_t id)
{
	DATABASE_RUN(database, "DELETE FROM blocks WHERE id BETWEEN ? AND ?", "ii", block_id(id, 0),
		     block_id(id, UINT32_MAX));
	DATABASE_RUN(database, "DELETE FROM bundles WHERE id = ?", "i", id);
}

bool bundle_read(struct database *database, int64_t bundle, int64_t series, enum step_shape shape,
		 step_visitor *visit, void *context)
{
	int64_t id = block_id(bundle, series);
	sqlite3_stmt *query =
		database_query(database, "SELECT steps FROM blocks WHERE id = ?", "i", id);
	int r = 0;

	if (database_next(database, query)) {
		const void *block = sqlite3_column_blob(query, 0);

		r = block_each(database->coder, (uint64_t)id, shape, block,
			       (size_t)sqlite3_column_bytes(query, 0), visit, context);
		(void)sqlite3_reset(query);
	}
	if (r == -ENOMEM)
		database_fail(database, r, "out of memory");
	return r != -EBADMSG;
}

int64_t database_kept_from(struct database *database, uid_t uid, enum resolution resolution)
{
	int64_t since = DATABASE_NUMBER(
		database, 0, "SELECT max(since) FROM kept WHERE uid = ? AND resolution >= ?", "ii",
		(int64_t)uid, (int64_t)resolution);

	return since > 0 && since < HISTORY_SECOND_MAX ? since : 0;
}
