/*
 * Many clients for the daemon to harvest. Every thread of every process writes each of its
 * counters twice a tick while the fleet is busy. With APPS above 1, each app has names of its own.
 * With APPS 0, all counters have one name, and each a label of its own. With SAMPLES above 0 the
 * series are samplers, and each write is so many values, spread over the 20 octaves from 1 us.
 *
 * Prints "ready" once all have written. A line of stdin is "busy", "flood" (which never rests) or
 * "idle", and is answered with the number of all writes so far: "idle" when all are at rest. It
 * ends with stdin.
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

#define USAGE "PROCESSES THREADS SERIES APPS SAMPLES"
#define PASS_GAP_US 50000
#define NICEST 19

enum mode {
	IDLE,
	BUSY,
	FLOOD
};

static struct {
	_Atomic uint32_t mode;
	_Atomic uint32_t resting;
	_Atomic uint64_t writes;
} * shared;

static statd_counter *counters;
static statd_sampler *samplers;
static unsigned series, threads, apps, samples;

static uint64_t wide_value(uint64_t *seed)
{
	*seed = *seed * UINT64_C(6364136223846793005) + 1;
	return (1024 + (*seed >> 54)) << (*seed >> 32 & 0xffff) % 20;
}

static void write_all(uint64_t *seed)
{
	for (unsigned i = 0; i < series && samples == 0; i++)
		statd_add(counters[i], 1);
	for (unsigned round = 0; round < samples; round++)
		for (unsigned i = 0; i < series; i++)
			statd_sample(samplers[i], wide_value(seed));
	shared->writes += (uint64_t)series * (samples ? samples : 1);
}

static void *work(void *arg)
{
	uint64_t seed = (uint64_t)gettid();

	for (;;) {
		write_all(&seed);
		if (shared->mode == BUSY)
			usleep(PASS_GAP_US);
		if (shared->mode != IDLE)
			continue;
		shared->resting++;
		while (shared->mode == IDLE)
			syscall(SYS_futex, &shared->mode, FUTEX_WAIT, IDLE, NULL);
		shared->resting--;
	}
	return arg;
}

static void declare(unsigned process, unsigned i)
{
	char name[64] = "load", id[16];
	const char *const labels[] = { apps ? NULL : "id", id, NULL };

	(void)snprintf(id, sizeof(id), "%u", process * series + i);
	if (apps)
		(void)snprintf(name, sizeof(name), "load.a%u.s%u", process % apps, i);
	if (samples)
		samplers[i] = statd_sampler_new(name, "ns", NULL, labels);
	else
		counters[i] = statd_counter_new(name, NULL, NULL, labels);
	if (!counters[i].id && !samplers[i].id)
		die(statd_error());
}

static void be_client(unsigned number)
{
	char name[64];

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	(void)snprintf(name, sizeof(name), "fleet%u", apps ? number % apps : 0);
	statd_init(name);
	counters = calloc(series, sizeof(*counters));
	samplers = calloc(series, sizeof(*samplers));
	if (!counters || !samplers)
		die("calloc");
	for (unsigned i = 0; i < series; i++)
		declare(number, i);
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
	if (argc < 6 || strcmp(argv[5], "0") != 0)
		samples = count_argument(argc, argv, 5, 1000, USAGE);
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
		shared->mode = line[0] == 'b' ? BUSY : line[0] == 'f' ? FLOOD : IDLE;
		if (shared->mode != IDLE)
			syscall(SYS_futex, &shared->mode, FUTEX_WAKE, INT_MAX);
		else
			wait_for_rest(processes * threads);
		printf("%" PRIu64 "\n", (uint64_t)shared->writes);
	}
	return 0;
}
