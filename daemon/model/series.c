/* Orders, admits and frees the series of an app. */
#include "daemon/model/series.h"

#include "daemon/model/app.h"
#include "daemon/model/cell.h"
#include "daemon/model/client.h"
#include "daemon/model/expiry.h"
#include "daemon/model/exported.h"
#include "daemon/model/feed.h"
#include "daemon/model/process.h"
#include "daemon/model/worst.h"

#include <stdio.h>
#include <stdlib.h>

#define EVICTIONS_PER_SERIES 8
/* However full the daemon is, each user may have this part of its series; and each app, of its
 * user's. */
#define ASSURED_PART 64

#define NAMED(text) .name = (text), .unit = "", .numerator = "", .denominator = "", .fields = ""

const struct series_key series_other = { NAMED("other"), .kind = SHM_STATE };

/* Whether it can go into an overflow series, and be a side of a ratio. */
static bool is_metric(enum shm_kind kind)
{
	return kind_rules[kind].steps && kind_rules[kind].has_labels;
}

struct series_key series_key_of(const struct shm_series *announced)
{
	struct series_key key = { NAMED(announced->name), .kind = announced->kind };

	if (kind_rules[key.kind].has_labels) {
		key.labels = announced->labels;
		key.n_labels = announced->n_labels;
		key.unit = announced->unit;
	}
	if (key.kind == SHM_RATIO) {
		key.numerator = announced->numerator;
		key.denominator = announced->denominator;
	}
	if (key.kind == SHM_PHASE)
		key.phase_kind = announced->phase_kind;
	if (key.kind == SHM_EVENT)
		key.fields = announced->fields;
	return key;
}

static int compare_labels(const struct series_key *a, const struct series_key *b)
{
	int order = 0;

	for (size_t i = 0; order == 0 && i < a->n_labels && i < b->n_labels; i++) {
		order = strcmp(a->labels[i].key, b->labels[i].key);
		if (order == 0)
			order = strcmp(a->labels[i].value, b->labels[i].value);
	}
	return order ? order : COMPARE(a->n_labels, b->n_labels);
}

static int compare(const void *key, const struct tree_node *node)
{
	const struct series_key *a = key, *b = &CONTAINER_OF(node, struct series, node)->key;
	int order = strcmp(a->name, b->name);

	order = order ? order : compare_labels(a, b);
	order = order ? order : COMPARE(a->kind, b->kind);
	order = order ? order : COMPARE(a->phase_kind, b->phase_kind);
	order = order ? order : COMPARE(b->automatic, a->automatic);
	order = order ? order : strcmp(a->unit, b->unit);
	order = order ? order : strcmp(a->numerator, b->numerator);
	order = order ? order : strcmp(a->denominator, b->denominator);
	return order ? order : strcmp(a->fields, b->fields);
}

static struct series *series_at(const struct tree_node *node)
{
	return node ? CONTAINER_OF(node, struct series, node) : NULL;
}

struct series *series_find(const struct app *app, const struct series_key *key)
{
	return series_at(tree_find(&app->series, key, compare));
}

struct series *series_seek(const struct app *app, const char *name)
{
	return series_at(tree_seek(&app->series, &(struct series_key){ NAMED(name) }, compare));
}

/* Each stem of each name sets a bit. None is ever cleared: a stale one costs only a search. */
static size_t bit_of(const char *stem, size_t length)
{
	static const struct table unkeyed;

	return (size_t)(table_hash(&unkeyed, 0, stem, length) % STEM_BITS);
}

bool series_may_have(const struct app *app, const char *stem, size_t length)
{
	size_t bit = bit_of(stem, length);

	return app->stems[bit / 64] >> bit % 64 & 1;
}

static void note_stems(struct app *app, const char *name)
{
	for (const char *end = name; *end;) {
		size_t bit;

		end = strchrnul(end + 1, '.');
		bit = bit_of(name, (size_t)(end - name));
		app->stems[bit / 64] |= UINT64_C(1) << bit % 64;
	}
}

struct series *series_seek_label(struct series *series, struct shm_label label)
{
	struct shm_label labels[SHM_LABELS_MAX];
	struct series_key key = { NAMED(series->key.name), .labels = labels };
	size_t i = 0;
	int order;

	for (; i < series->key.n_labels && strcmp(series->labels[i].key, label.key) < 0; i++)
		labels[i] = series->labels[i];
	if (i == series->key.n_labels)
		return series;
	order = strcmp(series->labels[i].key, label.key);
	order = order ? order : strcmp(series->labels[i].value, label.value);
	if (order == 0)
		return series;
	/* No valid text comes after this byte. */
	labels[i] = order < 0 ? label : (struct shm_label){ "\xff", "" };
	key.n_labels = i + 1;
	return series_at(tree_seek(&series->app->series, &key, compare));
}

