/* daemon/history/compact.c: merges bundles series by series. */
#include "daemon/history/compact.h"

#include "daemon/history/series.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/* A slice ends after so many series or bytes, so that readers wait some tens of ms at most. */
#define SLICE_SERIES 500
#define SLICE_BYTES (2 << 20)

struct merging {
	enum step_shape shape;
	int64_t unit; /* Of the coarser steps, or 0 if there are none. */
	struct step_list all, coarser;
	struct step_sum sum;
	int64_t second; /* Of the sum. */
};

static void end_sum(struct merging *merging)
{
	merging->sum.step.second = merging->second;
	if (merging->sum.any)
		step_list_add(&merging->coarser, merging->shape, &merging->sum.step);
	step_sum_clear(&merging->sum);
}

/* A step that came late, or after the clock was set back, gives a second sum for its time. */
static void merge_step(void *context, const struct step *step)
{
	struct merging *merging = context;

	step_list_add(&merging->all, merging->shape, step);
	if (merging->unit == 0)
		return;
	if (step->second < merging->second || step->second >= merging->second + merging->unit) {
		end_sum(merging);
		merging->second = round_down(step->second, merging->unit);
	}
	step_add(&merging->sum, merging->shape, step, NULL);
}

static void empty_list(struct step_list *list)
{
	list->bytes.size = 0;
	list->last = 0;
}

static void merge_series(struct database *database, struct compaction *c, struct merging *merging)
{
	empty_list(&merging->all);
	empty_list(&merging->coarser);
	for (size_t i = 0; i < c->n_inputs; i++)
		if (!bundle_read(database, c->inputs[i], c->last_series, merging->shape, merge_step,
				 merging))
			database->damaged_blocks++;
	end_sum(merging);
	if (merging->all.bytes.failed || merging->coarser.bytes.failed || merging->sum.bytes.failed)
		database_fail(database, -ENOMEM, "out of memory");
	bundle_add(database, &c->compact, c->last_series, merging->shape, &merging->all.bytes,
		   true);
	bundle_add(database, &c->coarser, c->last_series, merging->shape, &merging->coarser.bytes,
		   false);
}

int compaction_begin(struct database *database, uid_t uid, enum resolution resolution,
		     struct compaction *ret)
{
	sqlite3_stmt *query;
	int r;

	*ret = (struct compaction){ .uid = uid, .resolution = resolution };
	database_begin(database);
	ret->compact = bundle_open(database, uid, resolution);
	if (resolution != HOURS)
		ret->coarser = bundle_open(database, uid, resolution + 1);
	query = database_query(database,
			       "SELECT id, since, until, written FROM bundles WHERE uid = ? AND"
			       " resolution = ? AND state = " BUNDLE_NEW " ORDER BY id LIMIT ?",
			       "iii", (int64_t)uid, (int64_t)resolution,
			       (int64_t)COMPACT_BUNDLES_MAX);
	while (database_next(database, query)) {
		ret->inputs[ret->n_inputs++] = sqlite3_column_int64(query, 0);
		ret->compact.from = MIN(ret->compact.from, database_second(query, 1));
		ret->compact.to = MAX(ret->compact.to, database_second(query, 2));
		ret->written = MAX(ret->written, sqlite3_column_int64(query, 3));
	}
	if (ret->n_inputs == 0)
		database_fail(database, -EBADMSG, "bundles have gone");
	r = database_commit(database);
	if (r < 0)
		ret->n_inputs = 0;
	return r;
}

static void finish(struct database *database, struct compaction *c)
{
	for (size_t i = 0; i < c->n_inputs; i++)
		bundle_delete(database, c->inputs[i]);
	bundle_finish(database, &c->compact, true, c->written);
	if (c->resolution != HOURS) {
		c->coarser.from =
			round_down(c->compact.from, resolution_seconds(c->resolution + 1));
		c->coarser.to = c->compact.to;
		bundle_finish(database, &c->coarser, false, c->written);
	}
	c->n_inputs = 0;
}

/* Moves on to the user's next series. False after the last. */
static bool next_series(struct database *database, struct compaction *c, enum step_shape *ret)
{
	sqlite3_stmt *query = database_query(
		database, "SELECT id, key FROM series WHERE id > ? AND uid = ? ORDER BY id", "ii",
		c->last_series, (int64_t)c->uid);
	struct shm_label labels[SHM_LABELS_MAX];
	struct series_bytes bytes = { .help = "" };
	struct history_series series;

	if (!database_next(database, query))
		return false;
	c->last_series = sqlite3_column_int64(query, 0);
	bytes.key = sqlite3_column_blob(query, 1);
	bytes.key_size = (size_t)sqlite3_column_bytes(query, 1);
	*ret = history_series_decode(&bytes, labels, &series) ? series.shape : 0;
	(void)sqlite3_reset(query);
	return true;
}

int compaction_step(struct database *database, struct compaction *c)
{
	struct merging merging = { .unit = c->resolution == HOURS
						   ? 0
						   : resolution_seconds(c->resolution + 1) };
	int64_t enough = c->compact.bytes + SLICE_BYTES;
	int r;

	database_begin(database);
	for (size_t n = 0; n < SLICE_SERIES && c->compact.bytes < enough && c->n_inputs > 0; n++)
		if (!next_series(database, c, &merging.shape))
			finish(database, c);
		else if (merging.shape != 0)
			merge_series(database, c, &merging);
	buffer_done(&merging.all.bytes);
	buffer_done(&merging.coarser.bytes);
	step_sum_done(&merging.sum);
	r = database_commit(database);
	if (r < 0)
		c->n_inputs = 0;
	return r;
}
