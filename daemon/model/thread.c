/* The lives of threads, with their open stays and the kernel's times. */
#include "daemon/model/app.h"
#include "daemon/model/cell.h"
#include "daemon/model/column_cache.h"
#include "daemon/model/expiry.h"
#include "daemon/model/process.h"
#include "daemon/model/series.h"
#include "daemon/model/share.h"
#include "stats/stays.h"

#include <stdlib.h>
#include <sys/param.h>

/* With a full window of schedstat. */
#define THREAD_BYTES (sizeof(struct thread) + 32 * sizeof(struct stays_step))

#define OTHER_WAIT "other_wait"
#define KERNEL_SLACK_NS INT64_C(10000000)   /* The kernel counts in lumps. */
#define UNEXPLAINED_MAX (UINT64_C(1) << 60) /* So that a client's nonsense cannot overflow. */

static uint64_t hash_of(const struct model *model, uint64_t process, uint64_t id)
{
	return table_hash_number(&model->threads, process, id);
}

struct thread *thread_find(const struct model *model, uint64_t process, uint64_t id)
{
	struct table_link *link = table_first(&model->threads, hash_of(model, process, id));

	for (; link; link = table_next(link)) {
		struct thread *thread = CONTAINER_OF(link, struct thread, owner.link);

		if (thread->owner.id == id && thread->owner.in[TIER_PROCESS]->id == process)
			return thread;
	}
	return NULL;
}

/* Changes the count of live threads in a process group. `end` is 0 unless one has left it. */
static void count_in(struct owner *group, uint32_t change, uint64_t end)
{
	struct owner *both[] = { group, group->app_group };

	for (size_t i = 0; i < 2; i++) {
		both[i]->n_threads += change;
		if (end > both[i]->last_thread_end)
			both[i]->last_thread_end = end;
	}
}

static void count_in_groups(const struct owner *thread, uint32_t change, uint64_t end)
{
	count_in(thread->in[TIER_TYPE], change, end);
	count_in(thread->in[TIER_GROUP], change, end);
}

struct thread *thread_new(struct model *model, struct owner *type, struct owner *group, uint64_t id,
			  struct birth birth, uint64_t end)
{
	struct owner *process = type->in[TIER_PROCESS];
	struct thread *thread = calloc(1, sizeof(*thread));

	if (!thread)
		return NULL;
	owner_init(&thread->owner, process, TIER_THREAD, id, birth);
	thread->owner.in[TIER_TYPE] = type;
	thread->owner.in[TIER_GROUP] = group;
	thread->owner.end = end;
	thread->tags = UINT64_MAX;
	count_in_groups(&thread->owner, end == 0, end);
	table_insert(&model->threads, &thread->owner.link, hash_of(model, process->id, id));
	room_charge(app_of(process), THREAD_BYTES);
	return thread;
}

static void add_to_cell(struct model *model, struct cell *cell, struct wide ns, int64_t threads)
{
	struct stays_step *step = cell_open(model, cell);

	if (step)
		stays_join(step, &(struct stays_step){ .ns = ns, .threads = threads });
	else
		app_drop(model, cell->series->app, DROP_WRITES, 1);
}

static void add_stay(struct model *model, struct cell *cell, struct wide ns, int64_t threads)
{
	struct cell *targets[TIERS];

	for (size_t i = 0, n = cell_targets(cell, targets); i < n; i++)
		add_to_cell(model, targets[i], ns, threads);
}

static struct wide minus(uint64_t ns)
{
	return wide_sub(wide_of(0), wide_of_unsigned(ns));
}