struct series *series_next(const struct series *series)
{
	return series_at(tree_next(&series->node));
}

bool series_is_declared(const struct series *series)
{
	return !series->key.automatic && compare(&series_other, &series->node) != 0;
}

bool series_is_written(const struct series *series)
{
	const struct cell *cell = TAILQ_FIRST(&series->cells[TIER_APP]);

	return cell && (cell->lender || cell->window.steps || cell->column);
}

bool series_is_overruled(const struct series *series)
{
	const struct series *next = series->key.automatic ? series_next(series) : NULL;

	return next && next->key.kind == SHM_RATIO && !next->forgotten &&
	       strcmp(next->key.name, series->key.name) == 0;
}

/* Copies a string to space + *size, and moves that on. With `space` NULL, it only measures. */
static const char *place(char *space, size_t *size, const char *text)
{
	size_t length = strlen(text) + 1;

	if (length == 1)
		return "";
	*size += length;
	return space ? memcpy(space + *size - length, text, length) : text;
}

/* Returns the size of a series with this key, and copies the key into `series` unless NULL. */
static size_t lay_out(struct series *series, const struct series_key *key)
{
	size_t size = sizeof(*series) + key->n_labels * sizeof(series->labels[0]);
	struct series_key copy = *key;
	char *space = (char *)series;

	copy.name = place(space, &size, key->name);
	for (size_t i = 0; i < key->n_labels; i++) {
		struct shm_label label = { place(space, &size, key->labels[i].key), NULL };

		label.value = place(space, &size, key->labels[i].value);
		if (series)
			series->labels[i] = label;
	}
	copy.unit = place(space, &size, key->unit);
	copy.numerator = place(space, &size, key->numerator);
	copy.denominator = place(space, &size, key->denominator);
	copy.fields = place(space, &size, key->fields);
	if (series) {
		series->key = copy;
		series->key.labels = series->labels;
	}
	return size;
}

static void count_in(struct model *model, const struct series *series, size_t change)
{
	if (!series_is_declared(series))
		return;
	model->n_series += change;
	series->app->n_series += change;
	series->app->user->n_series += change;
}

struct series *series_new(struct model *model, struct app *app, const struct series_key *key)
{
	struct series *series = calloc(1, lay_out(NULL, key));

	if (!series)
		return NULL;
	series->bytes = lay_out(series, key);
	series->id = ++model->last_id;
	series->app = app;
	for (enum tier tier = 0; tier < TIERS; tier++)
		TAILQ_INIT(&series->cells[tier]);
	room_charge(app, series->bytes);
	tree_insert(&app->series, &series->node, key, compare);
	note_stems(app, key->name);
	count_in(model, series, 1);
	feed_series_made(model, series);
	if (key->kind == SHM_STATE) {
		series->reset = app->states_reset;
		LIST_INSERT_HEAD(&app->states, series, sibling);
	}
	if (!key->automatic)
		expiry_set(&app->user->unheld, &series->expiry, model->timeline.now);
	return series;
}

/* The names that go with X.attempt or X.success, and the key of their ratio. */
struct ratio_pair {
	char attempt[SHM_NAME_MAX + 1];
	char success[SHM_NAME_MAX + 1];
	char name[SHM_NAME_MAX + 1];
	struct series_key ratio;
};

static bool pair_of(const struct series_key *key, struct ratio_pair *ret)
{
	const char *dot = strrchr(key->name, '.');
	int stem = dot ? (int)(dot - key->name) : 0;

	if (key->kind != SHM_COUNTER || !dot ||
	    (strcmp(dot, ".attempt") != 0 && strcmp(dot, ".success") != 0))
		return false;
	(void)snprintf(ret->attempt, sizeof(ret->attempt), "%.*s.attempt", stem, key->name);
	(void)snprintf(ret->success, sizeof(ret->success), "%.*s.success", stem, key->name);
	(void)snprintf(ret->name, sizeof(ret->name), "%.*s.ratio", stem, key->name);
	ret->ratio = (struct series_key){ NAMED(ret->name), .kind = SHM_RATIO, .automatic = true };
	ret->ratio.numerator = ret->success;
	ret->ratio.denominator = ret->attempt;
	return true;
}

static bool has_name(const struct app *app, const char *name)
{
	const struct series *series = series_seek(app, name);

	return series && strcmp(series->key.name, name) == 0;
}

/* One ratio stands for all the label sets of a pair, and lasts as long as both names do. */
static void maintain_ratio(struct model *model, struct app *app, const struct ratio_pair *pair)
{
	bool wanted = has_name(app, pair->attempt) && has_name(app, pair->success);
	struct series *ratio = series_find(app, &pair->ratio);

	if (wanted && ratio)
		expiry_cancel(&app->user->unheld, &ratio->expiry);
	else if (wanted)
		(void)series_new(model, app, &pair->ratio);
	else if (ratio)
		series_discard(model, ratio);
}

