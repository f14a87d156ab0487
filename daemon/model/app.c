/* Makes and frees users and apps, and counts what they drop. */
#include "daemon/model/app.h"

#include "daemon/core/drops.h"
#include "daemon/model/feed.h"
#include "proto/name.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

const char *model_drop_name(enum model_drop drop)
{
	static const char *const names[MODEL_DROPS] = {
		[DROP_SERIES_OVERFLOWED] = "series_overflowed",
		[DROP_SERIES_REFUSED] = "series_refused",
		[DROP_SERIES_EVICTED] = "series_evicted",
		[DROP_THREAD_ROWS] = "thread_rows",
		[DROP_WRITES] = "writes_refused",
		[DROP_HISTOGRAMS] = "histograms",
		[DROP_PAUSE_LATE] = "pause_late",
		[DROP_PAUSE_ROOM] = "pause_room",
	};

	return names[drop];
}

void app_lose(const struct model *model, struct app *app, const char *cause)
{
	app->last_loss = model->timeline.now;
	(void)snprintf(app->loss_cause, sizeof(app->loss_cause), "%s", cause);
}

void app_drop(struct model *model, struct app *app, enum model_drop drop, uint64_t count)
{
	if (count == 0)
		return;
	drops_add_of_unit(model->drops, model_drop_name(drop), app->user->uid, app->systemd_unit,
			  app->owner.name, count);
	feed_drop(model, app, model_drop_name(drop), count);
	if (drop == DROP_WRITES || drop == DROP_SERIES_REFUSED)
		app_lose(model, app, model_drop_name(drop));
	if (drop == DROP_THREAD_ROWS)
		app->last_merged = app->last_rowless = model->timeline.now;
}

void model_user_dropped(struct model *model, uid_t uid, const char *cause)
{
	for (struct app *app = app_seek(model, ""); app; app = app_next(app))
		if (app->user->uid == uid)
			app_lose(model, app, cause);
}

void app_set_text(struct app *app, char **place, const char *text)
{
	char *copy;

	if (text && *place && strcmp(text, *place) == 0)
		return;
	copy = text ? strdup(text) : NULL;
	if (text && !copy)
		return;
	room_charge(app, (copy ? strlen(copy) : 0) - (*place ? strlen(*place) : 0));
	free(*place);
	*place = copy;
}

static struct user *user_get(struct model *model, uid_t uid)
{
	uint64_t hash = table_hash_number(&model->users, 0, uid);
	struct user *user;

	for (struct table_link *l = table_first(&model->users, hash); l; l = table_next(l))
		if (CONTAINER_OF(l, struct user, link)->uid == uid)
			return CONTAINER_OF(l, struct user, link);
	user = calloc(1, sizeof(*user));
	if (!user)
		return NULL;
	user->uid = uid;
	TAILQ_INIT(&user->waiting);
	table_insert(&model->users, &user->link, hash);
	LIST_INSERT_HEAD(&model->all_users, user, sibling);
	return user;
}

static void user_tidy(struct model *model, struct user *user)
{
	if (!LIST_EMPTY(&user->apps))
		return;
	table_remove(&model->users, &user->link);
	LIST_REMOVE(user, sibling);
	free(user);
}

static int compare(const void *app_key, const struct tree_node *node)
{
	const struct app *app = CONTAINER_OF(node, struct app, node);
	const struct app_key *key = app_key;
	int order = strcmp(key->name, app->owner.name);

	if (order == 0)
		order = COMPARE(key->uid, app->user->uid);
	if (order == 0 && uid_is_dynamic(key->uid))
		order = strcmp(key->systemd_unit, app->systemd_unit ? app->systemd_unit : "");
	order = order ? order : strcmp(key->service, app->service ? app->service : "");
	return order ? order : strcmp(key->labels, app->labels_text);
}

bool app_is(const struct app *app, const struct app_key *key)
{
	return compare(key, &app->node) == 0;
}

void user_name_of(uid_t uid, char ret[USER_NAME_SIZE])
{
	struct passwd entry, *found = NULL;
	char buffer[4096];

	if (getpwuid_r(uid, &entry, buffer, sizeof(buffer), &found) != 0 || !found ||
	    utf8_escape(ret, USER_NAME_SIZE, found->pw_name, strlen(found->pw_name)) >=
		    USER_NAME_SIZE)
		(void)snprintf(ret, USER_NAME_SIZE, "%u", (unsigned)uid);
}

/* The labels and the strings that an app's key adds to it. */
struct app_identity {
	struct app app;
	struct shm_label labels[SHM_LABELS_MAX];
	char strings[];
};

