/*
 * daemon/source/pid_lookup.c: finds the pid of a client in another PID namespace, by the lock that
 * it holds on its segment. Reading /proc/locks takes many ms, so a thread does it.
 */
#include "base/tree.h"
#include "daemon/core/worker.h"
#include "daemon/source/internal.h"

#include <errno.h>
#include <stdlib.h>

struct pid_query {
	struct open_segment *segment; /* Not for the thread. */
	uint64_t inode;
	uid_t uid;
	pid_t own_pid;
	pid_t pid; /* 0 until it is found. */
	char unit[PROC_UNIT_SIZE];
};

struct pid_lookup {
	struct harvest *harvest;
	void (*done)(void *harvest);
	struct worker *worker;
	struct buffer queries; /* The thread's while it runs. */
};

static size_t count_queries(const struct pid_lookup *lookup)
{
	return lookup->queries.size / sizeof(struct pid_query);
}

static int by_inode(const void *a, const void *b)
{
	return COMPARE(((const struct pid_query *)a)->inode, ((const struct pid_query *)b)->inode);
}

/* The device is not compared, as stat() and /proc/locks disagree on some file systems. */
static void on_flock(void *context, uint64_t inode, pid_t pid)
{
	struct pid_lookup *lookup = context;
	const struct proc *proc = &lookup->harvest->proc;
	struct pid_query key = { .inode = inode };
	struct pid_query *query =
		bsearch(&key, lookup->queries.data, count_queries(lookup), sizeof(key), by_inode);

	if (!query || query->pid || !proc_confirm(proc, pid, query->own_pid, query->uid))
		return;
	query->pid = pid;
	proc_unit(proc, pid, query->unit);
}

static void run(void *context)
{
	struct pid_lookup *lookup = context;

	if (lookup->queries.size == 0)
		return;
	qsort(lookup->queries.data, count_queries(lookup), sizeof(struct pid_query), by_inode);
	proc_each_flock(&lookup->harvest->proc, on_flock, lookup);
}

static void on_done(void *context)
{
	struct pid_lookup *lookup = context;
	const struct pid_query *queries = (const void *)lookup->queries.data;

	for (size_t i = 0; i < count_queries(lookup); i++) {
		struct open_segment *segment = queries[i].segment;

		if (!queries[i].pid)
			continue;
		segment->shown.pid = queries[i].pid;
		segment->pid_confirmed = true;
		segment->unit = strdup(queries[i].unit);
	}
	buffer_done(&lookup->queries);
	lookup->done(lookup->harvest);
}

int pid_lookup_new(struct harvest *harvest, void (*done)(void *harvest), struct pid_lookup **ret)
{
	struct pid_lookup *lookup = calloc(1, sizeof(*lookup));
	struct worker_job job = { "statd-pids", run, on_done, lookup };
	int r = lookup ? worker_new(harvest->core->base, &job, &lookup->worker) : -ENOMEM;

	if (r < 0) {
		free(lookup);
		return r;
	}
	lookup->harvest = harvest;
	lookup->done = done;
	*ret = lookup;
	return 0;
}

void pid_lookup_free(struct pid_lookup *lookup)
{
	if (!lookup)
		return;
	worker_free(lookup->worker);
	buffer_done(&lookup->queries);
	free(lookup);
}

void pid_lookup_start(struct pid_lookup *lookup, struct open_segment *first)
{
	for (struct open_segment *segment = first; segment; segment = TAILQ_NEXT(segment, link)) {
		struct pid_query query = { .segment = segment,
					   .inode = segment->file.inode,
					   .uid = segment->shown.uid,
					   .own_pid = segment->shown.own_pid };

		if (segment->needs_pid_lookup)
			buffer_add(&lookup->queries, &query, sizeof(query));
		segment->needs_pid_lookup = false;
	}
	worker_start(lookup->worker);
}

void pid_lookup_finish(struct pid_lookup *lookup)
{
	while (worker_is_busy(lookup->worker))
		worker_finish(lookup->worker);
}
