/* Makes, finds and frees what has a number: apps, processes, sets and threads. */
#include "daemon/model/mmu/state.h"

#include <stdlib.h>

static uint64_t hash_of(const struct table *table, uint64_t parent, uint64_t id)
{
	return table_hash_number(table, parent, id);
}

static void *entry_find(const struct table *table, uint64_t parent, uint64_t id)
{
	uint64_t hash = hash_of(table, parent, id);

	for (struct table_link *link = table_first(table, hash); link; link = table_next(link)) {
		struct mmu_entry *entry = CONTAINER_OF(link, struct mmu_entry, link);

		if (entry->parent == parent && entry->id == id)
			return entry;
	}
	return NULL;
}

/* A zeroed structure of `size` bytes whose first member is an entry. */
static void *entry_new(struct table *table, uint64_t parent, uint64_t id, size_t size)
{
	struct mmu_entry *entry = calloc(1, size);

	if (!entry)
		return NULL;
	entry->parent = parent;
	entry->id = id;
	table_insert(table, &entry->link, hash_of(table, parent, id));
	return entry;
}

static void entry_free(struct table *table, struct mmu_entry *entry, struct mmu_track *track)
{
	mmu_log_done(&track->log);
	mmu_history_clear(&track->history);
	free(track->halves);
	table_remove(table, &entry->link);
	free(entry);
}

struct mmu_thread *mmu_thread_find(const struct mmu *mmu, uint64_t process, uint64_t id)
{
	return entry_find(&mmu->threads, process, id);
}

struct mmu_thread *mmu_thread_obtain(struct mmu *mmu, struct mmu_process *process, uint64_t id)
{
	struct mmu_thread *thread = mmu_thread_find(mmu, process->entry.id, id);

	if (thread)
		return thread;
	thread = entry_new(&mmu->threads, process->entry.id, id, sizeof(*thread));
	if (thread)
		TAILQ_INSERT_TAIL(&process->threads, thread, link);
	return thread;
}

static bool is_rowless(const struct mmu_thread *thread)
{
	return thread->has_stalled && thread->state != THREAD_SHOWN;
}

void mmu_thread_set_state(struct mmu_process *process, struct mmu_thread *thread,
			  enum mmu_thread_state state)
{
	process->n_rowless -= is_rowless(thread);
	thread->state = state;
	process->n_rowless += is_rowless(thread);
}

void mmu_thread_set_stalled(struct mmu_process *process, struct mmu_thread *thread)
{
	if (thread->has_stalled)
		return;
	TAILQ_REMOVE(&process->threads, thread, link);
	TAILQ_INSERT_TAIL(&process->stallers, thread, link);
	thread->has_stalled = true;
	process->n_stallers++;
	process->n_rowless += is_rowless(thread);
}

void mmu_thread_free(struct mmu *mmu, struct mmu_process *process, struct mmu_thread *thread)
{
	struct mmu_threads *list = thread->has_stalled ? &process->stallers : &process->threads;

	TAILQ_REMOVE(list, thread, link);
	process->n_stallers -= thread->has_stalled;
	process->n_rowless -= is_rowless(thread);
	entry_free(&mmu->threads, &thread->entry, &thread->track);
}

struct mmu_set *mmu_set_find(const struct mmu *mmu, uint64_t process, uint64_t id)
{
	return entry_find(&mmu->sets, process, id);
}

struct mmu_set *mmu_set_obtain(struct mmu *mmu, struct mmu_app *app, struct mmu_process *process,
			       uint64_t id)
{
	struct mmu_sets *list = process ? &process->sets : &app->sets;
	uint64_t parent = process ? process->entry.id : 0;
	struct mmu_set *set = mmu_set_find(mmu, parent, id);

	if (set)
		return set;
	set = entry_new(&mmu->sets, parent, id, sizeof(*set));
	if (!set)
		return NULL;
	set->app = process ? NULL : app;
	LIST_INSERT_HEAD(list, set, link);
	return set;
}

void mmu_set_free(struct mmu *mmu, struct mmu_set *set)
{
	LIST_REMOVE(set, link);
	entry_free(&mmu->sets, &set->entry, &set->remains);
}

static void free_sets(struct mmu *mmu, struct mmu_sets *list)
{
	for (struct mmu_set *set = LIST_FIRST(list), *next; set; set = next) {
		next = LIST_NEXT(set, link);
		mmu_set_free(mmu, set);
	}
}

struct mmu_process *mmu_process_find(const struct mmu *mmu, uint64_t id)
{
	return entry_find(&mmu->processes, 0, id);
}

struct mmu_process *mmu_process_new(struct mmu *mmu, struct mmu_app *app, uint64_t id)
{
	struct mmu_process *process = entry_new(&mmu->processes, 0, id, sizeof(*process));

