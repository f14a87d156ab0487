/*
 * Many clients for the daemon to harvest. Every thread of every process writes each of its
 * counters twice a tick while the fleet is busy. With APPS above 1, each app has names of its own.
 * With APPS 0, all counters have one name, and each a label of its own.
 *
 * Prints "ready" once all have written. A line of stdin is "busy" or "idle", and is answered with
 * the sum of all writes so far: "idle" when all are at rest. It ends with stdin.
 */
#include "bench/common.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <statclient.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define USAGE "PROCESSES THREADS SERIES APPS"
#define PASS_GAP_US 50000
#define NICEST 19

static struct {
	_Atomic uint32_t busy;
	_Atomic uint32_t resting;
	_Atomic uint64_t writes;
} * shared;

static statd_counter *counters;
static unsigned series, threads, apps;

static void write_all(void)
{
	for (unsigned i = 0; i < series; i++)
		statd_add(counters[i], 1);
	shared->writes += series;
}

static void *work(void *arg)
{
	for (;;) {
		write_all();
		if (shared->busy) {
			usleep(PASS_GAP_US);
			continue;
		}
		shared->resting++;
		while (!shared->busy)
			syscall(SYS_futex, &shared->busy, FUTEX_WAIT, 0, NULL);
		shared->resting--;
	}
	return arg;
}

static statd_counter new_counter(unsigned process, unsigned i)
{
	char text[64];

	if (apps == 0) {
		(void)snprintf(text, sizeof(text), "%u", process * series + i);
		return statd_counter_new("load", NULL, NULL,
					 (const char *const[]){ "id", text, NULL });
	}
	(void)snprintf(text, sizeof(text), "load.a%u.s%u", process % apps, i);
	return statd_counter_new(text, NULL, NULL, NULL);
}

static void be_client(unsigned number)
{
	char name[64];

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	(void)snprintf(name, sizeof(name), "fleet%u", apps ? number % apps : 0);
	statd_init(name);
	counters = calloc(series, sizeof(*counters));
	if (!counters)
		die("calloc");
	for (unsigned i = 0; i < series; i++) {
		counters[i] = new_counter(number, i);
		if (!counters[i].id)
			die(statd_error());
	}
	for (unsigned i = 1; i < threads; i++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, work, NULL) != 0)
			die("cannot start a thread");
	}
	work(NULL);
}

static void wait_for_rest(unsigned count)
{
	while (shared->resting < count) {
		if (waitpid(-1, NULL, WNOHANG) > 0)
			die("a client has ended");
		usleep(1000);
	}
}

int main(int argc, char **argv)
{
	unsigned processes = count_argument(argc, argv, 1, 100000, USAGE);
	char line[16];

	threads = count_argument(argc, argv, 2, 10000, USAGE);
	series = count_argument(argc, argv, 3, 1000000, USAGE);
	if (argc < 5 || strcmp(argv[4], "0") != 0)
		apps = count_argument(argc, argv, 4, processes, USAGE);
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	if (shared == MAP_FAILED)
		die("mmap");
	/* Where the clients want every core, the daemon should still get to harvest. */
	(void)setpriority(PRIO_PROCESS, 0, NICEST);
	for (unsigned i = 0; i < processes; i++) {
		pid_t pid = fork();

		if (pid < 0)
			die("fork");
		if (pid == 0)
			be_client(i);
	}
	wait_for_rest(processes * threads);
	puts("ready");
	while (fflush(stdout) == 0 && fgets(line, sizeof(line), stdin)) {
		shared->busy = strcmp(line, "busy\n") == 0;
		if (shared->busy)
			syscall(SYS_futex, &shared->busy, FUTEX_WAKE, INT_MAX);
		else
			wait_for_rest(processes * threads);
		printf("%" PRIu64 "\n", (uint64_t)shared->writes);
	}
	return 0;
}
