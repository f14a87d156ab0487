/* daemon/history/maintain.c: chooses what to compact, and what to drop. */
#include "daemon/history/maintain.h"

#include "base/units.h"

#include <sys/param.h>

#define VACUUM_PAGES "512"

static const struct {
	int64_t period_ns; /* New bundles are compacted once they span this. */
	int64_t tenths;	   /* Its share of the size. */
} rules[RESOLUTIONS] = {
	[SECONDS] = { 900 * NS_PER_SECOND, 5 },
	[MINUTES] = { 6 * 3600 * NS_PER_SECOND, 3 },
	[HOURS] = { 8 * 86400 * NS_PER_SECOND, 2 },
};

/* Bundles go whole, so each is kept small beside the age and the size that are allowed. */
static int64_t find_due_user(struct database *database, const struct history_limits *limits,
			     enum resolution resolution)
{
	return DATABASE_NUMBER(
		database, -1,
		"SELECT uid FROM bundles WHERE resolution = ? AND state = " BUNDLE_NEW
		" GROUP BY uid"
		" HAVING min(written) <= (SELECT clock FROM history) - ? OR sum(bytes) > ?"
		" OR count(*) >= ?",
		"iiii", (int64_t)resolution,
		MIN(rules[resolution].period_ns, (int64_t)(limits->age_ns[resolution] / 8)),
		(int64_t)(limits->size / 10), (int64_t)COMPACT_BUNDLES_MAX);
}

/* What is left begins at a whole step of the next resolution, which takes over there. */
static int drop_bundle(struct database *database, int64_t id)
{
	database_begin(database);
	DATABASE_RUN(
		database,
		"INSERT INTO kept SELECT uid, resolution,"
		" iif(resolution = 0, (until + 59) / 60 * 60, (until + 3599) / 3600 * 3600)"
		" FROM bundles WHERE id = ?"
		" ON CONFLICT (uid, resolution) DO UPDATE SET since = max(since, excluded.since)",
		"i", id);
	if (DATABASE_NUMBER(database, 0, "SELECT resolution FROM bundles WHERE id = ?", "i", id) ==
	    HOURS) {
		DATABASE_RUN(database,
			     "DELETE FROM series WHERE until <= (SELECT since FROM kept"
			     " WHERE kept.uid = series.uid AND resolution = 2)",
			     "");
		DATABASE_RUN(
			database,
			"DELETE FROM gaps WHERE until <= ifnull((SELECT ifnull(kept.since, 0)"
			" FROM series LEFT JOIN kept ON kept.uid = series.uid AND resolution = 2"
			" WHERE series.id = gaps.series), until)",
			"");
	}
	bundle_delete(database, id);
	return database_commit(database);
}

static int64_t find_expired(struct database *database, const struct history_limits *limits,
			    enum resolution resolution)
{
	return DATABASE_NUMBER(
		database, 0,
		"SELECT min(id) FROM bundles WHERE resolution = ? AND state = " BUNDLE_COMPACT
		" AND written < (SELECT clock FROM history) - ?",
		"ii", (int64_t)resolution, (int64_t)limits->age_ns[resolution]);
}

/* The resolution that is furthest past its share gives way, and in it the user who has most. The
 * list of a user's series counts with the hours, since it goes with them. */
