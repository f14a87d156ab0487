/*
 * daemon/source/thread_times.c: reads threads' names and times on CPU from /proc.
 *
 * A thread costs some µs, so clients take turns within a budget. A request that shows threads
 * waits for a full round.
 */
#include "daemon/source/internal.h"

#define NAMES_EVERY (5 * NS_PER_S)
#define THREADS_ON_REQUEST 1024 /* In one harvest. */

static const struct {
	uint64_t period; /* A client is not read again sooner, unless a request waits. */
	size_t threads;	 /* In one harvest. */
} paces[PACES] = {
	[PACE_SLOW] = { 10 * NS_PER_S, 32 },
	[PACE_FAST] = { 50 * NS_PER_MS, 64 },
};

struct thread_pass {
	struct open_segment *segment;
	bool with_names;
	size_t seen, budget;
};

static bool is_foreign(const struct open_segment *segment)
{
	return segment->shown.pid != segment->shown.own_pid;
}

/* 0 if it is not known. */
static pid_t our_tid(struct open_segment *segment, pid_t own_tid)
{
	struct harvest *harvest = segment->harvest;
	pid_t tid;

	if (!segment->pid_confirmed || own_tid <= 0)
		return 0;
	if (!is_foreign(segment))
		return own_tid;
	if (own_tid == segment->shown.own_pid)
		return segment->shown.pid;
	tid = tid_map_find(&segment->threads.tids, own_tid);
	if (tid || segment->is_dead || segment->threads.tids_in == harvest->cycle.number)
		return tid;
	segment->threads.tids_in = harvest->cycle.number;
	tid_map_update(&segment->threads.tids, &harvest->proc, segment->shown.pid);
	return tid_map_find(&segment->threads.tids, own_tid);
}

pid_t harvest_tid(struct harvest_client *shown, pid_t own_tid)
{
	pid_t tid = our_tid(CONTAINER_OF(shown, struct open_segment, shown), own_tid);

	return tid ? tid : own_tid;
}

const char *harvest_thread_name(struct harvest_client *shown, pid_t own_tid)
{
	struct open_segment *segment = CONTAINER_OF(shown, struct open_segment, shown);
	struct harvest *harvest = segment->harvest;
	pid_t tid = segment->is_dead ? 0 : our_tid(segment, own_tid);

	if (!tid || proc_thread_name(&harvest->proc, shown->pid, tid, harvest->thread_name) < 0)
		return NULL;
	return harvest->thread_name;
}

/* It goes first, as one that has never been read. */
void threads_set_pace(struct open_segment *segment, enum pace pace)
{
	struct open_segment_list *queues = segment->harvest->paces;

	if (segment->threads.pace != PACE_NEVER)
		TAILQ_REMOVE(&queues[segment->threads.pace], segment, threads.link);
	segment->threads.pace = pace;
	segment->threads.read_in = segment->threads.read_at = 0;
	if (pace != PACE_NEVER)
		TAILQ_INSERT_HEAD(&queues[pace], segment, threads.link);
}

/* A new thread in another namespace has to be looked up while it lives. */
void threads_batch(struct open_segment *segment, const struct batch *batch)
{
	const struct batch_thread *thread = (const struct batch_thread *)batch_next(batch, NULL);

	if (!is_foreign(segment) || !thread || thread->serial <= segment->threads.newest_serial)
		return;
	segment->threads.newest_serial = thread->serial;
	threads_set_pace(segment, segment->threads.pace);
}

static void read_thread(void *context, uint64_t serial, pid_t own_tid)
{
	struct thread_pass *pass = context;
	struct open_segment *segment = pass->segment;
	const struct proc *proc = &segment->harvest->proc;
	struct model_kernel kernel = { 0 };
	char name[PROC_NAME_SIZE];
	pid_t pid = segment->shown.pid;

	if (pass->seen++ < segment->threads.pass_done || pass->budget == 0)
		return;
	pass->budget--;
	segment->threads.pass_done++;
	kernel.tid = our_tid(segment, own_tid);
	if (!kernel.tid)
		return;
	kernel.has_schedstat =
		proc_schedstat(proc, pid, kernel.tid, &kernel.cpu_ns, &kernel.wait_ns) == 0;
	if (pass->with_names && proc_thread_name(proc, pid, kernel.tid, name) == 0)
		kernel.name = name;
	/* With neither, the thread has just ended, and will say so itself. */
	if (kernel.has_schedstat || kernel.name)
		journal_kernel(&segment->harvest->journal, segment->record, serial, &kernel);
}

/* Goes on with a pass over the client's threads. Returns what is left of the budget. */
static size_t read_segment(struct open_segment *segment, size_t budget, uint64_t since)
{
	struct harvest *harvest = segment->harvest;
	struct open_segment_list *queue = &harvest->paces[segment->threads.pace];
	uint64_t now = harvest->cycle.time;
	struct thread_pass pass = { .segment = segment, .budget = budget };

	if (segment->threads.pass_done == 0 || segment->threads.pass_in < since) {
		segment->threads.pass_done = 0;
		segment->threads.pass_in = harvest->cycle.number;
	}
	pass.with_names = since || now - segment->threads.names_at >= NAMES_EVERY;
	model_each_thread(harvest->journal.model, segment->record->id, read_thread, &pass);
	if (segment->threads.pass_done < pass.seen)
		return 0;
	segment->threads.pass_done = 0;
	segment->threads.read_in = segment->threads.pass_in;
	segment->threads.read_at = now;
	if (pass.with_names)
		segment->threads.names_at = now;
	TAILQ_REMOVE(queue, segment, threads.link);
	TAILQ_INSERT_TAIL(queue, segment, threads.link);
	return pass.budget;
}

void threads_read(struct harvest *harvest, uint64_t since)
{
	for (size_t pace = 0; pace < PACES; pace++) {
		size_t budget = since ? THREADS_ON_REQUEST : paces[pace].threads;
		struct open_segment *segment;

		while (budget > 0 && (segment = TAILQ_FIRST(&harvest->paces[pace]))) {
			if (segment->threads.read_at > 0 && segment->threads.read_in >= since &&
			    harvest->cycle.time - segment->threads.read_at < paces[pace].period)
				break;
			budget = read_segment(segment, budget, since);
		}
	}
}

bool threads_are_read(const struct harvest *harvest, uint64_t since)
{
	for (size_t pace = 0; pace < PACES; pace++) {
		const struct open_segment *oldest = TAILQ_FIRST(&harvest->paces[pace]);

		if (oldest && oldest->threads.read_in < since)
			return false;
	}
	return true;
}
