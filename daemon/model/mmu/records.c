/* Makes, finds and frees the records of pauses. */
#include "daemon/model/mmu/records.h"

#include <stdlib.h>

void record_done(struct pause_record *record)
{
	mmu_log_done(&record->log);
	mmu_history_clear(&record->history);
	free(record->unmatched);
}

void record_merge_up(const struct mmu *mmu, const struct pause_record *record,
		     struct pause_record *above)
{
	mmu_extend(&above->forgotten_until, mmu_max(record->forgotten_until, record->last_end));
	mmu_extend(&above->inexact_until, record->inexact_until);
	if (mmu_history_merge(&above->history, &record->history) < 0)
		mmu_extend(&above->inexact_until, above->forgotten_until);
	mmu_history_expire(&above->history, &mmu->clock);
}

static void each_of_groups(const struct owner *parent, void (*visit)(struct pause_record *, void *),
			   void *context)
{
	const struct owner *child;

	LIST_FOREACH(child, &parent->children, sibling)
		if (child->retired_pauses)
			visit(child->retired_pauses, context);
}

void records_each(struct app *app, void (*visit)(struct pause_record *record, void *context),
		  void *context)
{
	if (!app->pauses)
		return;
	visit(&app->pauses->retired, context);
	visit(&app->pauses->any_thread, context);
	each_of_groups(&app->owner, visit, context);
	EACH_PROCESS_PAUSES(process, app) {
		visit(&process->record, context);
		visit(&process->any_thread, context);
		EACH_THREAD_STALLS(thread, process)
			visit(&thread->record, context);
		if (process->owner)
			each_of_groups(&process->owner->owner, visit, context);
	}
}

struct app_pauses *app_pauses_get(struct app *app)
{
	struct app_pauses *pauses = app->pauses ? NULL : calloc(1, sizeof(*pauses));

	if (!pauses)
		return app->pauses;
	pauses->since = MMU_TIME_MAX;
	pauses->retired.history.has_steps = pauses->any_thread.history.has_steps = true;
	mmu_phases_init(&pauses->phases);
	TAILQ_INIT(&pauses->expired);
	return app->pauses = pauses;
}

struct pause_record *group_retired_get(struct owner *group)
{
	if (!group->retired_pauses)
		group->retired_pauses = calloc(1, sizeof(*group->retired_pauses));
	return group->retired_pauses;
}

static int compare_thread(const void *id, const struct tree_node *node)
{
	return COMPARE(*(const uint64_t *)id, CONTAINER_OF(node, struct thread_stalls, node)->id);
}

static struct thread_stalls *thread_at(const struct tree_node *node)
{
	return node ? CONTAINER_OF(node, struct thread_stalls, node) : NULL;
}

struct thread_stalls *thread_stalls_find(const struct process_pauses *process, uint64_t id)
{
	return thread_at(tree_find(&process->threads, &id, compare_thread));
}

struct thread_stalls *thread_stalls_from(const struct process_pauses *process, uint64_t id)
{
	return thread_at(tree_seek(&process->threads, &id, compare_thread));
}

struct thread_stalls *thread_stalls_next(const struct thread_stalls *thread)
{
	return thread_at(tree_next(&thread->node));
}

struct thread_stalls *thread_stalls_get(struct process_pauses *process, uint64_t id)
{
	struct thread_stalls *thread = thread_stalls_find(process, id);

	if (thread || !(thread = calloc(1, sizeof(*thread))))
		return thread;
	thread->id = id;
	thread->record.process = process;
	tree_insert(&process->threads, &thread->node, &id, compare_thread);
	process->n_threads++;
	process->n_rowless++;
	return thread;
}

void thread_stalls_set_owner(struct thread_stalls *thread, const struct thread *owner)
{
	thread->record.process->n_rowless += (size_t)thread->has_row - (owner != NULL);
	thread->has_row = owner != NULL;
	for (size_t i = 0; owner && i < 2; i++)
		thread->groups[i] = owner->owner.in[TIER_TYPE + i]->app_group;
}

