/* Queues what has ended, and frees it when it is due. */
#include "daemon/model/expiry.h"

#include "daemon/model/app.h"
#include "daemon/model/process.h"
#include "daemon/model/series.h"

/* Keeps a tick short when thousands of rows are due together. */
#define CELLS_PER_TICK 20000
/* Even under pressure: another slot may still hold writes of a thread that has just ended. */
#define ENDED_MIN_NS NS_PER_S
#define EXPIRED_MAX 1000

static int compare(const void *since, const struct tree_node *node)
{
	return COMPARE(*(const uint64_t *)since, CONTAINER_OF(node, struct expiry, node)->since);
}

void expiry_cancel(struct tree *queue, struct expiry *expiry)
{
	if (expiry->queued)
		tree_remove(queue, &expiry->node);
	expiry->queued = false;
}

void expiry_set(struct tree *queue, struct expiry *expiry, uint64_t since)
{
	expiry_cancel(queue, expiry);
	expiry->since = since;
	expiry->queued = true;
	tree_insert(queue, &expiry->node, &since, compare);
}

static struct expiry *oldest(const struct tree *queue)
{
	struct tree_node *node = tree_first(queue);

	return node ? CONTAINER_OF(node, struct expiry, node) : NULL;
}

/* What ends during a `for` belongs in its reply. */
static bool is_measured(const struct model *model, const struct user *user, uint64_t since)
{
	const struct pin *pin;

	LIST_FOREACH(pin, &model->pins, sibling)
		if (pin->time < since && caller_sees(&pin->caller, user->uid))
			return true;
	return false;
}

static bool has_waited(const struct model *model, const struct expiry *expiry, uint64_t ns)
{
	return model->timeline.now >= expiry->since && model->timeline.now - expiry->since >= ns;
}

static bool is_due(const struct model *model, const struct user *user, const struct expiry *expiry,
		   uint64_t retention)
{
	return has_waited(model, expiry, retention) && !is_measured(model, user, expiry->since);
}

/* Each of these returns the app that has lost something, or NULL if nothing was due. */

static struct app *expire_owner(struct model *model, struct user *user)
{
	struct expiry *expiry = oldest(&user->ended);
	struct owner *owner;
	struct app *app;

	if (!expiry)
		return NULL;
	owner = CONTAINER_OF(expiry, struct owner, expiry);
	app = app_of(owner);
	if (!is_due(model, user, expiry, model->config->retention.ended)) {
		if (!room_is_tight(model, user) || !has_waited(model, expiry, ENDED_MIN_NS))
			return NULL;
		app_drop(model, app, DROP_THREAD_ROWS, 1);
	}
	if (owner->tier == TIER_THREAD)
		thread_free(model, (struct thread *)owner);
	else
		process_free(model, (struct process *)owner);
	return app;
}

void expiry_keep(struct series *series, uint64_t since)
{
	struct user *user = series->app->user;

	expiry_cancel_series(series);
	expiry_set(&user->expired, &series->expiry, since);
	series->is_expired = series->forgotten = true;
	user->n_expired++;
}

void expiry_cancel_series(struct series *series)
{
	struct user *user = series->app->user;

	expiry_cancel(series->is_expired ? &user->expired : &user->unheld, &series->expiry);
	user->n_expired -= series->is_expired;
	series->is_expired = false;
}

static uint64_t cut_in_harvest(struct model *model)
{
	model->is_cut_in_harvest = true;
	return model->last_reset = timeline_cut(&model->timeline);
}

/* The user has some other series or a process, and so stays. */
static void free_expired(struct model *model, struct user *user)
{
	struct expiry *expiry;

	while ((expiry = oldest(&user->expired))) {
		struct series *series = CONTAINER_OF(expiry, struct series, expiry);
		struct app *app = series->app;

		expiry_cancel_series(series);
		series_discard(model, series);
		app_tidy(model, app);
	}
	user->summed_since = cut_in_harvest(model);
}

static struct app *expire_series(struct model *model, struct expiry *expiry)
{
	struct series *series = CONTAINER_OF(expiry, struct series, expiry);
	const struct kind_rules *rules = &kind_rules[series->key.kind];
	struct app *app = series->app;

	if (!app->user->keeps_expired || !rules->steps || rules->is_value) {
		series_discard(model, series);
		return app;
	}
	if (app->user->n_expired >= EXPIRED_MAX)
		free_expired(model, app->user);
	expiry_keep(series, model->timeline.now);
	/* Should it come back, it starts from 0 as if it had been freed. */
	if (series->key.kind != SHM_STATE)
		series->reset = cut_in_harvest(model);
	return app;
}

static struct app *expire_unheld(struct model *model, struct user *user)
{
	struct expiry *expiry = oldest(&user->unheld);
	struct tree_node *next;

	/* Forgotten ones wait for the reply that lists them. */
	if (expiry && expiry->since == EXPIRY_AT_ONCE) {
		next = tree_seek(&user->unheld, &(uint64_t){ EXPIRY_AT_ONCE + 1 }, compare);
		expiry = next ? CONTAINER_OF(next, struct expiry, node) : NULL;
	}
	if (!expiry || !is_due(model, user, expiry, model->config->retention.series))
		return NULL;
	return expire_series(model, expiry);
}

static struct app *expire_any(struct model *model, struct user *user)
{
	struct app *app = expire_owner(model, user);

	return app ? app : expire_unheld(model, user);
}

static struct app *expire_forgotten(struct model *model, struct user *user)
{
	struct expiry *expiry = oldest(&user->unheld);

	return expiry && expiry->since == EXPIRY_AT_ONCE ? expire_series(model, expiry) : NULL;
}

/* Returns whether some user has more. */
static bool expire_users(struct model *model, struct app *(*expire)(struct model *, struct user *))
{
	struct user *user, *next;
	bool has_more = false;

	for (user = LIST_FIRST(&model->all_users); user; user = next) {
		uint64_t enough = model->cells_freed + CELLS_PER_TICK;
		bool user_stays = true;
		struct app *app;

		next = LIST_NEXT(user, sibling);
		while (user_stays && model->cells_freed < enough && (app = expire(model, user))) {
			user_stays = LIST_NEXT(LIST_FIRST(&user->apps), of_user) ||
				     user->ended.root || user->unheld.root;
			app_tidy(model, app);
		}
		has_more = has_more || model->cells_freed >= enough;
	}
	return has_more;
}

void expiry_run(struct model *model)
{
	(void)expire_users(model, expire_any);
	if (model->is_purging)
		expiry_purge(model);
}

void expiry_purge(struct model *model)
{
	model->is_purging = expire_users(model, expire_forgotten);
}

bool expiry_evict(struct model *model, struct user *user)
{
	/* Each eviction restarts a scraper's sums, so they had better be few. */
	size_t most = user->keeps_expired ? EXPIRED_MAX : 1, n = 0;
	struct expiry *expiry;

	for (; n + user->n_expired < most && (expiry = oldest(&user->unheld)) &&
	       is_due(model, user, expiry, model->config->retention.ended);
	     n++) {
		struct app *app = expire_series(model, expiry);

		app_drop(model, app, DROP_SERIES_EVICTED, 1);
		app_tidy(model, app);
	}
	if (user->n_expired == 0)
		return n > 0;
	free_expired(model, user);
	return true;
}
