#include "daemon/tally/process.h"

#include "daemon/mmu/mmu.h"
#include "daemon/tally/app.h"
#include "daemon/tally/cell.h"
#include "daemon/tally/expiry.h"
#include "daemon/tally/series.h"
#include "daemon/tally/share.h"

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

void owner_done(struct tally *tally, struct owner *owner)
{
	struct user *user = app_of(owner)->user;

	for (struct cell *cell = LIST_FIRST(&owner->cells), *next; cell; cell = next) {
		next = LIST_NEXT(cell, of_owner);
		cell_free(tally, cell);
	}
	expiry_cancel(&user->ended, &owner->expiry);
	user_set_text(user, &owner->name, NULL);
	LIST_REMOVE(owner, sibling);
	tally->cells_freed++;
}

static uint64_t team_hash(const struct tally *tally, const struct owner *parent, enum tier tier,
			  const char *name)
{
	return table_hash_string(&tally->teams, (uintptr_t)parent + tier, name ? name : "");
}

struct owner *team_find(const struct tally *tally, const struct owner *parent, enum tier tier,
			const char *name)
{
	struct table_link *link = table_first(&tally->teams, team_hash(tally, parent, tier, name));

	for (; link; link = table_next(link)) {
		struct owner *team = CONTAINER_OF(link, struct owner, link);

		if (team->in[TIER_APP] == parent->in[TIER_APP] &&
		    team->in[TIER_PROCESS] == parent->in[TIER_PROCESS] && team->tier == tier &&
		    (name && team->name ? strcmp(name, team->name) == 0 : name == team->name))
			return team;
	}
	return NULL;
}

static struct owner *team_new(struct tally *tally, struct owner *parent, enum tier tier,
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
	owner_init(team, parent, tier, ++tally->last_id, birth);
	team->kin = team;
	table_insert(&tally->teams, &team->link, team_hash(tally, parent, tier, name));
	user->bytes += sizeof(*team);
	return team;
}

static void team_free(struct tally *tally, struct owner *team)
{
	owner_done(tally, team);
	table_remove(&tally->teams, &team->link);
	app_of(team)->user->bytes -= sizeof(*team);
	free(team);
}

struct owner *team_get(struct tally *tally, struct owner *parent, enum tier tier, const char *name,
		       struct birth birth)
{
	struct owner *team = team_find(tally, parent, tier, name), *app = parent->in[TIER_APP];
	struct owner *kin = team ? team->kin : team_find(tally, app, tier, name);

	if (!kin)
		kin = team_new(tally, app, tier, name, birth);
	if (!kin)
		return NULL;
	include_birth(&kin->birth, birth);
	if (parent == app)
		return kin;
	if (!team) {
		team = team_new(tally, parent, tier, name, birth);
		if (!team) {
			kin_tidy(tally, kin);
			return NULL;
		}
		team->kin = kin;
		kin->n_teams++;
	}
	include_birth(&team->birth, birth);
	return team;
}

void kin_tidy(struct tally *tally, struct owner *kin)
{
	if (kin->n_teams > 0 || !LIST_EMPTY(&kin->cells))
		return;
	mmu_set_release(tally->mmu, kin->id);
	team_free(tally, kin);
}

struct process *process_new(struct tally *tally, struct app *app, struct birth birth)
{
	struct process *process = calloc(1, sizeof(*process));

	if (!process)
		return NULL;
	owner_init(&process->owner, &app->owner, TIER_PROCESS, ++tally->last_id, birth);
	include_birth(&app->owner.birth, birth);
	app->n_processes++;
	app->user->bytes += sizeof(*process);
	return process;
}

static uint64_t pid_hash(const struct tally *tally, const struct app *app, pid_t pid)
{
	return table_hash_number(&tally->processes, (uintptr_t)app, (uint64_t)pid);
}

