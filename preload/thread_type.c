/* preload/thread_type.c: types a thread by its name, and follows renames. */
#include "preload/thread_type.h"

#include "base/thread_name.h"
#include "preload/record.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define NAME_SIZE 16 /* The kernel's. */

static _Thread_local struct {
	pid_t tid; /* 0 until it has started. */
	int number;
	char name[NAME_SIZE];
} self;

static _Atomic int threads_seen;

static void set_type_by_name(char *name)
{
	int id = thread_name_cut_id(name, self.number);

	statd_thread_set(*name ? name : "unnamed", id, NULL);
}

void thread_type_update(void)
{
	int saved_errno = errno;
	char name[NAME_SIZE] = "";
	bool is_new = self.tid == 0;
	pid_t tid = gettid();

	(void)prctl(PR_GET_NAME, name);
	if (is_new) {
		self.tid = tid;
		self.number = atomic_fetch_add(&threads_seen, 1);
	}
	/* The child of a vfork() runs on this thread's memory, and its name is not ours. */
	if (tid == self.tid && (is_new || strcmp(name, self.name) != 0)) {
		memcpy(self.name, name, sizeof(name));
		if (is_new && tid == getpid())
			statd_thread_set("main", 0, NULL);
		else
			set_type_by_name(name);
	}
	if (is_new)
		(void)statd_enter(metrics.running);
	errno = saved_errno;
}

void thread_type_renamed(void)
{
	unsigned seen = atomic_load(&metrics.generation);

	/* In steps of 2 from 1, so that it never comes back to 0. */
	while (seen != 0 && !atomic_compare_exchange_weak(&metrics.generation, &seen, seen + 2))
		continue;
	if (record_begin())
		record_end();
}

void thread_type_forked(void)
{
	memset(&self, 0, sizeof(self));
	this_thread.generation = 0;
	threads_seen = 0;
	if (record_begin())
		record_end();
}
