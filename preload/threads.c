/* preload/threads.c: sees threads start, and sees them renamed. */
#include "preload/next.h"
#include "preload/record.h"

#include <linux/seccomp.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/prctl.h>

/* Threads that are made but have yet to run. One more is seen at its first wrapped call. */
#define LAUNCHES_MAX 1024

typedef void *thread_main(void *arg);

/* Not from malloc(): to free it would give the new thread an arena that it may never want. */
static struct launch {
	atomic_bool taken;
	thread_main *run;
	void *arg;
} launches[LAUNCHES_MAX];

static struct launch *claim_launch(void)
{
	for (struct launch *launch = launches; launch < launches + LAUNCHES_MAX; launch++)
		if (!atomic_load(&launch->taken) && !atomic_exchange(&launch->taken, true))
			return launch;
	return NULL;
}

static void return_launch(struct launch *launch)
{
	launch->arg = NULL; /* A conservative collector would keep what it points to. */
	atomic_store(&launch->taken, false);
}

/* So that a thread which only computes has a row too. */
static void *start_thread(void *arg)
{
	struct launch *launch = arg;
	thread_main *run = launch->run;

	arg = launch->arg;
	return_launch(launch);
	if (record_begin())
		record_end();
	return run(arg);
}

WRAP(int, pthread_create,
     (pthread_t * ret, const pthread_attr_t *attr, thread_main *run, void *arg))
{
	struct launch *launch = claim_launch();
	int error;

	if (!launch)
		return NEXT(pthread_create)(ret, attr, run, arg);
	launch->run = run;
	launch->arg = arg;
	error = NEXT(pthread_create)(ret, attr, start_thread, launch);
	if (error)
		return_launch(launch);
	return error;
}

WRAP(int, pthread_setname_np, (pthread_t thread, const char *name))
{
	int error = NEXT(pthread_setname_np)(thread, name);

	if (!error)
		thread_type_renamed();
	return error;
}

/* Like libc's, it takes four more arguments whatever the caller gave. */
WRAP(int, prctl, (int option, ...))
{
	unsigned long a[4];
	va_list list;
	int result;

	va_start(list, option);
	for (int i = 0; i < 4; i++)
		a[i] = va_arg(list, unsigned long);
	va_end(list);
	if (option == PR_SET_SECCOMP && (a[0] == SECCOMP_MODE_STRICT || a[1] != 0))
		record_stop_for_seccomp();
	result = NEXT(prctl)(option, a[0], a[1], a[2], a[3]);
	if (option == PR_SET_NAME && result == 0)
		thread_type_renamed();
	return result;
}
