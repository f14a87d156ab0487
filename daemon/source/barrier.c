/*
 * daemon/source/barrier.c: the slow steps between a flip and its drain, on a thread of their own.
 *
 * The barrier makes every writer either see the new epoch or be seen as busy. A look at
 * /proc/locks, which finds the pid of a client in another namespace, takes as long.
 */
#include "base/tree.h"
#include "daemon/core/drops.h"
#include "daemon/core/worker.h"
#include "daemon/source/internal.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Stands in for the barrier until writers fence: no store stays in a CPU's buffer this long. */
#define STORES_SETTLE (10 * NS_PER_MS)

struct lookup {
	struct open_segment *client; /* Not for the thread. No client is freed while it runs. */
	uint64_t inode;
	uid_t uid;
	pid_t own_pid;
	pid_t pid; /* 0 until it is found. */
	char unit[PROC_UNIT_SIZE];
};

struct barrier {
	struct harvest *harvest;
	void (*passed)(void *harvest);
	struct worker *worker;
	int unusable; /* Why membarrier() cannot be used, or 0. */

	/* The thread's while it runs. */
	bool needs_wait, use_membarrier;
	int error;
	struct lookup *lookups;
	size_t n_lookups, room;
};

static int by_inode(const void *a, const void *b)
{
	return COMPARE(((const struct lookup *)a)->inode, ((const struct lookup *)b)->inode);
}

/* The device is not compared, as stat() and /proc/locks disagree on some file systems. */
static void on_flock(void *context, uint64_t inode, pid_t pid)
{
	struct barrier *barrier = context;
	const struct proc *proc = &barrier->harvest->proc;
	struct lookup key = { .inode = inode };
	struct lookup *lookup =
		bsearch(&key, barrier->lookups, barrier->n_lookups, sizeof(key), by_inode);

	if (!lookup || lookup->pid || !proc_confirm(proc, pid, lookup->own_pid, lookup->uid))
		return;
	lookup->pid = pid;
	proc_unit(proc, pid, lookup->unit);
}

static void run(void *context)
{
	struct barrier *barrier = context;
	struct timespec settle = { .tv_nsec = STORES_SETTLE };

	if (barrier->n_lookups > 0) {
		qsort(barrier->lookups, barrier->n_lookups, sizeof(struct lookup), by_inode);
		proc_each_flock(&barrier->harvest->proc, on_flock, barrier);
	}
	if (!barrier->needs_wait)
		return;
	if (barrier->use_membarrier) {
		if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) == 0)
			return;
		barrier->error = -errno;
	}
	while (nanosleep(&settle, &settle) < 0 && errno == EINTR)
		continue;
}

static void on_done(void *context)
{
	struct barrier *barrier = context;

	for (size_t i = 0; i < barrier->n_lookups; i++) {
		const struct lookup *lookup = &barrier->lookups[i];

		if (!lookup->pid)
			continue;
		lookup->client->shown.pid = lookup->pid;
		lookup->client->pid_confirmed = true;
		lookup->client->unit = strdup(lookup->unit);
	}
	free(barrier->lookups);
	barrier->lookups = NULL;
	barrier->n_lookups = barrier->room = 0;
	barrier->needs_wait = false;
	if (barrier->error < 0 && !barrier->unusable) {
		barrier->unusable = barrier->error;
		barrier_configure(barrier);
	}
	barrier->passed(barrier->harvest);
}

int barrier_new(struct harvest *harvest, void (*passed)(void *harvest), struct barrier **ret)
{
	struct barrier *barrier = calloc(1, sizeof(*barrier));
	struct worker_job job = { "statd-barrier", run, on_done, barrier };
	int r = barrier ? worker_new(harvest->core->base, &job, &barrier->worker) : -ENOMEM;

	if (r < 0) {
		free(barrier);
		return r;
	}
	barrier->harvest = harvest;
	barrier->passed = passed;
	*ret = barrier;
	return 0;
}

void barrier_free(struct barrier *barrier)
{
	if (!barrier)
		return;
	worker_free(barrier->worker);
	free(barrier->lookups);
	free(barrier);
}

static int probe(void)
{
	long commands = syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0);

	if (commands < 0)
		return -errno;
	return commands & MEMBARRIER_CMD_GLOBAL ? 0 : -EOPNOTSUPP;
}

void barrier_configure(struct barrier *barrier)
{
	struct harvest *harvest = barrier->harvest;
	bool is_wanted = harvest->core->config.daemon.membarrier;
	struct open_segment *client;

	/* A filter that kills on the call is one reason to switch it off, so do not even ask. */
	if (is_wanted && !barrier->unusable)
		barrier->unusable = probe();
	if (is_wanted && barrier->unusable)
		drops_warn(harvest->core->drops, "membarrier",
			   "cannot use membarrier: %s; clients fence instead, which slows their "
			   "writes",
			   strerror(-barrier->unusable));
	else
		drops_warn_clear(harvest->core->drops, "membarrier");
	if (harvest->fencing == (!is_wanted || barrier->unusable))
		return;
	harvest->fencing = !harvest->fencing;
	TAILQ_FOREACH(client, &harvest->open.all, link) {
		client->fences = false;
		shm_reader_set_fence(client->record->reader, harvest->fencing);
	}
}

static void add_lookup(struct barrier *barrier, struct open_segment *client)
{
	client->needs_lookup = false;
	if (barrier->n_lookups == barrier->room) {
		size_t room = 2 * barrier->room + 1;
		struct lookup *lookups = reallocarray(barrier->lookups, room, sizeof(*lookups));

		if (!lookups)
			return;
		barrier->lookups = lookups;
		barrier->room = room;
	}
	barrier->lookups[barrier->n_lookups++] =
		(struct lookup){ .client = client,
				 .inode = client->file.inode,
				 .uid = client->shown.uid,
				 .own_pid = client->shown.own_pid };
}

void barrier_flip(struct barrier *barrier, struct open_segment *client)
{
	int flipped = client->is_dead ? 0 : shm_reader_flip(client->record->reader);

	/* An earlier daemon may have flipped it and not lived to drain it. */
	client->has_news |= flipped != 0 || !client->is_announced;
	if (client->is_dead || !client->has_news)
		return;
	if (client->needs_lookup)
		add_lookup(barrier, client);
	barrier->needs_wait |= !client->fences;
	client->fences |= flipped > 0 && barrier->harvest->fencing;
}

bool barrier_begin(struct barrier *barrier)
{
	/* Orders the flips before the drain's loads of `busy`. Pairs with a fencing writer's. */
	atomic_thread_fence(memory_order_seq_cst);
	if (!barrier->needs_wait && barrier->n_lookups == 0)
		return false;
	barrier->use_membarrier = !barrier->harvest->fencing;
	worker_start(barrier->worker);
	return true;
}

void barrier_finish(struct barrier *barrier)
{
	worker_finish(barrier->worker);
}