static void set_identity(struct app_identity *block, const struct app_key *key)
{
	char *text = stpcpy(block->strings, key->service) + 1,
	     *pairs = stpcpy(text, key->labels) + 1, *pair;
	struct app *app = &block->app;

	(void)stpcpy(pairs, key->labels);
	app->service = key->service[0] ? block->strings : NULL;
	app->labels_text = text;
	app->labels = block->labels;
	while (app->n_labels < SHM_LABELS_MAX && (pair = strsep(&pairs, ",")) &&
	       strchr(pair, '=')) {
		block->labels[app->n_labels].key = strsep(&pair, "=");
		block->labels[app->n_labels++].value = pair;
	}
}

static struct app *app_new(struct model *model, struct user *user, const struct app_key *key)
{
	size_t size =
		sizeof(struct app_identity) + strlen(key->service) + 2 * strlen(key->labels) + 3;
	struct app_identity *block = calloc(1, size);
	struct app *app = (struct app *)block;

	if (!block)
		return NULL;
	set_identity(block, key);
	app->owner.name = strdup(key->name);
	if (!app->owner.name) {
		free(app);
		return NULL;
	}
	app->user = user;
	app_set_text(app, &app->systemd_unit, key->systemd_unit);
	if (!user->name[0] || uid_is_dynamic(user->uid))
		user_name_of(user->uid, user->name);
	memcpy(app->user_name, user->name, sizeof(app->user_name));
	app->owner.tier = TIER_APP;
	app->owner.id = ++model->last_id;
	app->owner.in[TIER_APP] = &app->owner;
	LIST_INSERT_HEAD(&user->apps, app, of_user);
	room_charge(app, size + strlen(key->name));
	tree_insert(&model->apps, &app->node, key, compare);
	return app;
}

static struct app *app_at(const struct tree_node *node)
{
	return node ? CONTAINER_OF(node, struct app, node) : NULL;
}

struct app *app_get(struct model *model, const struct app_key *key, bool regardless)
{
	struct app *app = app_at(tree_find(&model->apps, key, compare));
	struct user *user = app ? NULL : user_get(model, key->uid);

	if (!user)
		return app;
	if (regardless || user->bytes < model->config->limits.memory_per_user)
		app = app_new(model, user, key);
	user_tidy(model, user);
	return app;
}

bool apps_are_siblings(const struct app *a, const struct app *b)
{
	return a->user == b->user && strcmp(a->owner.name, b->owner.name) == 0 &&
	       (!uid_is_dynamic(a->user->uid) ||
		strcmp(a->systemd_unit ? a->systemd_unit : "",
		       b->systemd_unit ? b->systemd_unit : "") == 0);
}

struct app *app_first_sibling(const struct model *model, const struct app *app)
{
	struct app_key key = { app->owner.name, app->user->uid,
			       app->systemd_unit ? app->systemd_unit : "", "", "" };

	return app_at(tree_seek(&model->apps, &key, compare));
}

const char *service_of(const char *systemd_unit)
{
	const char *suffix = strrchr(systemd_unit, '.');

	return suffix && strcmp(suffix, ".service") == 0 ? systemd_unit : "";
}

struct app_key app_key_of(const struct model *model, const struct model_client *client)
{
	struct app_key key = { client->app, client->uid, client->systemd_unit,
			       service_of(client->systemd_unit), client->labels };
	struct app_key plain = { key.name, key.uid, key.systemd_unit, "", "" };
	size_t n = 0;

	if (tree_find(&model->apps, &key, compare))
		return key;
	for (const struct app *app = app_at(tree_seek(&model->apps, &plain, compare));
	     app && app->user->uid == key.uid && strcmp(app->owner.name, key.name) == 0;
	     app = app_next(app))
		if (++n == APPS_OF_A_NAME_MAX)
			return plain;
	return key;
}

void app_tidy(struct model *model, struct app *app)
{
	struct user *user = app->user;

	room_charge(app, 0);
	if (app->series.root || !LIST_EMPTY(&app->owner.children) || app->readers > 0)
		return;
	drops_forget_app(model->drops, user->uid, app->owner.name);
	mmu_app_release(app);
	tree_remove(&model->apps, &app->node);
	LIST_REMOVE(app, of_user);
	user->bytes -= app->bytes_charged;
	if (user->largest == app)
		user->largest = NULL;
	free(app->owner.name);
	free(app->systemd_unit);
	free(app);
	user_tidy(model, user);
}

struct app *app_seek(const struct model *model, const char *name)
{
	return app_at(tree_seek(&model->apps, &(struct app_key){ name, 0, "", "", "" }, compare));
}

struct app *app_next(const struct app *app)
{
	return app_at(tree_next(&app->node));
}
