/* daemon/history/search.c: finds the series of a range, in the file and in memory. */
#include "daemon/history/state.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/* A series that is held says so once an hour, at any time within it. */
#define SILENCE_MAX 3600

static void consider(struct history_search *search, const struct series_bytes *bytes,
		     struct buffer *found)
{
	struct shm_label labels[SHM_LABELS_MAX];
	struct history_series series, *copy;
	size_t size = found->size;

	if (!history_series_decode(bytes, labels, &series) ||
	    (search->app && strcmp(search->app, series.app) != 0) ||
	    !search->wants(search->context, &series))
		return;
	copy = history_series_copy(bytes);
	if (copy)
		buffer_add(found, &copy, sizeof(struct history_series *));
	if (found->size == size) {
		found->failed = true;
		free(copy);
	}
}

static void search_file(struct database *database, struct history_search *search,
			struct buffer *found)
{
	sqlite3_stmt *query =
		database_query(database,
			       "SELECT key, help, merge FROM series WHERE since < ?1 AND until > ?2"
			       " AND (?3 IS NULL OR app = ?3)",
			       "iit", search->until, search->since - SILENCE_MAX, search->app);

	while (!search->job.cancelled && database_next(database, query)) {
		const char *help = (const char *)sqlite3_column_text(query, 1);
		struct series_bytes bytes = { .key = sqlite3_column_blob(query, 0),
					      .help = help ? help : "",
					      .merge = (enum shm_merge)sqlite3_column_int(query,
											  2) };

		bytes.key_size = (size_t)sqlite3_column_bytes(query, 0);
		consider(search, &bytes, found);
	}
	(void)sqlite3_reset(query);
}

/* The lock is held for one series at a time, so that no tick waits for the search. */
static void search_minute(struct history *history, const struct pending *minute,
			  struct history_search *search, struct buffer *found)
{
	const struct pending_series *series;
	const struct pending_user *user;

	(void)pthread_mutex_lock(&history->lock);
	STAILQ_FOREACH(user, &minute->users, next)
		STAILQ_FOREACH(series, &user->series, next) {
			if (series->from >= search->until ||
			    round_up(series->to, 3600) <= search->since - SILENCE_MAX)
				continue;
			(void)pthread_mutex_unlock(&history->lock);
			consider(search, &series->bytes, found);
			(void)pthread_mutex_lock(&history->lock);
		}
	(void)pthread_mutex_unlock(&history->lock);
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare(const struct history_series *a, const struct history_series *b)
{
	int order = strcmp(a->app, b->app);

	order = order ? order : ORDER(a->uid, b->uid);
	order = order ? order : strcmp(a->systemd_unit, b->systemd_unit);
	order = order ? order : strcmp(a->name, b->name);
	for (size_t i = 0; !order && i < MIN(a->n_labels, b->n_labels); i++) {
		order = strcmp(a->labels[i].key, b->labels[i].key);
		order = order ? order : strcmp(a->labels[i].value, b->labels[i].value);
	}
	order = order ? order : ORDER(a->n_labels, b->n_labels);
	order = order ? order : ORDER(a->subject, b->subject);
	order = order ? order : ORDER(a->kind, b->kind);
	order = order ? order : ORDER(a->shape, b->shape);
	order = order ? order : ORDER(a->phase_kind, b->phase_kind);
	order = order ? order : ORDER(b->automatic, a->automatic);
	order = order ? order : strcmp(a->unit, b->unit);
	order = order ? order : strcmp(a->numerator, b->numerator);
	return order ? order : strcmp(a->denominator, b->denominator);
}

static int compare_pointers(const void *a, const void *b)
{
	return compare(*(struct history_series *const *)a, *(struct history_series *const *)b);
}

static int run(struct history *history, struct history_job *job)
{
	struct history_search *search = CONTAINER_OF(job, struct history_search, job);
	struct buffer minutes = { 0 }, found = { 0 };
	size_t n;

	history_search_done(search);
	search_file(&history->database, search, &found);
	history_unwritten(history, &minutes);
	for (size_t i = 0; i < BUFFER_COUNT(&minutes, struct pending *); i++)
		search_minute(history, BUFFER_ITEMS(&minutes, struct pending *)[i], search, &found);
	if (minutes.failed || found.failed)
		database_fail(&history->database, -ENOMEM, "out of memory");
	buffer_done(&minutes);
	search->found = BUFFER_ITEMS(&found, struct history_series *);
	n = BUFFER_COUNT(&found, struct history_series *);
	if (n > 0)
		qsort(search->found, n, sizeof(struct history_series *), compare_pointers);
	for (size_t i = 0; i < n; i++)
		if (i + 1 < n && compare(search->found[i], search->found[i + 1]) == 0)
			free(search->found[i]);
		else
			search->found[search->n_found++] = search->found[i];
	return database_take_error(&history->database);
}

void history_search(struct history *history, struct history_search *search)
{
	search->since = MAX(search->since, 0);
	history_submit(history, &search->job, run);
}

void history_search_done(struct history_search *search)
{
	for (size_t i = 0; i < search->n_found; i++)
		free(search->found[i]);
	free(search->found);
	search->found = NULL;
	search->n_found = 0;
}
