/* ctl/check/side.c: reads a saved file a row at a time, and keeps only the values to compare. */
#include "ctl/check/side.h"

#include "ctl/check/doubt.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"

#include <stdlib.h>
#include <string.h>

/* The members of a row, beside its app and user, that tell its owner from others. */
static const char *const series_keys[] = { "pid", "tid", "type", "id", "group", NULL };
static const char *const state_keys[] = { "type", NULL };
static const char *const no_keys[] = { NULL };

struct reader {
	struct side *side;
	size_t run;
	const char *horizon;
	bool has_rows, has_figures;
	struct buffer scratch;
};

size_t side_size(const struct side *side)
{
	return BUFFER_COUNT(&side->series, struct side_series *);
}

struct side_series *side_at(const struct side *side, size_t index)
{
	return BUFFER_ITEMS(&side->series, struct side_series *)[index];
}

static bool same_member(const json_t *a, const json_t *b, const char *key)
{
	const json_t *x = json_object_get(a, key), *y = json_object_get(b, key);

	return x == y || json_equal(x, y);
}

static bool same_owner(const json_t *a, const json_t *b, bool by_app, bool by_user)
{
	for (const char *const *key = series_keys; a != b && *key; key++)
		if (!same_member(a, b, *key))
			return false;
	return (!by_app || same_member(a, b, "app")) && (!by_user || same_member(a, b, "user"));
}

/* Leaves out the app and the user, so that the sides can be paired without them. */
static uint64_t hash_of(const struct side *side, const struct side_series *series)
{
	uint64_t hash = table_hash_string(&side->table, 0, series->text);

	for (const char *const *key = series_keys; *key; key++) {
		const json_t *member = json_object_get(series->owner, *key);

		if (json_is_string(member))
			hash = table_hash_string(&side->table, hash, json_string_value(member));
		else if (member)
			hash = table_hash_number(&side->table, hash,
						 (uint64_t)json_integer_value(member));
	}
	return hash;
}

struct side_series *side_find(const struct side *side, const struct side_series *like, bool by_app,
			      bool by_user)
{
	for (struct table_link *link = table_first(&side->table, hash_of(side, like)); link;
	     link = table_next(link)) {
		struct side_series *series = CONTAINER_OF(link, struct side_series, link);

		if (series->kind == like->kind && strcmp(series->text, like->text) == 0 &&
		    strcmp(series->unit, like->unit) == 0 &&
		    same_owner(series->owner, like->owner, by_app, by_user))
			return series;
	}
	return NULL;
}

bool side_matches(const struct side_series *series, char *const *patterns, size_t n_patterns)
{
	json_t *row;
	bool matches;

	if (n_patterns == 0)
		return true;
	row = json_pack(
		"{s:s, s:o}", "name", series->name, "labels",
		scanner_load(&(struct scanner){ .text = series->labels, .at = series->labels }));
	matches = row_matches(row, patterns, n_patterns);
	json_decref(row);
	return matches;
}

/* Series with the same owner share one object. */
static const json_t *owner_of(struct reader *reader, const json_t *row, const char *const *keys)
{
	struct side *side = reader->side;
	const char *app = row_text(row, "app"), *user = row_text(row, "user");
	struct buffer *key = &reader->scratch;
	json_t *owner, *first = json_object_iter_value(json_object_iter(side->owners));

	buffer_truncate(key, 0);
	buffer_add_text(key, keys[0] ? keys[0] : ""); /* Each list of keys starts differently. */
	owner_add_key(key, row);
	owner = json_object_get(side->owners, key->data);
	if (owner)
		return owner;
	owner = json_pack("{s:s, s:s}", "app", app, "user", user);
	for (; *keys; keys++)
		if (json_object_get(row, *keys))
			(void)json_object_set(owner, *keys, json_object_get(row, *keys));
	side->has_several_apps |= first && !same_member(first, owner, "app");
	side->has_several_users |= first && !same_member(first, owner, "user");
	(void)json_object_set_new_nocheck(side->owners, key->data, owner);
	return owner;
}

static const char *pack_text(char **place, const char *text)
{
	const char *start = *place;

	*place = stpcpy(*place, text) + 1;
	return start;
}

static struct side_series *find_or_add(struct side *side, const struct side_series *like,
				       const json_t *labels)
{
	struct side_series *series = side_find(side, like, true, true);
	size_t n_values = side->fields.n * side->n_runs;
	char *json, *place;

	if (series)
		return series;
	json = json_object_size(labels) ? json_dumps(labels, JSON_COMPACT) : NULL;
	series = must(malloc(sizeof(*series) + n_values * sizeof(long double) + strlen(like->name) +
			     strlen(like->text) + strlen(like->unit) + strlen(json ? json : "{}") +
			     4));
	*series = *like;
	series->least_count = INFINITY;
	for (size_t i = 0; i < n_values; i++)
		series->values[i] = SIDE_ABSENT;
	place = (char *)(series->values + n_values);
	series->name = pack_text(&place, like->name);
	series->text = pack_text(&place, like->text);
	series->unit = pack_text(&place, like->unit);
	series->labels = pack_text(&place, json ? json : "{}");
	table_insert(&side->table, &series->link, hash_of(side, series));
	buffer_add(&side->series, &series, sizeof(struct side_series *));
	free(json);
	return series;
}

