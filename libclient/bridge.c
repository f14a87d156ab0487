/*
 * libclient/bridge.c: lets one thread write for another process and each of its threads.
 *
 * Each of those threads has a writer of its own, and the caller's table is switched between them.
 */
#include "libclient/error.h"
#include "libclient/thread.h"

#include <errno.h>
#include <string.h>

#define BUCKETS 1024

struct bridged_thread {
	struct bridged_thread *next;
	struct writer *writer;
	int tid;
	struct client_thread tags; /* Only its type, group and id matter. */
};

struct bridge {
	struct bridged_thread *buckets[BUCKETS], *unused, *current;
};

static struct bridge *get_bridge(void)
{
	struct client_process *process = process_current();

	if (!process || !process->bridge)
		(void)error_set(EINVAL, "statd_bridge_init() has not been called");
	return process ? process->bridge : NULL;
}

static struct bridged_thread **find(struct bridge *bridge, int tid)
{
	struct bridged_thread **link = &bridge->buckets[(unsigned)tid % BUCKETS];

	while (*link && (*link)->tid != tid)
		link = &(*link)->next;
	return link;
}

static struct bridged_thread *add(struct client_process *process, int tid, const char *name)
{
	struct bridge *bridge = process->bridge;
	struct bridged_thread *thread;
	struct writer *writer;

	if (!bridge->unused)
		bridge->unused = arena_take(&process->arena, sizeof(*thread));
	thread = bridge->unused;
	writer = thread ? thread_open_bridged(process, tid, name) : NULL;
	if (!writer)
		return NULL;
	bridge->unused = thread->next;
	*thread = (struct bridged_thread){ .writer = writer, .tid = tid };
	return *find(bridge, tid) = thread;
}

static void switch_to(struct bridge *bridge, struct bridged_thread *thread)
{
	/* A new type may have given it a new writer. */
	if (bridge->current) {
		bridge->current->writer = thread_writer();
		bridge->current->tags = this_thread;
	}
	bridge->current = thread;
	shm_store(&statd_table_v2, thread->writer->cells);
	this_thread.type = thread->tags.type;
	this_thread.group = thread->tags.group;
	this_thread.id = thread->tags.id;
}

int statd_bridge_init(const char *app, int pid)
{
	struct client_process *process;

	if (settings_disabled())
		return 0;
	if (process_current())
		return error_set(EBUSY,
				 "too late to write for another process: this one has a segment");
	process_bridged_pid = pid > 0 ? pid : -1;
	process = statd_init(app) == 0 ? process_current() : NULL;
	process_bridged_pid = 0;
	if (!process)
		return -1;
	process->bridge = arena_take(&process->arena, sizeof(*process->bridge));
	return process->bridge ? statd_bridge_thread(0, NULL)
			       : error_set(ENOMEM, "cannot map memory");
}

int statd_bridge_thread(int tid, const char *name)
{
	struct bridged_thread *thread;
	struct bridge *bridge;
	struct shm_thread *shared;

	if (settings_disabled())
		return 0;
	bridge = get_bridge();
	if (!bridge)
		return -1;
	if (tid < 0)
		return error_set(EINVAL, "statd_bridge_thread: the tid is negative");
	thread = *find(bridge, tid) ?: add(process_current(), tid, name);
	if (!thread) {
		/* What is written next then counts for the process. */
		if (*find(bridge, 0))
			switch_to(bridge, *find(bridge, 0));
		return error_set(ENOSPC, "there is no room for another thread");
	}
	switch_to(bridge, thread);
	shared = &thread->writer->slot->thread;
	if (name && strncmp(shared->name, name, sizeof(shared->name) - 1) != 0) {
		thread_set_name(shared, name);
		writer_note_change(thread->writer);
	}
	return 0;
}

void statd_bridge_thread_end(int tid)
{
	struct bridge *bridge = tid && !settings_disabled() ? get_bridge() : NULL;
	struct bridged_thread **link = bridge ? find(bridge, tid) : NULL,
			      *thread = link ? *link : NULL;

	if (!thread)
		return;
	if (thread == bridge->current)
		(void)statd_bridge_thread(0, NULL);
	thread_close_bridged(thread->writer);
	*link = thread->next;
	thread->next = bridge->unused;
	bridge->unused = thread;
}
