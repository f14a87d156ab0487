/* The lives of clients, and the calls of model.h that are about one. */
#include "daemon/model/client.h"

#include "daemon/core/drops.h"
#include "daemon/model/app.h"
#include "daemon/model/expiry.h"
#include "daemon/model/feed.h"
#include "daemon/model/open_timers.h"
#include "daemon/model/process.h"
#include "daemon/model/series.h"

#include <stdlib.h>

struct client *client_find(const struct model *model, uint64_t id)
{
	struct table_link *link;

	for (link = table_first(&model->clients, table_hash_number(&model->clients, 0, id)); link;
	     link = table_next(link))
		if (CONTAINER_OF(link, struct client, link)->identity.id == id)
			return CONTAINER_OF(link, struct client, link);
	return NULL;
}

static void free_strings(const struct model_client *identity)
{
	free((void *)identity->app);
	free((void *)identity->systemd_unit);
	free((void *)identity->labels);
}

static bool copy_identity(struct model_client *copy, const struct model_client *identity)
{
	*copy = *identity;
	copy->app = strdup(identity->app);
	copy->systemd_unit = strdup(identity->systemd_unit ? identity->systemd_unit : "");
	copy->labels = strdup(identity->labels ? identity->labels : "");
	if (copy->app && copy->systemd_unit && copy->labels)
		return true;
	free_strings(copy);
	return false;
}

struct client *client_new(struct model *model, const struct model_client *identity)
{
	struct client *client = calloc(1, sizeof(*client));

	if (!client || !copy_identity(&client->identity, identity)) {
		free(client);
		return NULL;
	}
	client->first_ticks = FIRST_TICKS;
	table_insert(&model->clients, &client->link,
		     table_hash_number(&model->clients, 0, identity->id));
	LIST_INSERT_HEAD(&model->newcomers, client, newcomer);
	return client;
}

static void describe_process(struct model *model, const struct client *client)
{
	const struct model_client *identity = &client->identity;
	struct process *process = client->process;
	struct app *app = app_of(&process->owner);
	struct app_key key = app_key_of(model, identity);

	if (identity->pid_confirmed || !process->pid_confirmed)
		process_set_pid(model, process, identity->pid, identity->pid_confirmed);
	if (!identity->systemd_unit[0])
		return;
	if (!uid_is_dynamic(identity->uid) || app_is(app, &key))
		app_set_text(app, &process->systemd_unit, identity->systemd_unit);
	if (app_is(app, &key) && strcmp(key.service, service_of(identity->systemd_unit)) == 0)
		app_set_text(app, &app->systemd_unit, identity->systemd_unit);
}

static struct process *begin_process(struct model *model, struct app *app,
				     const struct model_client *identity)
{
	uint64_t now = model->timeline.now, start = model_at(model, identity->start);
	struct birth birth = { start < now ? start : now, now };
	struct process *process =
		room_is_left(model, app, ROOM_TOTALS) ? process_new(model, app, birth) : NULL;
	bool was_dead = app->n_processes == 1 && app->last_end <= model->feed.until;

	if (!process)
		return NULL;
	app->unfed.started++;
	if (app->unfed.since ? birth.start < app->unfed.since : was_dead)
		app->unfed.since = birth.start > app->last_end || app->unfed.since ? birth.start
										   : app->last_end;
	return process;
}

static void attach(struct model *model, struct client *client)
{
	const struct model_client *identity = &client->identity;
	struct app_key key = app_key_of(model, identity);
	struct app *app = app_get(model, &key, false);

	if (!app)
		return;
	if (identity->pid_confirmed)
		client->process = process_find(model, app, identity->pid);
	if (!client->process)
		client->process = begin_process(model, app, identity);
	if (!client->process) {
		app_tidy(model, app);
		return;
	}
	LIST_INSERT_HEAD(&client->process->clients, client, sibling);
	client->ordinal = client->process->clients_made++;
	describe_process(model, client);
	binding_add_other(model, client);
}

struct client *client_harvested(struct model *model, uint64_t id)
{
	struct client *client = client_find(model, id);

	if (client && !client->process && model->mono != 0)
		attach(model, client);
	return client && client->process ? client : NULL;
}

void client_settle_in(struct client *client)
{
	if (client->first_ticks > 0)
		LIST_REMOVE(client, newcomer);
	client->first_ticks = 0;
}

