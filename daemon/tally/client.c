#include "daemon/tally/client.h"

#include "daemon/drops.h"
#include "daemon/mmu/mmu.h"
#include "daemon/tally/app.h"
#include "daemon/tally/expiry.h"
#include "daemon/tally/process.h"
#include "daemon/tally/series.h"

#include <stdlib.h>

struct client *client_find(const struct tally *tally, uint64_t id)
{
	struct table_link *link;

	for (link = table_first(&tally->clients, table_hash_number(&tally->clients, 0, id)); link;
	     link = table_next(link))
		if (CONTAINER_OF(link, struct client, link)->identity.id == id)
			return CONTAINER_OF(link, struct client, link);
	return NULL;
}

static void free_strings(const struct tally_client *identity)
{
	free((void *)identity->app);
	free((void *)identity->systemd_unit);
}

static bool copy_identity(struct tally_client *copy, const struct tally_client *identity)
{
	*copy = *identity;
	copy->app = strdup(identity->app);
	copy->systemd_unit = strdup(identity->systemd_unit ? identity->systemd_unit : "");
	if (copy->app && copy->systemd_unit)
		return true;
	free_strings(copy);
	return false;
}

struct client *client_new(struct tally *tally, const struct tally_client *identity)
{
	struct client *client = calloc(1, sizeof(*client));

	if (!client || !copy_identity(&client->identity, identity)) {
		free(client);
		return NULL;
	}
	client->first_ticks = FIRST_TICKS;
	table_insert(&tally->clients, &client->link,
		     table_hash_number(&tally->clients, 0, identity->id));
	LIST_INSERT_HEAD(&tally->newcomers, client, newcomer);
	return client;
}

static struct app_key key_of(const struct tally_client *identity)
{
	return (struct app_key){ identity->app, identity->uid, identity->systemd_unit };
}

static void describe_process(struct tally *tally, const struct client *client)
{
	const struct tally_client *identity = &client->identity;
	struct process *process = client->process;
	struct app *app = app_of(&process->owner);

	if (identity->pid_confirmed || !process->pid_confirmed)
		process_set_pid(tally, process, identity->pid, identity->pid_confirmed);
	if (identity->systemd_unit[0] &&
	    app_is(app,
		   &(struct app_key){ identity->app, identity->uid, identity->systemd_unit })) {
		user_set_text(app->user, &process->systemd_unit, identity->systemd_unit);
		user_set_text(app->user, &app->systemd_unit, identity->systemd_unit);
	}
}

static struct process *begin_process(struct tally *tally, struct app *app,
				     const struct tally_client *identity)
{
	uint64_t now = tally->timeline.now, start = tally_at(tally, identity->start);
	struct birth birth = { start < now ? start : now, now };
	struct process *process =
		user_is_full(tally, app->user) ? NULL : process_new(tally, app, birth);

	if (process)
		mmu_process_begin(tally->mmu, process->owner.id, app->owner.id, identity->uid,
				  tally_mono(tally, birth.start), identity->clock_unsure);
	return process;
}

static void attach(struct tally *tally, struct client *client)
{
	const struct tally_client *identity = &client->identity;
	struct app_key key = key_of(identity);
	struct app *app = app_get(tally, &key, false);

	if (!app)
		return;
	if (identity->pid_confirmed)
		client->process = process_find(tally, app, identity->pid);
	if (!client->process)
		client->process = begin_process(tally, app, identity);
	if (!client->process) {
		app_tidy(tally, app);
		return;
	}
	LIST_INSERT_HEAD(&client->process->clients, client, sibling);
	client->ordinal = client->process->clients_made++;
	describe_process(tally, client);
	binding_add_other(tally, client);
}

struct client *client_harvested(struct tally *tally, uint64_t id)
{
	struct client *client = client_find(tally, id);

	if (client && !client->process && tally->mono != 0)
		attach(tally, client);
	return client && client->process ? client : NULL;
}

void client_settle_in(struct client *client)
{
	if (client->first_ticks > 0)
		LIST_REMOVE(client, newcomer);
	client->first_ticks = 0;
}

