#include "daemon/model/process.h"

#include "daemon/model/app.h"
#include "daemon/model/cell.h"
#include "daemon/model/expiry.h"
#include "daemon/model/mmu/mmu.h"
#include "daemon/model/series.h"
#include "daemon/model/share.h"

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
	struct user *user = app_of(owner)->user;

	for (struct cell *cell = LIST_FIRST(&owner->cells), *next; cell; cell = next) {
		next = LIST_NEXT(cell, of_owner);
		cell_free(model, cell);
	}
	expiry_cancel(&user->ended, &owner->expiry);
	user_set_text(user, &owner->name, NULL);
	LIST_REMOVE(owner, sibling);
	model->cells_freed++;
}

static uint64_t team_hash(const struct model *model, const struct owner *parent, enum tier tier,
			  const char *name)
{
	return table_hash_string(&model->teams, (uintptr_t)parent + tier, name ? name : "");
}

struct owner *team_find(const struct model *model, const struct owner *parent, enum tier tier,
			const char *name)
{
	struct table_link *link = table_first(&model->teams, team_hash(model, parent, tier, name));

	for (; link; link = table_next(link)) {
		struct owner *team = CONTAINER_OF(link, struct owner, link);

		if (team->in[TIER_APP] == parent->in[TIER_APP] &&
		    team->in[TIER_PROCESS] == parent->in[TIER_PROCESS] && team->tier == tier &&
		    (name && team->name ? strcmp(name, team->name) == 0 : name == team->name))
			return team;
	}
	return NULL;
}

static struct owner *team_new(struct model *model, struct owner *parent, enum tier tier,
			      const char *name, struct birth birth)
{
	struct user *user = app_of(parent)->user;
	struct owner *team = calloc(1, sizeof(*team));

	if (team)
		user_set_text(user, &team->name, name);
	if (!team || (name && !team->name)) {
		free(team);
		return NULL;
	}
	owner_init(team, parent, tier, ++model->last_id, birth);
	team->kin = team;
	table_insert(&model->teams, &team->link, team_hash(model, parent, tier, name));
	user->bytes += sizeof(*team);
	return team;
}

static void team_free(struct model *model, struct owner *team)
{
	owner_done(model, team);
	table_remove(&model->teams, &team->link);
	app_of(team)->user->bytes -= sizeof(*team);
	free(team);
}

struct owner *team_get(struct model *model, struct owner *parent, enum tier tier, const char *name,
		       struct birth birth)
{
	struct owner *team = team_find(model, parent, tier, name), *app = parent->in[TIER_APP];
	struct owner *kin = team ? team->kin : team_find(model, app, tier, name);

	if (!kin)
		kin = team_new(model, app, tier, name, birth);
	if (!kin)
		return NULL;
	include_birth(&kin->birth, birth);
	if (parent == app)
		return kin;
	if (!team) {
		team = team_new(model, parent, tier, name, birth);
		if (!team) {
			kin_tidy(model, kin);
			return NULL;
		}
		team->kin = kin;
		kin->n_teams++;
	}
	include_birth(&team->birth, birth);
	return team;
}

void kin_tidy(struct model *model, struct owner *kin)
{
	if (kin->n_teams > 0 || !LIST_EMPTY(&kin->cells))
		return;
	mmu_set_release(model->mmu, kin->id);
	team_free(model, kin);
}

struct process *process_new(struct model *model, struct app *app, struct birth birth)
{
	struct process *process = calloc(1, sizeof(*process));

	if (!process)
		return NULL;
	owner_init(&process->owner, &app->owner, TIER_PROCESS, ++model->last_id, birth);
	include_birth(&app->owner.birth, birth);
	app->n_processes++;
	app->user->bytes += sizeof(*process);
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

static void withdraw_level(struct model *model, const struct cell *member)
{
	struct cell *whole = TAILQ_FIRST(&member->series->cells[TIER_APP]);
	struct wide level = cell_data(member)->level;

	if (level.lo == 0 && level.hi == 0)
		return;
	if (share_isolate(model, whole) < 0 ||
	    cell_add_level(model, whole, wide_sub(wide_of(0), level)) < 0)
		app_drop(model, member->series->app, DROP_WRITES, 1);
}

static void withdraw_gauge(struct model *model, struct cell *member)
{
	TAILQ_REMOVE(&member->series->cells[TIER_PROCESS], member, of_series);
	TAILQ_INSERT_TAIL(&member->series->cells[TIER_PROCESS], member, of_series);
	series_unsettle(model, member->series);
}

void process_end(struct model *model, struct process *process)
{
	struct owner *owner = &process->owner, *child;
	struct app *app = app_of(owner);
	struct cell *member;

	owner->end = process->last_end;
	process_set_pid(model, process, process->pid, false);
	app->n_processes--;
	if (owner->end > app->last_end)
		app->last_end = owner->end;
	LIST_FOREACH(member, &owner->cells, of_owner) {
		if (member->kind == SHM_LEVEL)
			withdraw_level(model, member);
		if (member->kind == SHM_GAUGE)
			withdraw_gauge(model, member);
	}
	/* Threads that end with it go with it, which spares copying their figures upward. */
	LIST_FOREACH(child, &owner->children, sibling)
		if (child->expiry.queued && child->expiry.since == model->timeline.now)
			expiry_cancel(&app->user->ended, &child->expiry);
	expiry_set(&app->user->ended, &owner->expiry, model->timeline.now);
	mmu_process_end(model->mmu, owner->id, model_mono(model, owner->end));
}

static void pass_teams_to_kin(struct model *model, const struct process *process)
{
	const struct owner *child;
	struct cell *cell;

	LIST_FOREACH(child, &process->owner.children, sibling)
		if (child->kin)
			LIST_FOREACH(cell, &child->cells, of_owner)
				cell_pass_to_kin(model, cell);
}

void process_free(struct model *model, struct process *process)
{
	struct owner *owner = &process->owner, *child, *next;
	struct user *user = app_of(owner)->user;

	pass_teams_to_kin(model, process);
	for (child = LIST_FIRST(&owner->children); child; child = next) {
		next = LIST_NEXT(child, sibling);
		if (child->tier == TIER_THREAD)
			thread_free_with_process(model, (struct thread *)child);
	}
	for (child = LIST_FIRST(&owner->children); child; child = next) {
		struct owner *kin = child->kin;

		next = LIST_NEXT(child, sibling);
		team_free(model, child);
		kin->n_teams--;
		kin_tidy(model, kin);
	}
	mmu_process_release(model->mmu, owner->id);
	process_set_pid(model, process, 0, false);
	owner_done(model, owner);
	user_set_text(user, &process->systemd_unit, NULL);
	user->bytes -= sizeof(*process);
	free(process);
}