static void add_series(struct reader *reader, json_t *row, const json_t *over)
{
	struct side *side = reader->side;
	char *text = row_series(row);
	const struct side_series like = { .subject = SUBJECT_SERIES,
					  .kind = row_series_kind(row),
					  .owner = owner_of(reader, row, series_keys),
					  .name = row_text(row, "name"),
					  .text = text,
					  .unit = row_text(row, "unit") };
	struct side_series *series = find_or_add(side, &like, json_object_get(row, "labels"));

	for (size_t i = 0; i < side->fields.n; i++) {
		const struct field *field = &side->fields.items[i];
		const json_t *value;

		if (field->id == FIELD_PERCENTILE)
			saved_add_percentile(row, field);
		value = row_field(row, over, field);
		if (value)
			series->values[i * side->n_runs + reader->run] = row_exact(value);
	}
	series->least_count = fmin(series->least_count, row_number(over, "count"));
	doubt_add(&series->doubt, doubt_of_row(row, over));
	free(text);
}

/* `like` has the subject, owner, name and unit. Returns where the run's value goes. */
static long double *value_of_threads(struct reader *reader, struct side_series *like, char *doubt)
{
	struct side *side = reader->side;
	struct side_series *series;
	size_t field = 0;

	like->kind = SHM_GAUGE;
	like->text = like->name;
	series = find_or_add(side, like, NULL);
	doubt_add(&series->doubt, doubt);
	while (side->fields.items[field].id != FIELD_VALUE)
		field++;
	return &series->values[field * side->n_runs + reader->run];
}

static void add_states(struct reader *reader, const json_t *row, const json_t *over)
{
	const char *state;
	json_t *figures;

	json_object_foreach(json_object_get(over, "counters"), state, figures) {
		char *name = text_format("state:%s", state);
		struct side_series like = { .subject = SUBJECT_STATE,
					    .owner = owner_of(reader, row, state_keys),
					    .name = name,
					    .unit = reader->side->fields.per_second ? "%" : "ns" };
		long double *sum = value_of_threads(reader, &like, doubt_of_row(row, over));

		*sum = (*sum == SIDE_ABSENT ? 0 : *sum) +
		       row_exact(json_object_get(figures,
						 reader->side->fields.per_second ? "share" : "ns"));
		free(name);
	}
}

static void add_mmu(struct reader *reader, const json_t *row, const json_t *over)
{
	json_t *window;
	size_t i;

	json_array_foreach(json_object_get(over, "mmu"), i, window) {
		const json_t *value = json_object_get(window, "thread_value");
		int64_t ns = llround(row_number(window, "window_ns"));
		char length[UNITS_SIZE],
			*name = text_format("mmu:%s", units_duration(length, (double)ns));
		struct side_series like = { .subject = SUBJECT_MMU,
					    .owner = owner_of(reader, row, no_keys),
					    .name = name,
					    .unit = "%",
					    .window_ns = ns };
		long double *least;

		for (char *space; (space = strchr(name, ' '));)
			memmove(space, space + 1, strlen(space));
		least = value_of_threads(reader, &like, doubt_of_window(row, window));
		value = value ? value : json_object_get(window, "value");
		*least = *least == SIDE_ABSENT ? row_exact(value) : fminl(*least, row_exact(value));
		free(name);
	}
}

static int add_reply(struct reader *reader, const struct saved *saved, const json_t *reply)
{
	json_t *first = saved_first_row(saved, reply), *horizons = json_object_get(first, "over");
	const char *horizon = reader->horizon ? reader->horizon
			      : json_object_size(horizons) == 1
				      ? json_object_iter_key(json_object_iter(horizons))
				      : "total";
	struct saved_rows rows = saved_rows(saved, reply, horizon);

	while (saved_next_row(&rows)) {
		const json_t *over = row_over(rows.row, horizon);

		reader->has_rows = true;
		reader->has_figures |= over != NULL;
		if (over && row_series_kind(rows.row))
			add_series(reader, rows.row, over);
		add_states(reader, rows.row, over);
		add_mmu(reader, rows.row, over);
	}
	doubt_add(&reader->side->doubt, doubt_of_reply(reply));
	json_decref(first);
	return rows.status;
}

int side_read(const struct saved *saved, const char *horizon, struct side_fields fields,
	      struct side *ret)
{
	static const char *const ops[] = { "get", "states", "mmu" };
	struct reader reader = { .side = ret, .horizon = horizon };
	int status = 0;

	*ret = (struct side){ .n_runs = json_array_size(saved->runs),
			      .fields = fields,
			      .owners = json_object() };
	table_init(&ret->table);
	for (; status == 0 && reader.run < ret->n_runs; reader.run++) {
		const json_t *run = json_array_get(saved->runs, reader.run);

		doubt_add(&ret->doubt, doubt_of_run(run));
		for (size_t i = 0; status == 0 && i < sizeof(ops) / sizeof(*ops); i++)
			status = add_reply(&reader, saved, json_object_get(run, ops[i]));
	}
	if (status == 0 && reader.has_rows && !reader.has_figures)
		status = fail("%s has no figures over %s; name a horizon that it has with --over",
			      saved->path, horizon ? horizon : "total");
	buffer_done(&reader.scratch);
	return status;
}

void side_done(struct side *side)
{
	table_done(&side->table);
	for (size_t i = 0; i < side_size(side); i++) {
		free(side_at(side, i)->doubt);
		free(side_at(side, i));
	}
	buffer_done(&side->series);
	json_decref(side->owners);
	free(side->doubt);
}