void process_set_pid(struct tally *tally, struct process *process, pid_t pid, bool confirmed)
{
	if (process->pid_confirmed)
		table_remove(&tally->processes, &process->owner.link);
	process->pid = pid;
	process->pid_confirmed = confirmed;
	if (confirmed)
		table_insert(&tally->processes, &process->owner.link,
			     pid_hash(tally, app_of(&process->owner), pid));
}

struct process *process_find(const struct tally *tally, const struct app *app, pid_t pid)
{
	struct table_link *link = table_first(&tally->processes, pid_hash(tally, app, pid));

	for (; link; link = table_next(link)) {
		struct process *process = CONTAINER_OF(link, struct process, owner.link);

		if (process->pid == pid && app_of(&process->owner) == app)
			return process;
	}
	return NULL;
}

static void withdraw_level(struct tally *tally, const struct cell *member)
{
	struct cell *whole = TAILQ_FIRST(&member->series->cells[TIER_APP]);
	struct wide level = cell_data(member)->level;

	if (level.lo == 0 && level.hi == 0)
		return;
	if (share_isolate(tally, whole) < 0 ||
	    cell_add_level(tally, whole, wide_sub(wide_of(0), level)) < 0)
		app_drop(tally, member->series->app, DROP_WRITES, 1);
}

static void withdraw_gauge(struct tally *tally, struct cell *member)
{
	TAILQ_REMOVE(&member->series->cells[TIER_PROCESS], member, of_series);
	TAILQ_INSERT_TAIL(&member->series->cells[TIER_PROCESS], member, of_series);
	series_unsettle(tally, member->series);
}

void process_end(struct tally *tally, struct process *process)
{
	struct owner *owner = &process->owner, *child;
	struct app *app = app_of(owner);
	struct cell *member;

	owner->end = process->last_end;
	process_set_pid(tally, process, process->pid, false);
	app->n_processes--;
	if (owner->end > app->last_end)
		app->last_end = owner->end;
	LIST_FOREACH(member, &owner->cells, of_owner) {
		if (member->kind == SHM_LEVEL)
			withdraw_level(tally, member);
		if (member->kind == SHM_GAUGE)
			withdraw_gauge(tally, member);
	}
	/* Threads that end with it go with it, which spares copying their figures upward. */
	LIST_FOREACH(child, &owner->children, sibling)
		if (child->expiry.queued && child->expiry.since == tally->timeline.now)
			expiry_cancel(&app->user->ended, &child->expiry);
	expiry_set(&app->user->ended, &owner->expiry, tally->timeline.now);
	mmu_process_end(tally->mmu, owner->id, tally_mono(tally, owner->end));
}

static void pass_teams_to_kin(struct tally *tally, const struct process *process)
{
	const struct owner *child;
	struct cell *cell;

	LIST_FOREACH(child, &process->owner.children, sibling)
		if (child->kin)
			LIST_FOREACH(cell, &child->cells, of_owner)
				cell_pass_to_kin(tally, cell);
}

void process_free(struct tally *tally, struct process *process)
{
	struct owner *owner = &process->owner, *child, *next;
	struct user *user = app_of(owner)->user;

	pass_teams_to_kin(tally, process);
	for (child = LIST_FIRST(&owner->children); child; child = next) {
		next = LIST_NEXT(child, sibling);
		if (child->tier == TIER_THREAD)
			thread_free_with_process(tally, (struct thread *)child);
	}
	for (child = LIST_FIRST(&owner->children); child; child = next) {
		struct owner *kin = child->kin;

		next = LIST_NEXT(child, sibling);
		team_free(tally, child);
		kin->n_teams--;
		kin_tidy(tally, kin);
	}
	mmu_process_release(tally->mmu, owner->id);
	process_set_pid(tally, process, 0, false);
	owner_done(tally, owner);
	user_set_text(user, &process->systemd_unit, NULL);
	user->bytes -= sizeof(*process);
	free(process);
}