/* The limits of series may be passed: by a sixteenth for an app that has few, and by an eighth for
 * overflow series. */
static bool has_room(const struct model *model, struct app *app, bool is_overflow)
{
	uint64_t own = model->config->limits.series_per_user, all = model->config->limits.series;
	uint64_t assured = all / ASSURED_PART;

	if (is_overflow) {
		own += own / 8 + 1;
		all += all / 8 + 1;
	} else if (app->n_series < (own < all ? own : all) / ASSURED_PART) {
		own += own / 16;
		all += all / 16;
	}
	return room_is_left(model, app, is_overflow ? ROOM_TOTALS : ROOM_SERIES) &&
	       app->user->n_series < own &&
	       (model->n_series < all || app->user->n_series < assured);
}

static struct series *admit(struct model *model, struct app *app, const struct series_key *key,
			    bool is_overflow)
{
	struct series *series = series_find(app, key);
	struct ratio_pair pair;

	if (series)
		return series;
	for (int i = 0; !has_room(model, app, is_overflow); i++)
		if (i == EVICTIONS_PER_SERIES || !expiry_evict(model, app->user))
			return NULL;
	series = series_new(model, app, key);
	if (series && pair_of(key, &pair))
		maintain_ratio(model, app, &pair);
	return series;
}

struct series *series_admit(struct model *model, struct app *app, const struct series_key *key)
{
	return admit(model, app, key, false);
}

struct series *series_admit_overflow(struct model *model, struct app *app,
				     const struct series_key *key)
{
	static const struct shm_label overflow = { "overflow", "true" };
	struct series_key shared = *key;
	struct series *series;

	shared.labels = &overflow;
	shared.n_labels = 1;
	series = is_metric(key->kind) ? admit(model, app, &shared, true) : NULL;
	app_drop(model, app, series ? DROP_SERIES_OVERFLOWED : DROP_SERIES_REFUSED, 1);
	return series;
}

void series_hold(struct series *series)
{
	series->holders++;
	expiry_cancel_series(series);
}

void series_let_go(struct model *model, struct series *series)
{
	if (--series->holders == 0)
		expiry_set(&series->app->user->unheld, &series->expiry, model->timeline.now);
}

void series_free(struct model *model, struct series *series)
{
	while (!LIST_EMPTY(&series->bindings))
		binding_free(model, LIST_FIRST(&series->bindings));
	for (enum tier tier = 0; tier < TIERS; tier++)
		for (struct cell *cell = TAILQ_FIRST(&series->cells[tier]), *next; cell;
		     cell = next) {
			struct owner *owner = cell->owner;

			next = TAILQ_NEXT(cell, of_series);
			cell_free(model, cell);
			if (owner->app_group == owner)
				app_group_tidy(model, owner);
		}
	if (series->unsettled || series->key.kind == SHM_STATE)
		LIST_REMOVE(series, sibling);
	expiry_cancel_series(series);
	count_in(model, series, (size_t)-1);
	feed_series_freed(model, series);
	worst_free(series);
	exported_free(series);
	tree_remove(&series->app->series, &series->node);
	app_set_text(series->app, &series->help, NULL);
	room_charge(series->app, -series->bytes);
	free(series);
}

void series_discard(struct model *model, struct series *series)
{
	struct app *app = series->app;
	struct ratio_pair pair;
	bool paired = pair_of(&series->key, &pair);

	if (series->readers > 0) {
		expiry_cancel_series(series);
		/* Later than now, so that a zero retention does not find it due again. */
		expiry_set(&app->user->unheld, &series->expiry, model->timeline.now + 1);
		return;
	}
	feed_series_last(model, series);
	series_free(model, series);
	if (paired)
		maintain_ratio(model, app, &pair);
}

struct number series_merge(const struct series *series, struct number a, struct number b)
{
	if (series->merge == SHM_MERGE_SUM)
		return number_add(a, b);
	return series->merge == SHM_MERGE_MAX ? number_max(a, b) : number_min(a, b);
}

int series_each_of_side(const struct app *app, const char *side,
			int (*visit)(void *context, struct series *series), void *context)
{
	int r = 0;

	for (size_t length; r == 0 && *side; side += length + (side[length] == '+')) {
		char name[SHM_NAME_MAX + 1];

		length = strcspn(side, "+");
		(void)snprintf(name, sizeof(name), "%.*s", (int)length, side);
		for (struct series *series = series_seek(app, name);
		     r == 0 && series && strcmp(series->key.name, name) == 0;
		     series = series_next(series))
			if (is_metric(series->key.kind))
				r = visit(context, series);
	}
	return r;
}
