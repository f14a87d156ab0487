#include "daemon/tally/app.h"

#include "daemon/drops.h"
#include "daemon/mmu/mmu.h"
#include "daemon/tally/user.h"

#include <stdlib.h>

const char *tally_drop_name(enum tally_drop drop)
{
	static const char *const names[TALLY_DROPS] = {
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

void app_drop(struct tally *tally, const struct app *app, enum tally_drop drop, uint64_t count)
{
	if (count > 0)
		drops_add(tally->drops, tally_drop_name(drop), app->user->uid, app->owner.name,
			  count);
}

bool user_is_tight(const struct tally *tally, const struct user *user)
{
	return user->bytes >= tally->config->limits.memory_per_user / 8 * 7;
}

bool user_is_full(const struct tally *tally, const struct user *user)
{
	return user->bytes >= tally->config->limits.memory_per_user;
}

void user_set_text(struct user *user, char **place, const char *text)
{
	char *copy;

	if (text && *place && strcmp(text, *place) == 0)
		return;
	copy = text ? strdup(text) : NULL;
	if (text && !copy)
		return;
	user->bytes += (copy ? strlen(copy) : 0) - (*place ? strlen(*place) : 0);
	free(*place);
	*place = copy;
}

static struct user *user_get(struct tally *tally, uid_t uid)
{
	uint64_t hash = table_hash_number(&tally->users, 0, uid);
	struct user *user;

	for (struct table_link *l = table_first(&tally->users, hash); l; l = table_next(l))
		if (CONTAINER_OF(l, struct user, link)->uid == uid)
			return CONTAINER_OF(l, struct user, link);
	user = calloc(1, sizeof(*user));
	if (!user)
		return NULL;
	user->uid = uid;
	table_insert(&tally->users, &user->link, hash);
	LIST_INSERT_HEAD(&tally->all_users, user, sibling);
	return user;
}

static void user_tidy(struct tally *tally, struct user *user)
{
	if (user->n_apps > 0)
		return;
	table_remove(&tally->users, &user->link);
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
	return order;
}

bool app_is(const struct app *app, const struct app_key *key)
{
	return compare(key, &app->node) == 0;
}

static struct app *app_new(struct tally *tally, struct user *user, const struct app_key *key)
{
	struct app *app = calloc(1, sizeof(*app));

	if (!app)
		return NULL;
	user_set_text(user, &app->owner.name, key->name);
	if (!app->owner.name) {
		free(app);
		return NULL;
	}
	user_set_text(user, &app->systemd_unit, key->systemd_unit);
	if (!user->name[0] || uid_is_dynamic(user->uid))
		user_name_of(user->uid, user->name, sizeof(user->name));
	memcpy(app->user_name, user->name, sizeof(app->user_name));
	app->owner.tier = TIER_APP;
	app->owner.id = ++tally->last_id;
	app->owner.in[TIER_APP] = &app->owner;
	app->user = user;
	user->n_apps++;
	user->bytes += sizeof(*app);
	tree_insert(&tally->apps, &app->node, key, compare);
	return app;
}

static struct app *app_at(const struct tree_node *node)
{
	return node ? CONTAINER_OF(node, struct app, node) : NULL;
}

struct app *app_get(struct tally *tally, const struct app_key *key, bool regardless)
{
	struct app *app = app_at(tree_find(&tally->apps, key, compare));
	struct user *user = app ? NULL : user_get(tally, key->uid);

	if (!user)
		return app;
	if (regardless || !user_is_full(tally, user))
		app = app_new(tally, user, key);
	user_tidy(tally, user);
	return app;
}

void app_tidy(struct tally *tally, struct app *app)
{
	struct user *user = app->user;

	if (app->series.root || !LIST_EMPTY(&app->owner.children) || app->readers > 0)
		return;
	drops_forget_app(tally->drops, user->uid, app->owner.name);
	mmu_set_release(tally->mmu, app->owner.id);
	tree_remove(&tally->apps, &app->node);
	user_set_text(user, &app->owner.name, NULL);
	user_set_text(user, &app->systemd_unit, NULL);
	user->n_apps--;
	user->bytes -= sizeof(*app);
	free(app);
	user_tidy(tally, user);
}

struct app *app_seek(const struct tally *tally, const char *name)
{
	return app_at(tree_seek(&tally->apps, &(struct app_key){ name, 0, "" }, compare));
}

struct app *app_next(const struct app *app)
{
	return app_at(tree_next(&app->node));
}