void clients_tick(struct model *model)
{
	for (struct client *client = LIST_FIRST(&model->newcomers), *next; client; client = next) {

		next = LIST_NEXT(client, newcomer);
		if (client->process && (client->has_writes || client->first_ticks == 1))
			client_settle_in(client);
		else if (client->process)
			client->first_ticks--;
	}
}

void clients_settle(struct model *model)
{
	struct client *client;

	LIST_FOREACH(client, &model->newcomers, newcomer)
		if (!client->process)
			(void)client_harvested(model, client->identity.id);
}

static void retire(struct model *model, struct client *client)
{
	if (client->identity.id != 0)
		table_remove(&model->clients, &client->link);
	client->identity.id = 0;
	client_settle_in(client);
}

void client_free(struct model *model, struct client *client)
{
	struct binding *binding;

	retire(model, client);
	for (uint32_t index = 0; (binding = handle_map_next(&client->bindings, &index));)
		binding_free(model, binding);
	if (client->process) {
		open_timers_free(client);
		handle_map_done(&client->bindings, &app_of(&client->process->owner)->bytes);
		LIST_REMOVE(client, sibling);
	}
	free_strings(&client->identity);
	free(client);
}

/* Frees what only this client has announced, and nobody has written to. */
static void withdraw_series(struct model *model, struct client *client)
{
	struct binding *binding;

	for (uint32_t index = 0; (binding = handle_map_next(&client->bindings, &index));) {
		const struct cell *process_cell = binding->process_cell, *app_cell;
		struct series *series = process_cell ? process_cell->series : NULL;

		binding_free(model, binding);
		if (!series || series->holders > 0)
			continue;
		app_cell = TAILQ_FIRST(&series->cells[TIER_APP]);
		if (!series_is_written(series) && app_cell->birth.seen >= process_cell->birth.seen)
			series_discard(model, series);
	}
}

/* Until it writes, a client can leave no trace in the app that it first gave. */
static void move(struct model *model, struct client *old, const struct model_client *identity)
{
	struct process *process = old->process;
	struct app *app = app_of(&process->owner);
	struct binding *binding;
	struct client *client;

	retire(model, old);
	client = client_new(model, identity) ? client_harvested(model, identity->id) : NULL;
	for (uint32_t index = 0; client && (binding = handle_map_next(&old->bindings, &index));)
		binding_copy(model, binding, client);
	withdraw_series(model, old);
	client_free(model, old);
	if (!LIST_EMPTY(&process->clients))
		return;
	process->last_end = model->timeline.now;
	process_end(model, process);
	if (!process->has_writes && app->unfed.started > 0 && app->unfed.exited > 0) {
		app->unfed.started--;
		app->unfed.exited--;
	}
	if (!process->has_writes)
		process_free(model, process);
	app_tidy(model, app);
}

static bool belongs_elsewhere(const struct model *model, const struct client *client,
			      const struct model_client *identity)
{
	const struct app *app = app_of(&client->process->owner);
	struct app_key key = app_key_of(model, identity);
	const struct process *twin;

	if (!app_is(app, &key))
		return true;
	twin = identity->pid_confirmed ? process_find(model, app, identity->pid) : NULL;
	return twin && twin != client->process;
}

void model_client(struct model *model, const struct model_client *client)
{
	struct client *known = client_find(model, client->id);
	struct model_client identity;

	if (client->id == 0)
		return;
	if (!known) {
		(void)client_new(model, client);
		return;
	}
	if (!copy_identity(&identity, client))
		return;
	if (known->process && !known->has_writes && model->mono != 0 &&
	    belongs_elsewhere(model, known, &identity)) {
		move(model, known, &identity);
		free_strings(&identity);
		return;
	}
	free_strings(&known->identity);
	known->identity = identity;
	if (known->process)
		describe_process(model, known);
}

static void end_threads(struct model *model, const struct client *client, uint64_t end)
{
	struct owner *child;

	LIST_FOREACH(child, &client->process->owner.children, sibling) {
		struct thread *thread = (struct thread *)child;

		if (child->tier != TIER_THREAD || thread->client != client)
			continue;
		if (child->end == 0)
			thread_end_with_process(model, thread, end);
		thread_uncache_all(thread);
		thread->client = NULL;
	}
}

