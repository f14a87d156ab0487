/* daemon/history/write.c: turns a minute into a new bundle of seconds for each user. */
#include "daemon/history/write.h"

#include <sys/param.h>

#define MINUTES_REMEMBERED 2000 /* Far more than can wait, or be replayed. */

bool write_has(struct database *database, const struct pending *minute)
{
	return DATABASE_NUMBER(database, 0, "SELECT 1 FROM minutes WHERE id = ?", "i",
			       (int64_t)minute->id);
}

static int64_t insert_series(struct database *database, const struct pending_series *series,
			     int64_t until)
{
	const struct series_bytes *bytes = &series->bytes;
	struct shm_label labels[SHM_LABELS_MAX];
	struct history_series decoded;

	(void)history_series_decode(bytes, labels, &decoded);
	DATABASE_RUN(database, "INSERT INTO series VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
		     "ittbtiii", (int64_t)decoded.uid, decoded.app, decoded.name, bytes->key,
		     bytes->key_size, bytes->help, (int64_t)bytes->merge, series->from, until);
	return sqlite3_last_insert_rowid(database->db);
}

/* Returns its id. Only an app's end is kept to the second: any other row changes once an hour. */
static int64_t note_series(struct database *database, const struct pending_series *series)
{
	const struct series_bytes *bytes = &series->bytes;
	int64_t until = series->shape == STEP_APP ? series->to : round_up(series->to, 3600), id;
	sqlite3_stmt *query = database_query(
		database,
		"SELECT id, since > ? OR until < ? OR help != ? OR merge != ? FROM series"
		" WHERE key = ?",
		"iitib", series->from, until, bytes->help, (int64_t)bytes->merge, bytes->key,
		bytes->key_size);
	bool has_changed;

	if (!database_next(database, query))
		return insert_series(database, series, until);
	id = sqlite3_column_int64(query, 0);
	has_changed = sqlite3_column_int(query, 1);
	(void)sqlite3_reset(query);
	if (has_changed)
		DATABASE_RUN(database,
			     "UPDATE series SET since = min(since, ?), until = max(until, ?),"
			     " help = ?, merge = ? WHERE id = ?",
			     "iitii", series->from, until, bytes->help, (int64_t)bytes->merge, id);
	return id;
}

struct gap_notes {
	struct database *database;
	int64_t series;
};

static void note_gap(void *context, const struct step *step)
{
	const struct gap_notes *notes = context;

	if (step->app.before > 0 || step->app.after > 0)
		DATABASE_RUN(notes->database, "INSERT OR IGNORE INTO gaps VALUES (?, ?, ?)", "iii",
			     notes->series, step->second - (int64_t)step->app.before,
			     step->second + 1 + (int64_t)step->app.after);
}

static void write_user(struct database *database, const struct pending_user *user, int64_t clock)
{
	struct bundle bundle = bundle_open(database, user->uid, SECONDS);
	const struct pending_series *series;

	STAILQ_FOREACH(series, &user->series, next) {
		const struct buffer *list = &series->steps.bytes;
		struct gap_notes notes = { database, note_series(database, series) };

		if (list->size == 0)
			continue;
		bundle_add(database, &bundle, notes.series, series->shape, list, false);
		bundle.from = MIN(bundle.from, series->from);
		bundle.to = MAX(bundle.to, series->to);
		if (series->shape == STEP_APP)
			(void)step_list_each(list->data, list->size, STEP_APP, note_gap, &notes);
	}
	bundle_finish(database, &bundle, false, clock);
}

int write_minute(struct database *database, const struct pending *minute)
{
	const struct pending_user *user;
	int64_t clock;

	if (write_has(database, minute))
		return 0;
	database_begin(database);
	DATABASE_RUN(database, "UPDATE history SET clock = clock + ?", "i",
		     (int64_t)minute->elapsed_ns);
	clock = DATABASE_NUMBER(database, 0, "SELECT clock FROM history", "");
	STAILQ_FOREACH(user, &minute->users, next)
		write_user(database, user, clock);
	/* Steps that were dropped while the clock was ahead must not hide the present. */
	DATABASE_RUN(database, "UPDATE kept SET since = ?1 WHERE since > ?2", "ii",
		     round_down((int64_t)(minute->id / 1000000000), 3600),
		     round_up((int64_t)(minute->id / 1000000000), 3600) + 3600);
	DATABASE_RUN(database, "INSERT INTO minutes VALUES (?)", "i", (int64_t)minute->id);
	DATABASE_RUN(database, "DELETE FROM minutes WHERE rowid <= last_insert_rowid() - ?", "i",
		     (int64_t)MINUTES_REMEMBERED);
	return database_commit(database);
}