static int make_room(struct database *database, struct compaction *compaction)
{
	sqlite3_stmt *query = database_query(
		database,
		"WITH used AS (SELECT resolution, uid, sum(bytes) AS bytes,"
		"  min(iif(state = " BUNDLE_COMPACT ", id, NULL)) AS oldest FROM bundles"
		"  GROUP BY resolution, uid),"
		" listed AS (SELECT uid, sum(2 * length(key) + length(help) + 64) AS bytes"
		"  FROM series GROUP BY uid),"
		" total AS (SELECT resolution, uid, oldest,"
		"  used.bytes + iif(resolution = 2, ifnull(listed.bytes, 0), 0) AS bytes"
		"  FROM used LEFT JOIN listed USING (uid))"
		" SELECT resolution, uid, oldest FROM total ORDER BY"
		"  sum(bytes) OVER (PARTITION BY resolution) /"
		"  CASE resolution WHEN 0 THEN ? WHEN 1 THEN ? ELSE ? END DESC, resolution, bytes "
		"DESC",
		"iii", rules[SECONDS].tenths, rules[MINUTES].tenths, rules[HOURS].tenths);
	int64_t resolution, uid, oldest;
	int r;

	if (!database_next(database, query))
		return database_take_error(database);
	resolution = sqlite3_column_int64(query, 0);
	uid = sqlite3_column_int64(query, 1);
	oldest = sqlite3_column_int64(query, 2);
	(void)sqlite3_reset(query);
	r = oldest > 0 ? drop_bundle(database, oldest)
		       : compaction_begin(database, (uid_t)uid, (enum resolution)resolution,
					  compaction);
	return r < 0 ? r : 1;
}

static int keep_size(struct database *database, const struct history_limits *limits,
		     struct compaction *compaction)
{
	int64_t page = DATABASE_NUMBER(database, 0, "PRAGMA page_size", "");
	int64_t all = page * DATABASE_NUMBER(database, 0, "PRAGMA page_count", "");
	int64_t unused = page * DATABASE_NUMBER(database, 0, "PRAGMA freelist_count", "");
	/* The rest is for the next minute, and for compacting. */
	int64_t allowed = (int64_t)(limits->size / 16 * 15);
	sqlite3_stmt *query;

	if (all - unused > allowed)
		return make_room(database, compaction);
	if (unused == 0 || (all <= allowed && unused <= all / 4))
		return database_take_error(database);
	query = database_query(database, "PRAGMA incremental_vacuum(" VACUUM_PAGES ")", "");
	while (database_next(database, query))
		continue;
	if (page * DATABASE_NUMBER(database, 0, "PRAGMA page_count", "") < all && !database->error)
		return 1;
	return database_take_error(database);
}

int maintain_step(struct database *database, const struct history_limits *limits,
		  struct compaction *compaction)
{
	int64_t found;
	int r;

	if (compaction->n_inputs > 0) {
		r = compaction_step(database, compaction);
		return r < 0 ? r : 1;
	}
	found = DATABASE_NUMBER(database, 0,
				"SELECT min(id) FROM bundles WHERE state NOT IN (" BUNDLE_NEW
				", " BUNDLE_COMPACT ") OR resolution NOT IN (0, 1, 2)",
				"");
	if (found > 0) {
		database_begin(database);
		bundle_delete(database, found);
		r = database_commit(database);
		return r < 0 ? r : 1;
	}
	for (enum resolution resolution = SECONDS; resolution < RESOLUTIONS; resolution++) {
		if ((found = find_expired(database, limits, resolution)) > 0)
			r = drop_bundle(database, found);
		else if ((found = find_due_user(database, limits, resolution)) >= 0)
			r = compaction_begin(database, (uid_t)found, resolution, compaction);
		else
			continue;
		return r < 0 ? r : 1;
	}
	return keep_size(database, limits, compaction);
}

void maintain_measure(struct database *database, struct buffer *reaches)
{
	sqlite3_stmt *query = database_query(
		database,
		"SELECT uid, min(since), sum(bytes) FROM bundles WHERE state != " BUNDLE_UNFINISHED
		" GROUP BY uid",
		"");

	reaches->size = 0;
	while (database_next(database, query)) {
		struct history_reach reach = { .uid = (uid_t)sqlite3_column_int64(query, 0),
					       .bytes = sqlite3_column_int64(query, 2) };
		int64_t first = DATABASE_NUMBER(
			database, database_second(query, 1),
			"SELECT since FROM series WHERE uid = ? ORDER BY id LIMIT 1", "i",
			(int64_t)reach.uid);

		for (enum resolution resolution = SECONDS; resolution < RESOLUTIONS; resolution++)
			reach.since[resolution] =
				MAX(first, database_kept_from(database, reach.uid, resolution));
		buffer_add(reaches, &reach, sizeof(reach));
	}
	(void)database_take_error(database);
}
