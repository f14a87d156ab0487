/*
 * Linked with statd's own main(), this makes a daemon to which things happen:
 *
 *     FAULT_STEP=NAME FAULT_AFTER=N   it is killed as it passes that fault_point() the Nth time
 *     FAULT_SLOW=NAME                 that step takes long, until SIGURG comes
 *     FAULT_SLOW=disk                 no write reaches the disk until then
 *     FAULT_DENY=CALL                 that system call fails with EPERM
 *     FAULT_WALL=SECONDS              its wall clock is ahead by so much
 *     SIGUSR1, SIGUSR2                its wall clock steps two minutes forward, or back
 */
#include "daemon/store/fault.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define WALL_STEP 120
#define SLOW_US 110000

static pid_t daemon_pid;
static const char *fatal_step;
static const char *_Atomic slow_step;
static atomic_long passes_left;
static atomic_long wall_offset;

void fault_point(const char *step)
{
	const char *slow = slow_step;

	if (slow && strcmp(step, slow) == 0)
		(void)usleep(SLOW_US);
	if (!fatal_step || strcmp(step, fatal_step) != 0 || --passes_left > 0)
		return;
	/* This may be the child that writes a snapshot. */
	(void)kill(daemon_pid, SIGKILL);
	(void)raise(SIGKILL);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	int r = (int)syscall(SYS_clock_gettime, clock_id, tp);

	if (r == 0 && clock_id == CLOCK_REALTIME)
		tp->tv_sec += wall_offset;
	return r;
}

int fdatasync(int fildes)
{
	for (const char *slow; (slow = slow_step) && strcmp(slow, "disk") == 0;)
		(void)usleep(SLOW_US / 10);
	return (int)syscall(SYS_fdatasync, fildes);
}

int fsync(int fd)
{
	return fdatasync(fd);
}

static void speed_up(int signal)
{
	(void)signal;
	slow_step = NULL;
}

static void step_wall_clock(int signal)
{
	wall_offset += signal == SIGUSR1 ? WALL_STEP : -WALL_STEP;
}

/* The call fails if the bits of `mask` in its first argument are `value`. */
static const struct denial {
	const char *name;
	unsigned call, mask, value;
} denials[] = {
	{ "membarrier", SYS_membarrier, 0, 0 },
	{ "inotify", SYS_inotify_init1, 0, 0 },
	{ "fork", SYS_clone, 0xff, SIGCHLD },
};

static void deny(const struct denial *denial)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, denial->call, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, denial->mask),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, denial->value, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(steps) / sizeof(*steps), steps };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0) {
		perror("seccomp");
		exit(EXIT_FAILURE);
	}
}

__attribute__((constructor)) static void arrange(void)
{
	const char *after = getenv("FAULT_AFTER"), *denied = getenv("FAULT_DENY");
	const char *ahead = getenv("FAULT_WALL");

	wall_offset = ahead ? strtol(ahead, NULL, 10) : 0;
	daemon_pid = getpid();
	fatal_step = getenv("FAULT_STEP");
	passes_left = after ? strtol(after, NULL, 10) : 1;
	slow_step = getenv("FAULT_SLOW");
	(void)signal(SIGURG, speed_up);
	(void)signal(SIGUSR1, step_wall_clock);
	(void)signal(SIGUSR2, step_wall_clock);
	for (size_t i = 0; denied && i < sizeof(denials) / sizeof(*denials); i++)
		if (strcmp(denied, denials[i].name) == 0)
			deny(&denials[i]);
}
