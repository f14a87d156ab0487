/* Runs a random workload, and remembers its writes. */
#include "tests/model/world.h"

#include "tests/unit.h"

#include <stdlib.h>

const struct world_series world_series[HANDLES] = {
	[OTHER] = { SHM_STATE, "other", NULL },
	[ATTEMPT_X] = { SHM_COUNTER, "pop.attempt", "k=x" },
	[ATTEMPT_Y] = { SHM_COUNTER, "pop.attempt", "k=y" },
	[SUCCESS_X] = { SHM_COUNTER, "pop.success", "k=x" },
	[SUCCESS_Y] = { SHM_COUNTER, "pop.success", "k=y" },
	[SAMPLER_X] = { SHM_SAMPLER, "size", "k=x" },
	[SAMPLER_Y] = { SHM_SAMPLER, "size", "k=y" },
	[LEVEL] = { SHM_LEVEL, "depth", NULL },
	[GAUGE] = { SHM_GAUGE, "heap", NULL },
	[WORKING] = { SHM_STATE, "working", NULL },
	[ASLEEP] = { SHM_STATE, "asleep", NULL },
	[TYPE_A] = { SHM_TAG, "a", NULL },
	[TYPE_B] = { SHM_TAG, "b", NULL },
	[GROUP] = { SHM_TAG, "g", NULL },
};

static uint32_t below(struct world *world, uint64_t bound)
{
	return (uint32_t)unit_random_below(&world->seed, bound);
}

static uint64_t between(struct world *world, uint64_t after, uint64_t until)
{
	return after >= until ? until : after + 1 + unit_random_below(&world->seed, until - after);
}

static size_t note(struct world *world, unsigned tid, uint32_t handle, int64_t value)
{
	ck_assert(world->n_writes < WORLD_WRITES);
	world->writes[world->n_writes] = (struct true_write){
		.tick = world->rig->now,
		.step = world->step,
		.length = (double)world->step_length / (double)SECONDS,
		.value = value,
		.tid = tid,
		.handle = handle,
	};
	return world->n_writes++;
}

static void write_once(struct world *world, unsigned tid)
{
	uint32_t handle = ATTEMPT_X + below(world, GAUGE);
	int64_t value = below(world, 1000);

	if (world_series[handle].kind == SHM_SAMPLER) {
		value = (int64_t)(unit_random(&world->seed) >> (20 + below(world, 44)));
		rig_sample(world->rig, handle, (uint64_t)value, 1);
	} else if (handle == GAUGE) {
		rig_set(world->rig, handle, (struct batch_number){ .is_int = 1, .integer = value });
	} else {
		value -= handle == LEVEL ? 500 : 0;
		rig_add(world->rig, handle, value);
	}
	(void)note(world, tid, handle, value);
}

/* Returns whether the thread goes on. */
static bool run_thread(struct world *world, unsigned tid, uint64_t before, bool may_end)
{
	static const uint32_t states[] = { OTHER, WORKING, ASLEEP };
	struct world_thread *thread = &world->threads[tid];
	struct rig *rig = world->rig;
	uint64_t when = between(world, thread->since > before ? thread->since : before, rig->now);
	uint64_t stayed = when - thread->since;
	bool ends = may_end && below(world, 40) == 0,
	     moves = !ends && stayed > 0 && below(world, 3) == 0;
	uint32_t left = thread->state;

	if (ends || moves)
		world->writes[world->stay_of[tid]].until = thread->since = when;
	if (ends) {
		thread->life.end = when;
		thread->life.missed = rig->now;
	}
	if (moves) {
		thread->state = states[below(world, 3)];
		world->stay_of[tid] = note(world, tid, thread->state, (int64_t)when);
	}
	rig_thread(rig, (struct batch_thread){ .serial = tid,
					       .start = thread->life.start,
					       .end = thread->life.end,
					       .since = thread->since,
					       .state = thread->state,
					       .type = thread->type,
					       .group = thread->group });
	if (ends || moves)
		rig_stay(rig, left, stayed, 0);
	if (moves)
		rig_stay(rig, thread->state, 0, 1);
	for (unsigned n = below(world, 4); n > 0; n--)
		write_once(world, tid);
	return !ends;
}

