/* preload/thread_type.c: types a thread by its name, and follows renames. */
#include "preload/thread_type.h"

#include "preload/record.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define ID_DIGITS_MAX 9
#define NAME_SIZE 16 /* The kernel's. */

static _Thread_local struct {
	pid_t tid; /* 0 until it has started. */
	int number;
	char name[NAME_SIZE];
} self;

static _Atomic int threads_seen;

/* Cuts "worker-12" to "worker" and returns 12, so that the threads of a pool share a type. Digits
 * with no separator before them are part of the name, as in "python3". */
static int cut_number(char *name, int otherwise)
{
	size_t end = strlen(name), digits = end, stem;
	int number = 0;

	while (digits > 0 && name[digits - 1] >= '0' && name[digits - 1] <= '9')
		digits--;
	for (stem = digits; stem > 0 && strchr("-_ #:/", name[stem - 1]);)
		stem--;
	if (digits == end || end - digits > ID_DIGITS_MAX || stem == digits || stem == 0)
		return otherwise;
	for (size_t i = digits; i < end; i++)
		number = number * 10 + (name[i] - '0');
	name[stem] = '\0';
	return number;
}

static void set_type_by_name(char *name)
{
	int id = cut_number(name, self.number);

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
