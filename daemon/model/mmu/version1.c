/*
 * Loads the pauses of a version 1 model, where they follow all owners and name them by id.
 *
 * That version did not keep the worst windows of any thread. Their totals follow from those of
 * types and threads; but in an app with stalls they are inexact up to the load.
 */
#include "daemon/model/app.h"
#include "daemon/model/mmu/save.h"
#include "daemon/model/process.h"
#include "daemon/model/saved.h"
#include "daemon/model/series.h"

#include <stdlib.h>

#define THREAD_STATES 3

struct version1 {
	struct model *model;
	struct decoder *in;
	struct app *app;
	struct owner **owners; /* The app's processes and groups, by id. */
	size_t n_owners;
};

static int compare_owners(const void *a, const void *b)
{
	return COMPARE((*(struct owner *const *)a)->id, (*(struct owner *const *)b)->id);
}

static bool index_owners(struct version1 *from)
{
	struct owner *child;
	size_t n = 1;

	LIST_FOREACH(child, &from->app->owner.children, sibling)
		n++;
	if (!load_made(from->in, from->owners = calloc(n, sizeof(struct owner *))))
		return false;
	LIST_FOREACH(child, &from->app->owner.children, sibling)
		from->owners[from->n_owners++] = child;
	qsort(from->owners, from->n_owners, sizeof(struct owner *), compare_owners);
	return true;
}

/* A process, or an app group. NULL if that has gone. */
static struct owner *find_owner(const struct version1 *from, uint64_t id, bool is_process)
{
	const struct owner wanted = { .id = id }, *key = &wanted;
	struct owner **found =
		bsearch(&key, from->owners, from->n_owners, sizeof(struct owner *), compare_owners);

	return found && ((*found)->tier == TIER_PROCESS) == is_process ? *found : NULL;
}

static void merge_into_group(const struct version1 *from, const struct pause_record *record,
			     struct owner *group)
{
	if (group && load_made(from->in, group_retired_get(group)))
		record_merge_up(&from->model->mmu, record, group->retired_pauses);
}

/* What was retired of each type and group: in the app, or of the threads of one process. */
static void load_groups(const struct version1 *from, struct process_pauses *process)
{
	struct pause_record *any = process ? &process->any_thread : &from->app->pauses->any_thread;
	struct model *model = from->model;

	while (decode_bool(from->in)) {
		struct owner *group = find_owner(from, decode_uint(from->in), false);
		bool has_row = decode_bool(from->in);
		struct pause_record record = { 0 };

		mmu_load_record(&model->mmu, from->app, &record, from->in);
		if (group && process && !process->owner)
			process_pauses_add_group(process, group);
		if (has_row || record.forgotten_until || record.inexact_until) {
			record_merge_up(&model->mmu, &record, any);
			merge_into_group(from, &record, group);
			if (group && process && process->owner)
				merge_into_group(from, &record,
						 thread_group_find(model, &process->owner->owner,
								   group->tier, group->name));
		}
		record_done(&record);
	}
}

static void load_thread(const struct version1 *from, struct process_pauses *process)
{
	struct decoder *in = from->in;
	uint64_t id = decode_uint(in);
	struct owner *type, *group;
	struct thread_stalls *thread;
	int64_t end;

	(void)decode_below(in, THREAD_STATES);
	type = find_owner(from, decode_uint(in), false);
	group = find_owner(from, decode_uint(in), false);
	end = mmu_load_time(in);
	if (!decode_bool(in) || !load_check(in, !thread_stalls_find(process, id)) ||
	    !load_made(in, thread = thread_stalls_get(process, id)))
		return;
	thread->groups[0] = type;
	thread->groups[1] = group;
	thread->end = end;
	thread_stalls_set_owner(thread, thread_find(from->model, process->id, id));
	mmu_load_record(process->mmu, from->app, &thread->record, in);
	(void)mmu_history_merge(&process->any_thread.history, &thread->record.history);
}

static void load_process(const struct version1 *from)
{
	struct decoder *in = from->in;
	uint64_t id = decode_uint(in);
	struct process *owner = (struct process *)find_owner(from, id, true);
	bool has_declared = decode_bool(in);
	struct process_pauses *process;

	if (!load_check(in, process_pauses_may_add(from->app, id)) ||
	    !load_made(in, process = process_pauses_new(&from->model->mmu, from->app, id, owner)))
		return;
	process->clock_unsure = decode_bool(in);
	process->pauses_off = decode_bool(in);
	process->stalls_off = decode_bool(in);
	(void)mmu_load_time(in); /* Its start. */
	process->since = mmu_load_time(in);
	process->end = mmu_load_time(in);
	(void)mmu_load_time(in); /* When it was found. */
	process->lost_until = mmu_load_time(in);
	process->stalls_inexact_until = mmu_load_time(in);
	process->groups_inexact_until = mmu_load_time(in);
	process->any_thread.forgotten_until = mmu_load_time(in);
	mmu_load_record(process->mmu, from->app, &process->record, in);
	load_groups(from, process);
	while (decode_bool(in))
		load_thread(from, process);
	(void)decode_bool(in); /* Whether it has expired. */
	mmu_process_loaded(process);
	if (has_declared)
		return;
	if (owner)
		process_pauses_expire(process);
	process_pauses_free(process);
}

static bool has_stalls(const struct app *app)
{
	for (const struct series *series = series_seek(app, ""); series;
	     series = series_next(series))
		if (series->key.phase_kind == SHM_STALL)
			return true;
	return false;
}

static void load_app(struct model *model, struct decoder *in)
{
	struct version1 from = { model, in, app_seek(model, ""), NULL, 0 };
	uint64_t id = decode_uint(in);
	struct app_pauses *pauses;
	const struct owner *child;
	bool has_declared;

	while (from.app && from.app->owner.id != id)
		from.app = app_next(from.app);
	(void)decode_u32(in); /* Its user. */
	has_declared = decode_bool(in);
	if (!load_check(in, from.app && !from.app->pauses) ||
	    !load_made(in, pauses = app_pauses_get(from.app)) || !index_owners(&from))
		return;
	mmu_load_app_fields(&model->mmu, from.app, in);
	pauses->retired_end = mmu_max(pauses->retired.forgotten_until,
				      mmu_time(&model->mmu, model_mono(model, from.app->last_end)));
	load_groups(&from, NULL);
	while (decode_bool(in))
		load_process(&from);
	if (has_stalls(from.app)) {
		pauses->any_thread.inexact_until = model->mmu.clock.now;
		EACH_PROCESS_PAUSES(process, from.app)
			process->any_thread.inexact_until = model->mmu.clock.now;
	}
	LIST_FOREACH(child, &from.app->owner.children, sibling)
		has_declared = has_declared || child->retired_pauses;
	if (!has_declared && !pauses->processes.root)
		mmu_app_release(from.app);
	free(from.owners);
}

void mmu_load_version_1(struct model *model, struct decoder *in)
{
	(void)decode_version(in, 1);
	mmu_load_clock(&model->mmu, in);
	while (decode_bool(in))
		load_app(model, in);
}