	if (!process)
		return NULL;
	process->app = app;
	process->track.history.has_rings = true;
	TAILQ_INIT(&process->threads);
	TAILQ_INIT(&process->stallers);
	TAILQ_INSERT_TAIL(&app->processes, process, link);
	return process;
}

void mmu_process_activate(struct mmu *mmu, struct mmu_process *process)
{
	if (!process->is_active)
		LIST_INSERT_HEAD(&mmu->active, process, active_link);
	process->is_active = true;
}

void mmu_process_deactivate(struct mmu_process *process)
{
	if (process->is_active)
		LIST_REMOVE(process, active_link);
	process->is_active = false;
}

void mmu_process_charge(struct mmu_process *process)
{
	struct mmu_user *user = process->app->user;
	const struct mmu_thread *thread;

	user->bytes -= process->bytes;
	process->bytes = mmu_log_bytes(&process->track.log);
	TAILQ_FOREACH(thread, &process->stallers, link)
		process->bytes += mmu_log_bytes(&thread->track.log);
	user->bytes += process->bytes;
}

static void free_threads(struct mmu *mmu, struct mmu_process *process, struct mmu_threads *list)
{
	for (struct mmu_thread *thread = TAILQ_FIRST(list), *next; thread; thread = next) {
		next = TAILQ_NEXT(thread, link);
		mmu_thread_free(mmu, process, thread);
	}
}

void mmu_process_unrow(struct mmu *mmu, struct mmu_process *process)
{
	struct mmu_app *app = process->app;
	struct mmu_thread *thread;

	if (process->is_released)
		return;
	free_threads(mmu, process, &process->threads);
	TAILQ_FOREACH(thread, &process->stallers, link)
		if (thread->state == THREAD_SHOWN)
			mmu_thread_set_state(process, thread, THREAD_RELEASED);
	TAILQ_REMOVE(&app->processes, process, link);
	TAILQ_INSERT_TAIL(&app->released, process, link);
	app->n_released++;
	process->is_released = true;
}

void mmu_process_free(struct mmu *mmu, struct mmu_process *process)
{
	struct mmu_app *app = process->app;

	mmu_process_unrow(mmu, process);
	free_threads(mmu, process, &process->stallers);
	free_sets(mmu, &process->sets);
	mmu_process_deactivate(process);
	TAILQ_REMOVE(&app->released, process, link);
	app->n_released--;
	app->user->bytes -= process->bytes;
	entry_free(&mmu->processes, &process->entry, &process->track);
}

static struct mmu_user *user_obtain(struct mmu *mmu, uint32_t uid)
{
	struct mmu_user *user;

	LIST_FOREACH(user, &mmu->users, link)
		if (user->uid == uid)
			return user;
	user = calloc(1, sizeof(*user));
	if (!user)
		return NULL;
	user->uid = uid;
	LIST_INSERT_HEAD(&mmu->users, user, link);
	return user;
}

static void user_free_if_unused(struct mmu_user *user)
{
	if (!LIST_EMPTY(&user->apps))
		return;
	LIST_REMOVE(user, link);
	free(user);
}

struct mmu_app *mmu_app_find(const struct mmu *mmu, uint64_t id)
{
	return entry_find(&mmu->apps, 0, id);
}

struct mmu_app *mmu_app_obtain(struct mmu *mmu, uint64_t id, uint32_t uid)
{
	struct mmu_app *app = mmu_app_find(mmu, id);
	struct mmu_user *user;

	if (app)
		return app;
	user = user_obtain(mmu, uid);
	if (!user)
		return NULL;
	app = entry_new(&mmu->apps, 0, id, sizeof(*app));
	if (!app) {
		user_free_if_unused(user);
		return NULL;
	}
	app->user = user;
	app->since = MMU_TIME_MAX;
	app->remains.history.has_rings = true;
	mmu_phases_init(&app->phases);
	TAILQ_INIT(&app->processes);
	TAILQ_INIT(&app->released);
	LIST_INSERT_HEAD(&user->apps, app, link);
	return app;
}

static void free_processes(struct mmu *mmu, struct mmu_processes *list)
{
	for (struct mmu_process *process = TAILQ_FIRST(list), *next; process; process = next) {
		next = TAILQ_NEXT(process, link);
		mmu_process_free(mmu, process);
	}
}

void mmu_app_free(struct mmu *mmu, struct mmu_app *app)
{
	free_processes(mmu, &app->processes);
	free_processes(mmu, &app->released);
	free_sets(mmu, &app->sets);
	mmu_phases_done(&app->phases);
	LIST_REMOVE(app, link);
	user_free_if_unused(app->user);
	entry_free(&mmu->apps, &app->entry, &app->remains);
}