void thread_stalls_free(struct thread_stalls *thread)
{
	struct process_pauses *process = thread->record.process;

	tree_remove(&process->threads, &thread->node);
	process->n_threads--;
	process->n_rowless -= !thread->has_row;
	record_done(&thread->record);
	free(thread);
}

static int compare_process(const void *id, const struct tree_node *node)
{
	return COMPARE(*(const uint64_t *)id, CONTAINER_OF(node, struct process_pauses, node)->id);
}

struct process_pauses *process_pauses_from(const struct app *app, uint64_t id)
{
	const struct tree_node *node = tree_seek(&app->pauses->processes, &id, compare_process);

	return node ? CONTAINER_OF(node, struct process_pauses, node) : NULL;
}

bool process_pauses_may_add(const struct app *app, uint64_t id)
{
	return id > 0 && id < INT64_MAX &&
	       !tree_find(&app->pauses->processes, &id, compare_process);
}

void process_pauses_add_group(struct process_pauses *process, struct owner *app_group)
{
	struct owner **groups =
		reallocarray(process->groups, process->n_groups + 1, sizeof(struct owner *));

	if (!groups) {
		process->groups_inexact_until = MMU_TIME_MAX;
		return;
	}
	process->groups = groups;
	groups[process->n_groups++] = app_group;
}

struct process_pauses *process_pauses_new(struct mmu *mmu, struct app *app, uint64_t id,
					  struct process *owner)
{
	struct process_pauses *process = malloc(sizeof(*process));
	const struct owner *child;

	if (!process)
		return NULL;
	*process = (struct process_pauses){ .id = id, .owner = owner, .app = app, .mmu = mmu };
	process->unfed_from = MMU_TIME_MAX;
	process->record.process = process;
	process->record.history.has_steps = process->any_thread.history.has_steps = true;
	tree_insert(&app->pauses->processes, &process->node, &id, compare_process);
	if (!owner) {
		process_pauses_expire(process);
		return process;
	}
	LIST_FOREACH(child, &owner->owner.children, sibling)
		if (child->app_group)
			process_pauses_add_group(process, child->app_group);
	return owner->pauses = process;
}

void process_pauses_expire(struct process_pauses *process)
{
	if (process->owner)
		process->owner->pauses = NULL;
	process->owner = NULL;
	EACH_THREAD_STALLS(thread, process)
		thread_stalls_set_owner(thread, NULL);
	TAILQ_INSERT_TAIL(&process->app->pauses->expired, process, of_expired);
	process->app->pauses->n_expired++;
}

void process_pauses_set_active(struct process_pauses *process, bool is_active)
{
	if (is_active && !process->is_active) {
		LIST_INSERT_HEAD(&process->mmu->active, process, of_active);
		process->unfed_from = process->mmu->clock.now;
	}
	if (!is_active && process->is_active) {
		LIST_REMOVE(process, of_active);
		process->unfed_from = MMU_TIME_MAX;
	}
	process->is_active = is_active;
}

void process_pauses_touch(struct process_pauses *process, int64_t time)
{
	process_pauses_set_active(process, true);
	process->unfed_from = mmu_min(process->unfed_from, mmu_max(time - 1, 0));
}

void process_pauses_charge(struct process_pauses *process)
{
	struct user *user = process->app->user;

	user->pause_bytes -= process->bytes;
	process->bytes = mmu_log_bytes(&process->record.log);
	EACH_THREAD_STALLS(thread, process)
		process->bytes += mmu_log_bytes(&thread->record.log);
	user->pause_bytes += process->bytes;
}

void process_pauses_free(struct process_pauses *process)
{
	struct app_pauses *app = process->app->pauses;

	for (struct thread_stalls *thread = thread_stalls_from(process, 0), *next; thread;
	     thread = next) {
		next = thread_stalls_next(thread);
		thread_stalls_free(thread);
	}
	process_pauses_set_active(process, false);
	TAILQ_REMOVE(&app->expired, process, of_expired);
	app->n_expired--;
	tree_remove(&app->processes, &process->node);
	process->app->user->pause_bytes -= process->bytes;
	record_done(&process->record);
	record_done(&process->any_thread);
	free(process->groups);
	free(process);
}
