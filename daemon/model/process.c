/* The lives of processes, and of the types and groups of their threads. */
#include "daemon/model/process.h"

#include "daemon/model/app.h"
#include "daemon/model/cell.h"
#include "daemon/model/expiry.h"
#include "daemon/model/value.h"

#include <stdlib.h>

static void include_birth(struct birth *birth, struct birth part)
{
	if (birth->seen == 0)
		*birth = part;
	else if (part.start < birth->start)
		birth->start = part.start;
}

void owner_init(struct owner *owner, struct owner *parent, enum tier tier, uint64_t id,
		struct birth birth)
{
	memcpy(owner->in, parent->in, sizeof(owner->in));
	owner->in[tier] = owner;
	owner->tier = tier;
	owner->id = id;
	owner->birth = birth;
	LIST_INSERT_HEAD(&parent->children, owner, sibling);
}

void owner_done(struct model *model, struct owner *owner)
{
	struct app *app = app_of(owner);

	for (struct cell *cell = LIST_FIRST(&owner->cells), *next; cell; cell = next) {
		next = LIST_NEXT(cell, of_owner);
		cell_free(model, cell);
	}
	expiry_cancel(&app->user->ended, &owner->expiry);
	app_set_text(app, &owner->name, NULL);
	LIST_REMOVE(owner, sibling);
	model->cells_freed++;
}

static uint64_t thread_group_hash(const struct model *model, const struct owner *parent,
				  enum tier tier, const char *name)
{
	return table_hash_string(&model->thread_groups, (uintptr_t)parent + tier, name ? name : "");
}

struct owner *thread_group_find(const struct model *model, const struct owner *parent,
				enum tier tier, const char *name)
{
	struct table_link *link =
		table_first(&model->thread_groups, thread_group_hash(model, parent, tier, name));

	for (; link; link = table_next(link)) {
		struct owner *group = CONTAINER_OF(link, struct owner, link);

		if (group->in[TIER_APP] == parent->in[TIER_APP] &&
		    group->in[TIER_PROCESS] == parent->in[TIER_PROCESS] && group->tier == tier &&
		    (name && group->name ? strcmp(name, group->name) == 0 : name == group->name))
			return group;
	}
	return NULL;
}

static struct owner *thread_group_new(struct model *model, struct owner *parent, enum tier tier,
				      const char *name, struct birth birth)
{
	struct app *app = app_of(parent);
	struct owner *group = calloc(1, sizeof(*group));

	if (group)
		app_set_text(app, &group->name, name);
	if (!group || (name && !group->name)) {
		free(group);
		return NULL;
	}
	owner_init(group, parent, tier, ++model->last_id, birth);
	group->app_group = group;
	table_insert(&model->thread_groups, &group->link,
		     thread_group_hash(model, parent, tier, name));
	room_charge(app, sizeof(*group));
	return group;
}

static void thread_group_free(struct model *model, struct owner *group)
{
	mmu_group_release(group);
	owner_done(model, group);
	table_remove(&model->thread_groups, &group->link);
	room_charge(app_of(group), -sizeof(*group));
	free(group);
}

struct owner *thread_group_get(struct model *model, struct owner *parent, enum tier tier,
			       const char *name, struct birth birth)
{
	struct owner *group = thread_group_find(model, parent, tier, name),
		     *app = parent->in[TIER_APP];
	struct owner *app_group =
		group ? group->app_group : thread_group_find(model, app, tier, name);

	if (!app_group)
		app_group = thread_group_new(model, app, tier, name, birth);
	if (!app_group)
		return NULL;
	include_birth(&app_group->birth, birth);
	if (parent == app)
		return app_group;
	if (!group) {
		group = thread_group_new(model, parent, tier, name, birth);
		if (!group) {
			app_group_tidy(model, app_group);
			return NULL;
		}
		group->app_group = app_group;
		app_group->n_process_groups++;
		mmu_process_join((struct process *)parent, app_group);
	}
	include_birth(&group->birth, birth);
	return group;
}

