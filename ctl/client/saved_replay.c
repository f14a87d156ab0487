/* ctl/client/saved_replay.c: makes the daemon's replies from the rows of a saved run. */
#include "ctl/client/saved_replay.h"

#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/client/saved_states.h"
#include "proto/field.h"

#include <stdlib.h>
#include <string.h>

struct replay {
	struct saved *saved;
	const json_t *run;
	bool owns;
};

/* Frees `message`. */
static void refuse(struct buffer *out, const char *code, char *message)
{
	json_t *reply = json_pack("{s:b, s:{s:s, s:o}}", "ok", false, "error", "code", code,
				  "message", row_json_text(message));

	reply_add_json(out, reply, 0);
	json_decref(reply);
	free(message);
}

static const char *level_of(const json_t *row)
{
	return json_object_get(row, "tid")     ? "thread"
	       : json_object_get(row, "pid")   ? "process"
	       : json_object_get(row, "type")  ? "type"
	       : json_object_get(row, "group") ? "group"
					       : "app";
}

/* The states of an app, a type or a group are the sums of its threads'. */
static bool adds_up_threads(const json_t *request, const json_t *row)
{
	const char *by = row_text(request, "by");

	return strcmp(row_text(request, "op"), "states") == 0 && json_object_get(row, "tid") &&
	       *by && strcmp(by, "thread") != 0;
}

/* A run saves the worst few of each phase, over "total". */
static bool is_of_samples(const json_t *request)
{
	return strcmp(row_text(request, "op"), "worst") == 0;
}

/* What the request needs and rows like this one lack, to be freed; or NULL. */
static char *find_lack(const char *path, const json_t *request, const json_t *row)
{
	static const char *const narrowing[] = { "pid", "type", "group" };
	const char *by = row_text(request, "by");
	json_t *horizon;
	size_t i;

	if (*by && strcmp(by, level_of(row)) != 0 && !adds_up_threads(request, row))
		return text_format("%s has these figures by %s, not by %s", path, level_of(row),
				   by);
	for (i = 0; i < sizeof(narrowing) / sizeof(*narrowing); i++)
		if (json_object_get(request, narrowing[i]) && !json_object_get(row, narrowing[i]))
			return text_format("%s has these figures by %s, so --%s cannot narrow them",
					   path, level_of(row), narrowing[i]);
	json_array_foreach(json_object_get(request, "over"), i, horizon)
		if (is_of_samples(request) ? strcmp(json_string_value(horizon), "total") == 0
					   : row_over(row, json_string_value(horizon)) != NULL)
			return NULL;
	horizon = json_array_get(json_object_get(request, "over"), 0);
	return horizon ? text_format("%s has no figures over %s", path, json_string_value(horizon))
		       : NULL;
}

static bool matches_any(const json_t *row, const json_t *patterns)
{
	json_t *pattern;
	size_t i;

	json_array_foreach(patterns, i, pattern)
		if (row_matches(row, &(char *){ (char *)json_string_value(pattern) }, 1))
			return true;
	return false;
}

static bool is_selected(const json_t *request, const json_t *row)
{
	static const char *const keys[] = { "app", "pid", "type", "group" };
	const json_t *match = json_object_get(request, "match");
	const char *user = row_text(request, "user");
	char uid[32];

	for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++) {
		const json_t *wanted = json_object_get(request, keys[i]);

		if (wanted && !json_equal(wanted, json_object_get(row, keys[i])))
			return false;
	}
	(void)snprintf(uid, sizeof(uid), "%.0f", row_number(row, "uid"));
	if (*user && strcmp(user, row_text(row, "user")) != 0 && strcmp(user, uid) != 0)
		return false;
	return (!match || matches_any(row, match)) &&
	       !matches_any(row, json_object_get(request, "exclude"));
}

static bool lists(const json_t *list, const char *text)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (strcmp(json_string_value(json_array_get(list, i)), text) == 0)
			return true;
	return false;
}