void clients_tick(struct tally *tally)
{
	for (struct client *client = LIST_FIRST(&tally->newcomers), *next; client; client = next) {
		bool is_caught_up = client->has_writes && client->first_ticks < LATE_TICKS;

		next = LIST_NEXT(client, newcomer);
		if (client->process && (is_caught_up || client->first_ticks == 1))
			client_settle_in(client);
		else if (client->process)
			client->first_ticks--;
	}
}

void clients_settle(struct tally *tally)
{
	struct client *client;

	LIST_FOREACH(client, &tally->newcomers, newcomer)
		if (!client->process)
			(void)client_harvested(tally, client->identity.id);
}

static void retire(struct tally *tally, struct client *client)
{
	if (client->identity.id != 0)
		table_remove(&tally->clients, &client->link);
	client->identity.id = 0;
	client_settle_in(client);
}

void client_free(struct tally *tally, struct client *client)
{
	struct binding *binding;

	retire(tally, client);
	for (uint32_t index = 0; (binding = slots_next(&client->bindings, &index));)
		binding_free(tally, binding);
	if (client->process) {
		slots_done(&client->bindings, &app_of(&client->process->owner)->user->bytes);
		LIST_REMOVE(client, sibling);
	}
	free_strings(&client->identity);
	free(client);
}

/* Frees what only this client has announced, and nobody has written to. */
static void withdraw_series(struct tally *tally, struct client *client)
{
	struct binding *binding;

	for (uint32_t index = 0; (binding = slots_next(&client->bindings, &index));) {
		const struct cell *member = binding->member, *whole;
		struct series *series = member ? member->series : NULL;

		binding_free(tally, binding);
		if (!series || series->holders > 0)
			continue;
		whole = TAILQ_FIRST(&series->cells[TIER_APP]);
		if (!whole->source && !whole->window.steps && !whole->column &&
		    whole->birth.seen >= member->birth.seen)
			series_discard(tally, series);
	}
}

/* Until it writes, a client can leave no trace in the app that it first gave. */
static void move(struct tally *tally, struct client *old, const struct tally_client *identity)
{
	struct process *process = old->process;
	struct app *app = app_of(&process->owner);
	struct shm_series announced;
	struct binding *binding;
	struct client *client;

	retire(tally, old);
	client = client_new(tally, identity) ? client_harvested(tally, identity->id) : NULL;
	for (uint32_t index = 0; client && (binding = slots_next(&old->bindings, &index));) {
		bool disabled = binding->disabled;

		binding_describe(binding, &announced);
		binding_announce(tally, client, &announced);
		binding = binding_find(client, announced.handle);
		if (binding)
			binding_set_disabled(tally, binding, disabled);
	}
	withdraw_series(tally, old);
	client_free(tally, old);
	if (!LIST_EMPTY(&process->clients))
		return;
	process->last_end = tally->timeline.now;
	process_end(tally, process);
	if (!process->has_writes)
		process_free(tally, process);
	app_tidy(tally, app);
}

static bool belongs_elsewhere(const struct tally *tally, const struct client *client,
			      const struct tally_client *identity)
{
	const struct app *app = app_of(&client->process->owner);
	struct app_key key = key_of(identity);
	const struct process *twin;

	if (!app_is(app, &key))
		return true;
	twin = identity->pid_confirmed ? process_find(tally, app, identity->pid) : NULL;
	return twin && twin != client->process;
}

void tally_client(struct tally *tally, const struct tally_client *client)
{
	struct client *known = client_find(tally, client->id);
	struct tally_client identity;

	if (client->id == 0)
		return;
	if (!known) {
		(void)client_new(tally, client);
		return;
	}
	if (!copy_identity(&identity, client))
		return;
	if (known->process && !known->has_writes && tally->mono != 0 &&
	    belongs_elsewhere(tally, known, &identity)) {
		move(tally, known, &identity);
		free_strings(&identity);
		return;
	}
	free_strings(&known->identity);
	known->identity = identity;
	if (known->process)
		describe_process(tally, known);
}

