/* Scenarios that change the process. Each makes 1,000 writes in all. */
#include "tests/client/host.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534

static void reap(pid_t child)
{
	int status;

	EXPECT(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void *write_100(void *unused)
{
	write_times(100);
	return unused;
}

/* Enough new series and threads to need more of the segment. Makes 500 writes. */
static void grow(void)
{
	char value[24];

	for (int i = 0; i < 3000; i++) {
		(void)snprintf(value, sizeof(value), "%d", i);
		statd_add(statd_counter_new("more", NULL, NULL, STATD_LABELS("i", value)), 1);
	}
	in_threads(5, write_100, NULL);
}

static atomic_bool stop;

static void *declare_and_release(void *unused)
{
	while (!stop)
		statd_release(statd_counter_new("churn", NULL, NULL, NULL));
	return unused;
}

static pid_t fork_as(const char *how)
{
	if (*how == 'c')
		return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	return *how == '_' ? _Fork() : fork();
}

static void forks(const char *how)
{
	pthread_t thread;

	EXPECT(pthread_create(&thread, NULL, declare_and_release, NULL) == 0);
	for (int i = 0; i < 20; i++) {
		pid_t child;

		write_times(25);
		child = fork_as(how);
		if (child == 0) {
			write_times(25);
			_exit(!statd_counter_new("churn", NULL, NULL, NULL).id);
		}
		reap(child);
	}
	stop = true;
	EXPECT(pthread_join(thread, NULL) == 0);
}

/* Each child ends with no destructor, as if it had been killed. */
static void forks_many(const char *count)
{
	statd_sampler numbers =
		statd_sampler_new("numbers", NULL, NULL, STATD_LABELS("k", "\\\xff"));
	statd_state state = statd_state_new("work");
	char name[24];

	for (int i = 0; i < 10000; i++) {
		(void)snprintf(name, sizeof(name), "unused%d", i);
		(void)statd_counter_new(name, NULL, NULL, NULL);
	}
	for (long i = 1; i <= strtol(count, NULL, 10); i++) {
		pid_t child = fork();

		if (child == 0) {
			write_times(1);
			statd_sample(numbers, (uint64_t)i);
			statd_enter(state);
			_exit(0);
		}
		reap(child);
	}
}

static void daemonises(const char *arg)
{
	(void)arg;
	write_times(400);
	EXPECT(daemon(0, 1) == 0);
	write_times(300);
	if (fork() != 0)
		_exit(0);
	write_times(300);
}

static void execs(const char *arg)
{
	(void)arg;
	write_times(400);
	(void)execl("/proc/self/exe", "host", "plain", "600", NULL);
	err(1, "exec");
}

static void closes_all(const char *arg)
{
	struct stat status;

	(void)arg;
	write_times(500);
	closefrom(3);
	for (int fd = 3; fd < 20; fd++)
		EXPECT(open("reused", O_RDWR | O_CREAT, 0600) == fd);
	grow();
	for (int fd = 3; fd < 20; fd++)
		EXPECT(fstat(fd, &status) == 0 && status.st_size == 0);
}

static void is_jailed(const char *arg)
{
	pid_t child;

	(void)arg;
	write_times(500);
	EXPECT(mkdir("jail", 0755) == 0 && chroot("jail") == 0 && chdir("/") == 0 &&
	       setuid(NOBODY) == 0);
	grow();
	/* It can make no segment, so these count nowhere. */
	child = fork();
	if (child == 0) {
		write_times(7);
		_exit(*statd_error() == '\0');
	}
	reap(child);
	_exit(0);
}

static void locks_memory(const char *arg)
{
	(void)arg;
	write_times(500);
	/* The usual limit, which the threads' tables alone would pass. */
	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 }) < 0)
		err(77, "setrlimit");
	EXPECT((geteuid() != 0 || setuid(NOBODY) == 0) && mlockall(MCL_FUTURE) == 0);
	grow();
}