/* Gives the row the horizons, percentiles and buckets that were asked for. */
static void fit_row(const json_t *request, json_t *row)
{
	json_t *horizons = json_object_get(row, "over"), *item;
	const json_t *wanted = json_object_get(request, "over");
	struct field field;
	const char *name;
	void *next;
	size_t i;

	json_array_foreach(json_object_get(request, "percentiles"), i, item)
		if (field_of_percent(json_number_value(item), &field) == 0)
			saved_add_percentile(row, &field);
	json_object_foreach_safe(horizons, next, name, item)
	{
		if (!json_object_get(request, "buckets"))
			(void)json_object_del(item, "buckets");
		if (wanted && !lists(wanted, name))
			(void)json_object_del(horizons, name);
	}
}

static void add_row(const json_t *request, const json_t *row, size_t *n, struct buffer *out)
{
	if ((double)*n >= row_number(request, "limit"))
		return;
	buffer_add_text(out, (*n)++ ? "," : "");
	reply_add_json(out, row, 0);
}

static int by_value_falling(const json_t *a, const json_t *b, const void *unused)
{
	(void)unused;
	return (row_number(a, "value") < row_number(b, "value")) -
	       (row_number(a, "value") > row_number(b, "value"));
}

static void add_rows(const struct replay *replay, const json_t *request, const json_t *reply,
		     struct buffer *out)
{
	const json_t *over = json_object_get(request, "over");
	struct saved_rows rows = saved_rows(
		replay->saved, reply,
		json_array_size(over) == 1 ? json_string_value(json_array_get(over, 0)) : NULL);
	json_t *head = reply ? json_copy((json_t *)reply) : json_object();
	json_t *sums = json_object(), *sum, *samples = json_array();
	const char *key;
	size_t start = out->size, n = 0;

	rows.are_samples = is_of_samples(request);
	(void)json_object_del(head, "rows");
	(void)json_object_set_new(head, "ok", json_true());
	buffer_add_byte(out, '{');
	reply_add_json(out, head, JSON_EMBED);
	buffer_add_text(out, ",\"rows\":[");
	while (saved_next_row(&rows)) {
		if (!is_selected(request, rows.row))
			continue;
		fit_row(request, rows.row);
		if (rows.are_samples)
			(void)json_array_append(samples, rows.row);
		else if (adds_up_threads(request, rows.row))
			state_sums_add(sums, row_text(request, "by"), rows.row);
		else
			add_row(request, rows.row, &n, out);
	}
	json_object_foreach(sums, key, sum)
		add_row(request, sum, &n, out);
	rows_sort(samples, by_value_falling, NULL);
	for (size_t i = 0; i < json_array_size(samples); i++)
		add_row(request, json_array_get(samples, i), &n, out);
	json_decref(samples);
	json_decref(sums);
	buffer_add_text(out, "]}");
	json_decref(head);
	if (rows.status) {
		buffer_truncate(out, start);
		refuse(out, "failed", text_format("%s is damaged", replay->saved->path));
	}
}

/* A reply that a run lacks, such as that of "history", has no rows. */
static void answer_op(const struct replay *replay, const json_t *request, struct buffer *out)
{
	const json_t *reply = json_object_get(replay->run, row_text(request, "op"));
	json_t *first = saved_first_row(replay->saved, reply);
	char *lack = first ? find_lack(replay->saved->path, request, first) : NULL;

	if (lack)
		refuse(out, "not_saved", lack);
	else
		add_rows(replay, request, reply, out);
	json_decref(first);
}

static void answer(void *context, const json_t *request, struct buffer *out)
{
	const struct replay *replay = context;

	if (strcmp(row_text(request, "op"), "status") == 0) {
		json_t *reply = json_pack("{s:b, s:O*, s:O*, s:O*}", "ok", true, "dropped",
					  json_object_get(replay->run, "dropped"), "clients",
					  json_object_get(replay->run, "clients"), "exit_status",
					  json_object_get(replay->run, "exit_status"));

		reply_add_json(out, reply, 0);
		json_decref(reply);
	} else {
		answer_op(replay, request, out);
	}
	buffer_add_byte(out, '\n');
}

static void replay_free(void *context)
{
	struct replay *replay = context;

	if (replay->owns) {
		saved_close(replay->saved);
		free(replay->saved);
	}
	free(replay);
}

struct connection *replay_connect(struct saved *saved, size_t run, bool owns)
{
	struct replay *replay = must(malloc(sizeof(*replay)));

	*replay = (struct replay){ saved, json_array_get(saved->runs, run), owns };
	return connection_open_local(&(struct responder){ answer, replay_free, replay });
}