void thread_regroup(struct model *model, struct thread *thread, struct owner *group)
{
	struct cell *stay = thread->stay, *left = stay ? stay->ties[group->tier - 1] : NULL, *cell;
	uint64_t at =
		thread->since > model->timeline.before ? thread->since : model->timeline.before;
	struct owner *owner = &thread->owner;

	if (owner->in[group->tier] == group)
		return;
	LIST_FOREACH(cell, &owner->cells, of_owner)
		if (cell_regroup(model, cell, group) < 0)
			app_drop(model, app_of(owner), DROP_WRITES, 1);
	if (stay && stay->ties[group->tier - 1] != left) {
		add_to_cell(model, left, wide_of_unsigned(at), -1);
		add_to_cell(model, stay->ties[group->tier - 1], minus(at), 1);
	}
	if (owner->end == 0)
		count_in(owner->in[group->tier], (uint32_t)-1, model->timeline.now);
	count_in(group, owner->end == 0, owner->end);
	owner->in[group->tier] = group;
	process_of(owner)->cache_generation++;
	mmu_thread_update(thread);
}

void thread_enter(struct model *model, struct thread *thread, struct cell *cell, uint64_t since)
{
	if (thread->stay)
		add_stay(model, thread->stay, wide_of_unsigned(thread->since), -1);
	if (cell)
		add_stay(model, cell, minus(since), 1);
	thread->stay = cell;
	thread->is_blocked = false;
	thread->since = since;
}

void thread_end(struct model *model, struct thread *thread, uint64_t end)
{
	struct owner *owner = &thread->owner;

	if (end < thread->since)
		end = thread->since;
	thread_enter(model, thread, NULL, end);
	owner->end = end;
	count_in_groups(owner, (uint32_t)-1, end);
	expiry_set(&app_of(owner)->user->ended, &owner->expiry, model->timeline.now);
	mmu_thread_end(thread, model_mono(model, end));
}

struct window_rules thread_kernel_rules(const struct model *model, const struct thread *thread)
{
	return (struct window_rules){
		.type = &stays_type,
		.timeline = &model->timeline,
		.keeps = tier_keeps(TIER_THREAD) | KEEP_PINNED,
		.edges = { app_of(&thread->owner)->states_reset },
	};
}

static uint64_t gain(uint64_t reading, uint64_t last, uint64_t most)
{
	uint64_t gained = reading > last ? reading - last : 0;

	return gained < most ? gained : most;
}

/* The process's cell of a state, or NULL if it has declared none of that name. */
static struct cell *state_named(const struct model *model, const struct thread *thread,
				const char *name)
{
	struct series_key key = series_other;
	const struct series *series;

	key.name = name;
	series = series_find(app_of(&thread->owner), &key);
	return series ? cell_find(model, thread->owner.in[TIER_PROCESS], series) : NULL;
}

/*
 * The preload calls all that no wrapper sees "running". In a process that has declared the state
 * "other_wait", that gets the part which the kernel saw neither on a CPU nor waiting for one.
 */
static void explain_running(struct model *model, struct thread *thread, uint64_t scheduled)
{
	const struct timeline *timeline = &model->timeline;
	struct cell *wait = state_named(model, thread, OTHER_WAIT);
	struct cell *running = wait ? state_named(model, thread, "running") : NULL;
	uint64_t total, moved, lately;

	running = running ? cell_find(model, &thread->owner, running->series) : NULL;
	if (!running)
		return;
	total = stays_read(&running->window, (struct span){ 0, timeline->now }).ns.lo %
		UNEXPLAINED_MAX;
	thread->unexplained_ns += (int64_t)total - (int64_t)thread->running_ns -
				  (int64_t)(scheduled % UNEXPLAINED_MAX);
	if (thread->unexplained_ns < -KERNEL_SLACK_NS)
		thread->unexplained_ns = -KERNEL_SLACK_NS;
	thread->is_blocked = scheduled == 0 && thread->stay == running;
	moved = thread->unexplained_ns > 0 ? (uint64_t)thread->unexplained_ns : 0;
	if (thread->owner.end == 0) {
		/* No more than it has gained since the tick before, or a counter would be seen to
		 * fall. */
		lately = stays_read(&running->window, (struct span){ timeline->cut, timeline->now })
				 .ns.lo;
		moved = gain(moved, KERNEL_SLACK_NS, gain(timeline->now, timeline->before, lately));
	}
	wait = moved > 0 ? cell_of_thread(model, thread, wait) : NULL;
	thread->running_ns = total;
	if (!wait || moved > total)
		return;
	add_stay(model, running, minus(moved), 0);
	add_stay(model, wait, wide_of_unsigned(moved), 0);
	wait->series->lacks_entries = true;
	thread->running_ns -= moved;
	thread->unexplained_ns -= (int64_t)moved;
}