/* The limit is the usual one, and root's is none. */
static void prepares_in_locked_memory(const char *arg)
{
	(void)arg;
	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 }) < 0)
		err(77, "setrlimit");
	EXPECT((geteuid() != 0 || setuid(NOBODY) == 0) && mlockall(MCL_FUTURE) == 0);
	EXPECT(!statd_prepare(writes) && !statd_prepare(samples));
	write_times(1000);
	EXPECT(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 4096, 4096 }) == 0);
	for (int i = 0; i < 10000; i++) {
		char name[24];

		(void)snprintf(name, sizeof(name), "event%d", i);
		if (statd_prepare(statd_event_new(name, "")) < 0)
			break;
	}
	EXPECT(strstr(statd_error(), "RLIMIT_MEMLOCK"));
}

static void filter_calls(struct sock_filter *code, size_t size)
{
	struct sock_fprog filter = { (unsigned short)(size / sizeof(code[0])), code };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0)
		err(77, "seccomp");
}

static void forbid_system_calls(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getrusage, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	filter_calls(code, sizeof(code));
}

/* Exits with the number of page faults, after a first round that brings in the code. */
static void prepares(const char *arg)
{
	statd_sampler spread = statd_sampler_new("spread", NULL, NULL, NULL);
	statd_phase pause = statd_phase_new("pause", STATD_PAUSE, NULL, NULL);
	statd_state state = statd_state_new("state");
	struct rusage before = { 0 }, after;

	(void)arg;
	EXPECT(!statd_prepare(writes) && !statd_prepare(samples) && !statd_prepare(spread) &&
	       !statd_prepare(pause) && !statd_prepare(state));
	forbid_system_calls();
	for (int i = 0; i < 1000; i++) {
		statd_timer timer = statd_begin(pause);

		write_times(1);
		statd_sample(spread, UINT64_C(1) << i % 63);
		statd_enter(statd_enter(state));
		while (statd_now() < timer.start + 100000)
			;
		statd_end(timer);
		if (i == 0)
			(void)getrusage(RUSAGE_SELF, &before);
	}
	(void)getrusage(RUSAGE_SELF, &after);
	_exit((int)(after.ru_minflt - before.ru_minflt));
}

struct plugin {
	void (*write)(int count);
	pthread_barrier_t meeting;
};

static void *outlive_plugin(void *argument)
{
	struct plugin *plugin = argument;

	plugin->write(250);
	(void)pthread_barrier_wait(&plugin->meeting);
	(void)pthread_barrier_wait(&plugin->meeting);
	return NULL;
}

static void unloads(const char *path)
{
	write_times(500);
	for (int i = 0; i < 2; i++) {
		void *library = dlopen(path, RTLD_NOW);
		struct plugin plugin;
		pthread_t thread;

		if (!library)
			errx(1, "%s", dlerror());
		*(void **)&plugin.write = dlsym(library, "plugin_write");
		EXPECT(pthread_barrier_init(&plugin.meeting, NULL, 2) == 0);
		EXPECT(pthread_create(&thread, NULL, outlive_plugin, &plugin) == 0);
		(void)pthread_barrier_wait(&plugin.meeting);
		EXPECT(dlclose(library) == 0);
		(void)pthread_barrier_wait(&plugin.meeting);
		EXPECT(pthread_join(thread, NULL) == 0);
	}
	reap(fork() ?: (_exit(0), 0)); /* Its atfork handler must be gone too. */
}

/* Takes all the room that is left where its segment is. Only its first 500 writes are sure. */
static void fills_the_disk(const char *path)
{
	static const char page[4096];
	int fd = open(path, O_WRONLY | O_CREAT, 0600);

	write_times(500);
	while (write(fd, page, sizeof(page)) > 0)
		;
	grow();
	printf("%s\n", statd_error());
}

const struct scenario process_scenarios[] = {
	{ "forks", forks },
	{ "forks-many", forks_many },
	{ "daemonises", daemonises },
	{ "execs", execs },
	{ "closes-all", closes_all },
	{ "is-jailed", is_jailed },
	{ "locks-memory", locks_memory },
	{ "prepares", prepares },
	{ "prepares-in-locked-memory", prepares_in_locked_memory },
	{ "unloads", unloads },
	{ "fills-the-disk", fills_the_disk },
	{ NULL, NULL },
};