static void end_threads(struct tally *tally, const struct client *client, uint64_t end)
{
	struct owner *child;

	LIST_FOREACH(child, &client->process->owner.children, sibling) {
		struct thread *thread = (struct thread *)child;

		if (child->tier != TIER_THREAD || thread->client != client)
			continue;
		if (child->end == 0)
			thread_end(tally, thread, end, false);
		thread_uncache_all(thread);
		thread->client = NULL;
	}
}

void tally_client_end(struct tally *tally, uint64_t client, uint64_t time)
{
	struct client *ended = client_harvested(tally, client);
	uint64_t now = tally->timeline.now, end = time ? tally_at(tally, time) : now;
	struct process *process;

	if (!ended) {
		ended = client_find(tally, client);
		if (ended)
			client_free(tally, ended);
		return;
	}
	process = ended->process;
	if (end < process->owner.birth.start || end > now)
		end = now;
	end_threads(tally, ended, end);
	if (end > process->last_end)
		process->last_end = end;
	if (LIST_FIRST(&process->clients) == ended && !LIST_NEXT(ended, sibling))
		process_end(tally, process);
	client_free(tally, ended);
}

void tally_each_client(struct tally *tally, void (*visit)(void *context, uint64_t client),
		       void *context)
{
	for (struct table_link *link = table_walk(&tally->clients, NULL), *next; link;
	     link = next) {
		next = table_walk(&tally->clients, link);
		visit(context, CONTAINER_OF(link, struct client, link)->identity.id);
	}
}

void tally_series(struct tally *tally, uint64_t client, const struct shm_series *series)
{
	struct client *known = client_harvested(tally, client);

	if (known)
		binding_announce(tally, known, series);
	else if ((known = client_find(tally, client)))
		drops_add(tally->drops, tally_drop_name(DROP_SERIES_REFUSED), known->identity.uid,
			  NULL, 1);
}

void tally_late(struct tally *tally, uint64_t client)
{
	struct client *known = client_find(tally, client);

	if (!known)
		return;
	if (known->first_ticks == 0)
		LIST_INSERT_HEAD(&tally->newcomers, known, newcomer);
	known->first_ticks = LATE_TICKS;
}

void tally_switch(struct tally *tally, uint64_t client, uint32_t handle, bool enabled)
{
	struct client *known = client_find(tally, client);
	struct binding *binding = known ? binding_find(known, handle) : NULL;

	if (binding)
		binding_set_disabled(tally, binding, !enabled);
}

void tally_lost(struct tally *tally, uint64_t client)
{
	struct client *known = client_harvested(tally, client);
	uint64_t since;

	if (!known)
		return;
	since = known->first_ticks ? known->process->owner.birth.start : tally->timeline.before;
	mmu_lost(tally->mmu, known->process->owner.id, tally_mono(tally, since), tally->mono);
}

void tally_kernel(struct tally *tally, uint64_t client, uint64_t serial,
		  const struct tally_kernel *kernel)
{
	struct client *known = client_harvested(tally, client);
	struct thread *thread;

	thread = known ? thread_find(tally, known->process->owner.id,
				     client_thread_id(known, serial))
		       : NULL;
	if (!thread)
		return;
	if (kernel->tid != 0)
		thread->tid = kernel->tid;
	if (kernel->name)
		user_set_text(app_of(&thread->owner)->user, &thread->owner.name, kernel->name);
	if (kernel->has_schedstat && thread->owner.end == 0)
		thread_schedstat(tally, thread, kernel->cpu_ns, kernel->wait_ns);
}

void tally_each_thread(struct tally *tally, uint64_t client,
		       void (*visit)(void *context, uint64_t serial, pid_t own_tid), void *context)
{
	const struct client *known = client_find(tally, client);
	const struct owner *child;

	if (!known || !known->process)
		return;
	LIST_FOREACH(child, &known->process->owner.children, sibling) {
		const struct thread *thread = (const struct thread *)child;

		if (child->tier == TIER_THREAD && thread->client == known && child->end == 0)
			visit(context, thread->serial, thread->own_tid);
	}
}