static unsigned start_thread(struct world *world, unsigned pid, uint64_t after)
{
	static const uint32_t types[] = { 0, TYPE_A, TYPE_B };
	unsigned tid = ++world->n_threads;
	struct world_thread *thread = &world->threads[tid];

	ck_assert(tid < WORLD_LIVES);
	thread->since = between(world, after, world->rig->now);
	thread->life = (struct life){ .start = thread->since, .seen = world->rig->now };
	thread->pid = pid;
	thread->type = types[below(world, 3)];
	thread->group = below(world, 2) ? GROUP : 0;
	world->stay_of[tid] = note(world, tid, OTHER, (int64_t)thread->since);
	return tid;
}

static unsigned start_process(struct world *world, uint64_t start)
{
	unsigned pid = ++world->n_processes;

	world->processes[pid] = (struct life){ .start = start, .seen = world->rig->now };
	rig_client(world->rig, (struct model_client){ .id = pid, .start = start });
	for (uint32_t handle = OTHER + 1; handle < HANDLES; handle++)
		rig_series(world->rig, handle, world_series[handle].kind, world_series[handle].name,
			   world_series[handle].labels);
	return pid;
}

static void kill_process(struct world *world, unsigned slot)
{
	struct life *process = &world->processes[world->pids[slot]];

	process->end = process->missed = world->rig->now;
	rig_end(world->rig, world->pids[slot], 0);
	world->pids[slot] = 0;
	for (unsigned *tid = world->tids[slot]; tid < world->tids[slot] + WORLD_THREADS; *tid++ = 0)
		if (*tid) {
			world->threads[*tid].life.end = world->threads[*tid].life.missed =
				process->end;
			world->writes[world->stay_of[*tid]].until = process->end;
		}
}

static void run_process(struct world *world, unsigned slot, uint64_t before)
{
	unsigned pid = world->pids[slot];
	uint64_t start = world->processes[pid].start;

	rig_as(world->rig, pid);
	for (unsigned i = 0; i < WORLD_THREADS; i++) {
		unsigned *tid = &world->tids[slot][i];
		bool is_new = !*tid && (i == 0 || below(world, 10) == 0);

		if (is_new)
			*tid = start_thread(world, pid, start > before ? start : before);
		if (*tid && (is_new || below(world, 2)) && !run_thread(world, *tid, before, i > 0))
			*tid = 0;
	}
	if (slot > 0 && below(world, 80) == 0)
		kill_process(world, slot);
}

static void harvest(struct world *world, uint64_t after, bool busy)
{
	uint64_t before = world->rig->now;

	rig_tick(world->rig, after);
	for (unsigned slot = 0; busy && slot < WORLD_PROCESSES; slot++) {
		if (!world->pids[slot] && after <= TICK &&
		    (slot == 0 || (before >= world->processes[1].seen && below(world, 20) == 0)))
			world->pids[slot] =
				start_process(world, between(world, before, world->rig->now));
		if (world->pids[slot])
			run_process(world, slot, before);
	}
}

void world_step(struct world *world, uint64_t length, bool busy)
{
	uint64_t early = busy && length == TICK && below(world, 5) == 0
				 ? between(world, 10 * MS, 90 * MS)
				 : 0;

	world->step = world->rig->now + length;
	world->step_length = length;
	if (early)
		harvest(world, early, busy);
	harvest(world, length - early, busy);
}

struct world *world_new(struct rig *rig, uint64_t seed)
{
	struct world *world = calloc(1, sizeof(*world));

	ck_assert_ptr_nonnull(world);
	world->rig = rig;
	world->seed = seed;
	rig_tick(rig, TICK);
	world_step(world, TICK, true);
	return world;
}
