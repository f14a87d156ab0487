/*
 * daemon/source/threads.c: reads threads' names and times on CPU from /proc.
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
	struct open_segment *client;
	bool with_names;
	size_t seen, budget;
};

static bool is_foreign(const struct open_segment *client)
{
	return client->shown.pid != client->shown.own_pid;
}

/* 0 if it is not known. */
static pid_t our_tid(struct open_segment *client, pid_t own_tid)
{
	struct harvest *harvest = client->harvest;
	pid_t tid;

	if (!client->pid_confirmed || own_tid <= 0)
		return 0;
	if (!is_foreign(client))
		return own_tid;
	if (own_tid == client->shown.own_pid)
		return client->shown.pid;
	tid = tid_map_find(&client->threads.tids, own_tid);
	if (tid || client->is_dead || client->threads.tids_in == harvest->cycle.number)
		return tid;
	client->threads.tids_in = harvest->cycle.number;
	tid_map_update(&client->threads.tids, &harvest->proc, client->shown.pid);
	return tid_map_find(&client->threads.tids, own_tid);
}

pid_t harvest_tid(struct harvest_client *shown, pid_t own_tid)
{
	pid_t tid = our_tid(CONTAINER_OF(shown, struct open_segment, shown), own_tid);

	return tid ? tid : own_tid;
}

const char *harvest_thread_name(struct harvest_client *shown, pid_t own_tid)
{
	struct open_segment *client = CONTAINER_OF(shown, struct open_segment, shown);
	struct harvest *harvest = client->harvest;
	pid_t tid = client->is_dead ? 0 : our_tid(client, own_tid);

	if (!tid || proc_thread_name(&harvest->proc, shown->pid, tid, harvest->thread_name) < 0)
		return NULL;
	return harvest->thread_name;
}

/* It goes first, as one that has never been read. */
void threads_set_pace(struct open_segment *client, enum pace pace)
{
	struct open_segment_list *queues = client->harvest->paces;

	if (client->threads.pace != PACE_NEVER)
		TAILQ_REMOVE(&queues[client->threads.pace], client, threads.link);
	client->threads.pace = pace;
	client->threads.read_in = client->threads.read_at = 0;
	if (pace != PACE_NEVER)
		TAILQ_INSERT_HEAD(&queues[pace], client, threads.link);
}

/* A new thread in another namespace has to be looked up while it lives. */
void threads_batch(struct open_segment *client, const struct batch *batch)
{
	const struct batch_thread *thread = (const struct batch_thread *)batch_next(batch, NULL);

	if (!is_foreign(client) || !thread || thread->serial <= client->threads.newest_serial)
		return;
	client->threads.newest_serial = thread->serial;
	threads_set_pace(client, client->threads.pace);
}

static void read_thread(void *context, uint64_t serial, pid_t own_tid)
{
	struct thread_pass *pass = context;
	struct open_segment *client = pass->client;
	const struct proc *proc = &client->harvest->proc;
	struct model_kernel kernel = { 0 };
	char name[PROC_NAME_SIZE];
	pid_t pid = client->shown.pid;

	if (pass->seen++ < client->threads.pass_done || pass->budget == 0)
		return;
	pass->budget--;
	client->threads.pass_done++;
	kernel.tid = our_tid(client, own_tid);
	if (!kernel.tid)
		return;
	kernel.has_schedstat =
		proc_schedstat(proc, pid, kernel.tid, &kernel.cpu_ns, &kernel.wait_ns) == 0;
	if (pass->with_names && proc_thread_name(proc, pid, kernel.tid, name) == 0)
		kernel.name = name;
	/* With neither, the thread has just ended, and will say so itself. */
	if (kernel.has_schedstat || kernel.name)
		journal_kernel(&client->harvest->journal, client->record, serial, &kernel);
}

/* Goes on with a pass over the client's threads. Returns what is left of the budget. */
static size_t read_client(struct open_segment *client, size_t budget, uint64_t since)
{
	struct harvest *harvest = client->harvest;
	struct open_segment_list *queue = &harvest->paces[client->threads.pace];
	uint64_t now = harvest->cycle.time;
	struct thread_pass pass = { .client = client, .budget = budget };

	if (client->threads.pass_done == 0 || client->threads.pass_in < since) {
		client->threads.pass_done = 0;
		client->threads.pass_in = harvest->cycle.number;
	}
	pass.with_names = since || now - client->threads.names_at >= NAMES_EVERY;
	model_each_thread(harvest->journal.model, client->record->id, read_thread, &pass);
	if (client->threads.pass_done < pass.seen)
		return 0;
	client->threads.pass_done = 0;
	client->threads.read_in = client->threads.pass_in;
	client->threads.read_at = now;
	if (pass.with_names)
		client->threads.names_at = now;
	TAILQ_REMOVE(queue, client, threads.link);
	TAILQ_INSERT_TAIL(queue, client, threads.link);
	return pass.budget;
}

void threads_read(struct harvest *harvest, uint64_t since)
{
	for (size_t pace = 0; pace < PACES; pace++) {
		size_t budget = since ? THREADS_ON_REQUEST : paces[pace].threads;
		struct open_segment *client;

		while (budget > 0 && (client = TAILQ_FIRST(&harvest->paces[pace]))) {
			if (client->threads.read_at > 0 && client->threads.read_in >= since &&
			    harvest->cycle.time - client->threads.read_at < paces[pace].period)
				break;
			budget = read_client(client, budget, since);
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