const char *thread_state(const struct thread *thread)
{
	const char *name = thread->stay ? thread->stay->series->key.name : NULL;

	return name && thread->is_blocked ? OTHER_WAIT : name;
}

void thread_end_with_process(struct model *model, struct thread *thread, uint64_t end)
{
	if (thread->stay)
		add_stay(model, thread->stay,
			 wide_of_unsigned(gain(end, thread->since, UINT64_MAX)), 0);
	thread_end(model, thread, end);
	if (thread->read_at == model->timeline.now)
		explain_running(model, thread, 0);
}

void thread_schedstat(struct model *model, struct thread *thread, uint64_t cpu_ns, uint64_t wait_ns,
		      bool is_at_exit)
{
	struct window_rules rules = thread_kernel_rules(model, thread);
	uint64_t until = thread->owner.end ? thread->owner.end : model->timeline.now;
	/* The first reading also holds what the thread did before its first call. */
	uint64_t most =
		thread->kernel.n ? UINT64_MAX : gain(until, thread->owner.birth.start, UINT64_MAX);
	uint64_t cpu = gain(cpu_ns, thread->cpu_ns, most);
	uint64_t wait = gain(wait_ns, thread->wait_ns, most - cpu);
	uint64_t most_at_once =
		2 * (model->config->daemon.tick > TIMELINE_STEP_NS ? model->config->daemon.tick
								   : TIMELINE_STEP_NS);
	struct stays_step *step;

	if (cpu > most_at_once || wait > most_at_once)
		gaps_add(&thread->unread,
			 (struct span){ thread->read_at ? thread->read_at
							: thread->owner.birth.start,
					model->timeline.now });
	thread->read_at = model->timeline.now;
	/* Its open stay runs up to this tick until thread_end_with_process() has the true end. */
	if (is_at_exit && thread->owner.end == 0)
		thread->unexplained_ns =
			MAX(thread->unexplained_ns - (int64_t)((cpu + wait) % UNEXPLAINED_MAX),
			    -(int64_t)UNEXPLAINED_MAX);
	else
		explain_running(model, thread, cpu + wait);
	if (thread->kernel.n > 0 && cpu == 0 && wait == 0)
		return;
	step = window_open(&thread->kernel, &rules, model->timeline.cut);
	if (!step)
		return;
	stays_join(step, &(struct stays_step){ .ns = wide_of_unsigned(cpu), .entries = wait });
	thread->cpu_ns += gain(cpu_ns, thread->cpu_ns, UINT64_MAX);
	thread->wait_ns += gain(wait_ns, thread->wait_ns, UINT64_MAX);
}

void thread_uncache_all(struct thread *thread)
{
	handle_map_done(&thread->cells, &app_of(&thread->owner)->bytes);
	column_cache_done(thread);
}

static void release(struct model *model, struct thread *thread, enum tier lowest_heir)
{
	struct window_rules rules = thread_kernel_rules(model, thread);
	struct app *app = app_of(&thread->owner);
	struct cell *cell;

	if (thread->owner.end > app->last_rowless)
		app->last_rowless = thread->owner.end;

	LIST_FOREACH(cell, &thread->owner.cells, of_owner)
		if (share_merge_up(model, cell, lowest_heir) < 0)
			app_drop(model, cell->series->app, DROP_WRITES, 1);
	owner_done(model, &thread->owner);
	table_remove(&model->threads, &thread->owner.link);
	window_done(&thread->kernel, &rules);
	thread_uncache_all(thread);
	room_charge(app, -THREAD_BYTES);
	free(thread);
}

void thread_free(struct model *model, struct thread *thread)
{
	mmu_thread_release(thread);
	release(model, thread, TIER_TYPE);
}

void thread_free_with_process(struct model *model, struct thread *thread)
{
	release(model, thread, TIER_APP);
}