void app_group_tidy(struct model *model, struct owner *app_group)
{
	if (app_group->n_process_groups > 0 || !LIST_EMPTY(&app_group->cells))
		return;
	thread_group_free(model, app_group);
}

struct process *process_new(struct model *model, struct app *app, struct birth birth)
{
	struct process *process = calloc(1, sizeof(*process));

	if (!process)
		return NULL;
	owner_init(&process->owner, &app->owner, TIER_PROCESS, ++model->last_id, birth);
	include_birth(&app->owner.birth, birth);
	app->n_processes++;
	room_charge(app, sizeof(*process));
	return process;
}

static uint64_t pid_hash(const struct model *model, const struct app *app, pid_t pid)
{
	return table_hash_number(&model->processes, (uintptr_t)app, (uint64_t)pid);
}

void process_set_pid(struct model *model, struct process *process, pid_t pid, bool confirmed)
{
	if (process->pid_confirmed)
		table_remove(&model->processes, &process->owner.link);
	process->pid = pid;
	process->pid_confirmed = confirmed;
	if (confirmed)
		table_insert(&model->processes, &process->owner.link,
			     pid_hash(model, app_of(&process->owner), pid));
}

struct process *process_find(const struct model *model, const struct app *app, pid_t pid)
{
	struct table_link *link = table_first(&model->processes, pid_hash(model, app, pid));

	for (; link; link = table_next(link)) {
		struct process *process = CONTAINER_OF(link, struct process, owner.link);

		if (process->pid == pid && app_of(&process->owner) == app)
			return process;
	}
	return NULL;
}

void process_end(struct model *model, struct process *process)
{
	struct owner *owner = &process->owner, *child;
	struct app *app = app_of(owner);
	struct cell *process_cell;

	owner->end = process->last_end;
	process_set_pid(model, process, process->pid, false);
	app->n_processes--;
	*(process->has_crashed ? &app->unfed.crashed : &app->unfed.exited) += 1;
	if (owner->end > app->last_end)
		app->last_end = owner->end;
	LIST_FOREACH(process_cell, &owner->cells, of_owner)
		if (kind_rules[process_cell->kind].is_value)
			value_withdraw(model, process_cell);
	/* Threads that end with it go with it, which spares copying their figures upward. */
	LIST_FOREACH(child, &owner->children, sibling)
		if (child->expiry.queued && child->expiry.since == model->timeline.now)
			expiry_cancel(&app->user->ended, &child->expiry);
	expiry_set(&app->user->ended, &owner->expiry, model->timeline.now);
	mmu_process_end(process, model_mono(model, owner->end));
}

static void merge_groups_into_app(struct model *model, const struct process *process)
{
	const struct owner *child;
	struct cell *cell;

	LIST_FOREACH(child, &process->owner.children, sibling)
		if (child->app_group)
			LIST_FOREACH(cell, &child->cells, of_owner)
				cell_merge_into_app_group(model, cell);
}

void process_free(struct model *model, struct process *process)
{
	struct owner *owner = &process->owner, *child, *next;
	struct app *app = app_of(owner);

	mmu_process_release(process);
	merge_groups_into_app(model, process);
	for (child = LIST_FIRST(&owner->children); child; child = next) {
		next = LIST_NEXT(child, sibling);
		if (child->tier == TIER_THREAD)
			thread_free_with_process(model, (struct thread *)child);
	}
	for (child = LIST_FIRST(&owner->children); child; child = next) {
		struct owner *app_group = child->app_group;

		next = LIST_NEXT(child, sibling);
		thread_group_free(model, child);
		app_group->n_process_groups--;
		app_group_tidy(model, app_group);
	}
	process_set_pid(model, process, 0, false);
	owner_done(model, owner);
	app_set_text(app, &process->systemd_unit, NULL);
	room_charge(app, -sizeof(*process));
	free(process);
}
