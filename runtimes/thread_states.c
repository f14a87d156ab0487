/*
 * runtimes/thread_states.c: records each thread's time running, waiting for a CPU and asleep.
 *
 * The kernel counts the first two in /proc/PID/task/TID/schedstat, and the third is the rest. It
 * adds a wait only when that ends, so some of the rest is held back while a thread is not asleep.
 */
#include "runtimes/thread_states.h"

#include "base/memory.h"
#include "base/sys.h"
#include "base/table.h"
#include "base/thread_name.h"
#include "base/units.h"
#include "libclient/statclient.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* What may be missing from the kernel's counts for a thread that is on a CPU or waits for one. Its
 * sleep is recorded this much late. */
#define UNCOUNTED_MAX (100 * NS_PER_MS)
#define ENDED_MIN NS_PER_MS

struct thread_times {
	int64_t running, runnable, sleeping;
};

struct watched_thread {
	struct table_link link; /* Its hash is the tid. */
	pid_t tid;
	uint64_t round; /* In which it was last seen. */
	struct task_stat stat;
	struct thread_times recorded;
	int64_t origin; /* From which the three add up to the time passed. */
};

struct thread_states {
	const struct target *target;
	struct table threads;
	statd_state running, runnable, sleeping;
	bool counts_past; /* Whether a new thread's times count from its start. */
	uint64_t round;
	struct buffer tids; /* Of the coming round. */
	int64_t listed_ns, last_round_ns;
	clockid_t process_clock;
	int64_t process_ns, running_recorded; /* On the scale of that clock. */
};

void thread_select(pid_t tid, const char *name, bool is_main)
{
	char type[TASK_NAME_SIZE];
	int id;

	(void)snprintf(type, sizeof(type), "%s", is_main ? "main" : *name ? name : "unnamed");
	id = thread_name_cut_id(type, 0);
	(void)statd_bridge_thread(tid, name);
	statd_thread_set(type, id, NULL);
}

static struct watched_thread *find_thread(struct thread_states *states, pid_t tid)
{
	struct table_link *link = table_first(&states->threads, (uint64_t)tid);
	struct watched_thread *thread;

	if (link)
		return CONTAINER_OF(link, struct watched_thread, link);
	thread = must(calloc(1, sizeof(*thread)));
	thread->tid = tid;
	table_insert(&states->threads, &thread->link, (uint64_t)tid);
	return thread;
}

static bool read_times(const struct target *target, pid_t tid, struct thread_times *ret)
{
	char path[64], text[128], *end;

	(void)snprintf(path, sizeof(path), "task/%d/schedstat", tid);
	if (sys_read_file(target->dir, path, text, sizeof(text)) <= 0)
		return false;
	ret->running = strtoll(text, &end, 10);
	ret->runnable = strtoll(end, NULL, 10);
	return true;
}

static void start_counting(const struct thread_states *states, struct watched_thread *thread,
			   struct thread_times times, int64_t now)
{
	thread->recorded = states->counts_past ? (struct thread_times){ 0 } : times;
	thread->origin = now - times.running - times.runnable;
	if (states->counts_past)
		thread->origin = thread->stat.start_ns > states->last_round_ns
					 ? thread->stat.start_ns
					 : states->last_round_ns;
}

static void add(statd_state state, int64_t *recorded, int64_t total)
{
	if (total <= *recorded)
		return;
	statd_state_add(state, (uint64_t)(total - *recorded));
	*recorded = total;
}

static void record_thread(struct thread_states *states, pid_t tid)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	struct thread_times times = { 0 };
	struct watched_thread *thread;
	struct task_stat stat;
	bool is_new;

	if (!read_times(states->target, tid, &times))
		return;
	thread = find_thread(states, tid);
	stat = thread->stat;
	/* Most threads sleep for most of the time, and then nothing else of them changes. */
	if ((!thread->round || stat.state == 'R' || times.running != thread->recorded.running) &&
	    !target_thread_stat(states->target, tid, &stat))
		return;
	is_new = !thread->round || times.running < thread->recorded.running;
	if (is_new || strcmp(stat.name, thread->stat.name) != 0)
		thread_select(tid, stat.name, tid == states->target->pid);
	thread->stat = stat;
	thread->round = states->round;
	if (is_new)
		start_counting(states, thread, times, now);
	states->running_recorded += times.running - thread->recorded.running;
	times.sleeping = now - thread->origin - times.running - times.runnable -
			 (stat.state == 'R' ? UNCOUNTED_MAX : 0);
	(void)statd_bridge_thread(tid, stat.name);
	add(states->running, &thread->recorded.running, times.running);
	add(states->runnable, &thread->recorded.runnable, times.runnable);
	add(states->sleeping, &thread->recorded.sleeping, times.sleeping);
}

static void forget_unseen(struct thread_states *states)
{
	for (struct table_link *link = table_walk(&states->threads, NULL), *next; link;
	     link = next) {
		struct watched_thread *thread = CONTAINER_OF(link, struct watched_thread, link);

		next = table_walk(&states->threads, link);
		if (thread->round == states->round)
			continue;
		if (thread->round)
			statd_bridge_thread_end(thread->tid);
		table_remove(&states->threads, link);
		free(thread);
	}
}

static bool list_thread(void *tids, pid_t tid)
{
	buffer_add(tids, &tid, sizeof(tid));
	return true;
}

void thread_states_list(struct thread_states *states)
{
	/* Read before the threads are, so that it holds nothing that they have yet to show. */
	states->process_ns = clock_ns(states->process_clock);
	states->listed_ns = clock_ns(CLOCK_MONOTONIC);
	buffer_truncate(&states->tids, 0);
	(void)target_each_thread(states->target, list_thread, &states->tids);
}

void thread_states_record(struct thread_states *states)
{
	states->round++;
	for (size_t i = 0; i < BUFFER_COUNT(&states->tids, pid_t); i++)
		record_thread(states, BUFFER_ITEMS(&states->tids, pid_t)[i]);
	forget_unseen(states);
	if (!states->counts_past)
		states->running_recorded = clock_ns(states->process_clock);
	/* A thread's last moments, and all of one that lived between two rounds. */
	if (states->process_ns > states->running_recorded + ENDED_MIN) {
		thread_select(TID_OF_ENDED_THREADS, "ended threads", false);
		add(states->running, &states->running_recorded, states->process_ns);
	}
	(void)statd_bridge_thread(0, NULL);
	states->counts_past = true;
	states->last_round_ns = states->listed_ns;
}

bool thread_states_has_name(const struct thread_states *states, const char *name)
{
	for (struct table_link *link = NULL; (link = table_walk(&states->threads, link));)
		if (strcmp(CONTAINER_OF(link, struct watched_thread, link)->stat.name, name) == 0)
			return true;
	return false;
}

struct thread_states *thread_states_new(const struct target *target, bool from_start)
{
	struct thread_states *states = must(malloc(sizeof(*states)));

	*states = (struct thread_states){ .target = target,
					  .running = statd_state_new("running"),
					  .runnable = statd_state_new("runnable"),
					  .sleeping = statd_state_new("sleeping"),
					  .counts_past = from_start,
					  .last_round_ns = target->start_ns,
					  .process_clock = INT32_MAX };
	(void)clock_getcpuclockid(target->pid, &states->process_clock);
	table_init(&states->threads);
	return states;
}

void thread_states_free(struct thread_states *states)
{
	if (!states)
		return;
	states->round++;
	forget_unseen(states);
	table_done(&states->threads);
	buffer_done(&states->tids);
	free(states);
}