static void end_client(struct model *model, uint64_t client, uint64_t time, bool is_reboot)
{
	struct client *ended = client_harvested(model, client);
	uint64_t now = model->timeline.now, end = time ? model_at(model, time) : now;
	struct process *process;
	bool is_last;

	if (!ended) {
		ended = client_find(model, client);
		if (ended)
			client_free(model, ended);
		return;
	}
	process = ended->process;
	if (end < process->owner.birth.start || end > now)
		end = now;
	is_last = LIST_FIRST(&process->clients) == ended && !LIST_NEXT(ended, sibling);
	if (is_last && !is_reboot)
		client_sample_unended(model, ended, end);
	end_threads(model, ended, end);
	if (end > process->last_end)
		process->last_end = end;
	if (is_last)
		process_end(model, process);
	else
		bindings_withdraw_levels(model, ended);
	client_free(model, ended);
}

void model_client_end(struct model *model, uint64_t client, uint64_t time)
{
	end_client(model, client, time, false);
}

void model_client_crashed(struct model *model, uint64_t client)
{
	struct client *known = client_harvested(model, client);

	if (known)
		known->process->has_crashed = true;
}

void model_client_folded(struct model *model, uint64_t client, uint32_t n, uint32_t crashed)
{
	struct client *known = client_harvested(model, client);
	struct app *app = known ? app_of(&known->process->owner) : NULL;

	if (!app)
		return;
	/* Its own process counts as one of them. */
	known->process->has_crashed = crashed > 0;
	app->unfed.started += n - 1;
	app->unfed.crashed += crashed - (crashed > 0);
	app->unfed.exited += n - crashed - (crashed == 0);
}

void clients_end_all(struct model *model)
{
	for (struct table_link *link = table_walk(&model->clients, NULL), *next; link;
	     link = next) {
		next = table_walk(&model->clients, link);
		end_client(model, CONTAINER_OF(link, struct client, link)->identity.id, 0, true);
	}
}

void model_series(struct model *model, uint64_t client, const struct shm_series *series)
{
	struct client *known = client_harvested(model, client);

	if (known)
		binding_announce(model, known, series);
	else
		client_refuse(model, client, DROP_SERIES_REFUSED);
}

void model_switch(struct model *model, uint64_t client, uint32_t handle, bool enabled)
{
	struct client *known = client_find(model, client);
	struct binding *binding = known ? binding_find(known, handle) : NULL;

	if (binding)
		binding_set_disabled(model, binding, !enabled);
}

void model_lost(struct model *model, uint64_t client)
{
	struct client *known = client_harvested(model, client);

	if (known)
		mmu_lost(known->process, 0);
}

void model_dropped(struct model *model, uint64_t client, const char *cause)
{
	struct client *known = client_harvested(model, client);

	if (known)
		app_lose(model, app_of(&known->process->owner), cause);
}

void model_count_drop(struct model *model, uint64_t client, const char *cause, uint64_t count)
{
	struct client *known = client_harvested(model, client);

	if (known)
		feed_drop(model, app_of(&known->process->owner), cause, count);
}

void client_refuse(struct model *model, uint64_t id, enum model_drop drop)
{
	const struct client *client = client_find(model, id);

	if (!client)
		return;
	drops_add_of_unit(model->drops, model_drop_name(drop), client->identity.uid,
			  client->identity.systemd_unit, NULL, 1);
	for (struct app *app = app_seek(model, client->identity.app);
	     app && strcmp(app->owner.name, client->identity.app) == 0; app = app_next(app))
		if (app->user->uid == client->identity.uid)
			app_lose(model, app, model_drop_name(drop));
}

void model_kernel(struct model *model, uint64_t client, uint64_t serial,
		  const struct model_kernel *kernel)
{
	struct client *known = client_harvested(model, client);
	struct thread *thread;

	thread = known ? thread_find(model, known->process->owner.id,
				     client_thread_id(known, serial))
		       : NULL;
	if (!thread)
		return;
	if (kernel->tid != 0)
		thread->tid = kernel->tid;
	if (kernel->name)
		app_set_text(app_of(&thread->owner), &thread->owner.name, kernel->name);
	if (kernel->has_schedstat && thread->owner.end == 0)
		thread_schedstat(model, thread, kernel->cpu_ns, kernel->wait_ns, false);
}

void model_each_thread(struct model *model, uint64_t client,
		       void (*visit)(void *context, uint64_t serial, pid_t own_tid), void *context)
{
	const struct client *known = client_find(model, client);
	const struct owner *child;

	if (!known || !known->process)
		return;
	LIST_FOREACH(child, &known->process->owner.children, sibling) {
		const struct thread *thread = (const struct thread *)child;

		if (child->tier == TIER_THREAD && thread->client == known && child->end == 0)
			visit(context, thread->serial, thread->own_tid);
	}
}
