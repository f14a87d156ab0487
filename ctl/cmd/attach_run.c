/*
 * ctl/cmd/attach_run.c: run --attach, which measures a program and its children from their start.
 *
 * The library writes for one process, so each has a bridge: a process of ours. A watcher finds the
 * children and starts their bridges. The program waits, just before its exec(), for its own.
 */
#include "ctl/cmd/attach_run.h"

#include "base/units.h"
#include "ctl/cli/text.h"
#include "libclient/statclient.h"
#include "runtimes/attachment.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WATCH_MS 20
#define WATCH_CPU_SHARE 0.002
#define EXEC_MS 1000
#define OPTION_SIZE 1024
/* A bridge's exit status if its process has become another program, which needs another name. */
#define STATUS_REPLACED 3

struct attach_run {
	const struct invocation *invocation;
	struct attachment_options options;
	pid_t watcher;
	/* Each has the parent's end, then the watcher's. */
	int start[2]; /* The program sends its pid, and gets an option for its launcher, or "". */
	int stop[2];  /* Can be read once the program has ended. */
	int status;
};

struct seen_process {
	pid_t pid;
	bool is_ours;
	pid_t bridge;
};

/* Returns whether the program has ended. */
static bool wait_for_stop(const struct attach_run *run, int pidfd, int64_t ns)
{
	struct pollfd fds[] = { { .fd = run->stop[1], .events = POLLIN },
				{ .fd = pidfd, .events = POLLIN } };

	(void)poll(fds, 2, (int)(ns / NS_PER_MS));
	return fds[0].revents;
}

static ino_t program_of(const struct target *target)
{
	struct stat info;

	return fstatat(target->dir, "exe", &info, 0) == 0 ? info.st_ino : 0;
}

static int measure(const struct attach_run *run, struct target *target,
		   struct attachment_options options)
{
	/* First, so that an exec() while the attachment looks at the program is noticed. */
	ino_t program = program_of(target), now = program;
	struct attachment *attachment = attachment_new(target, options);
	int status = EXIT_SUCCESS;
	int64_t wait;

	while ((wait = attachment_step(attachment)) >= 0 &&
	       !wait_for_stop(run, target->pidfd, wait) && target_is_alive(target) &&
	       ((now = program_of(target)) == program || !now))
		continue;
	/* A process that is ending stops answering a little before it has gone. */
	if (wait < 0 && !wait_for_stop(run, target->pidfd, NS_PER_SECOND) &&
	    target_is_alive(target))
		status = fail("process %d: %s", target->pid, target->why);
	if (attachment_end(attachment) < 0 && wait >= 0)
		status = fail("process %d: %s", target->pid, target->why);
	return status ?: now && now != program ? STATUS_REPLACED : 0;
}

/* As execvp() would. To be freed. */
static char *find_program(const char *name)
{
	char *folders = must(strdup(getenv("PATH") ?: "/bin:/usr/bin")), *rest = folders,
	     *path = NULL;

	while (!strchr(name, '/') && !path && rest) {
		path = text_format("%s/%s", strsep(&rest, ":"), name);
		if (access(path, X_OK) < 0) {
			free(path);
			path = NULL;
		}
	}
	free(folders);
	return path ?: must(strdup(name));
}

/* Lets the program go on, and returns once it has done its exec(). */
static int release_program(const struct attach_run *run, struct target *target,
			   struct hotspot **ret)
{
	char *program = find_program(run->invocation->args[0]), *option = NULL;
	ino_t ours = program_of(target);
	int r = hotspot_prepare(target, program,
				(struct hotspot_options){ run->options.no_safepoints, true }, ret,
				&option);

	(void)send(run->start[1], option ?: "", strlen(option ?: "") + 1, MSG_NOSIGNAL);
	for (int ms = 0; ms < EXEC_MS && program_of(target) == ours; ms++)
		(void)poll(NULL, 0, 1);
	free(program);
	free(option);
	return r == -1 ? fail("%s", target->why) : 0;
}

static int bridge(const struct attach_run *run, pid_t pid, bool is_first, bool counts_past)
{
	struct attachment_options options = run->options;
	struct target target;
	int status = 0;
	char *name;

	options.counts_past = counts_past;
	if (target_open(&target, pid) < 0)
		return 0;
	name = is_first ? must(strdup(basename(run->invocation->args[0]))) : target_name(&target);
	if (statd_bridge_init(name, pid) < 0)
		status = fail("cannot write to the daemon: %s", statd_error());
	if (status == 0 && is_first)
		status = release_program(run, &target, &options.hotspot);
	if (status == 0)
		status = measure(run, &target, options);
	target_close(&target);
	free(name);
	return status;
}

static pid_t start_bridge(const struct attach_run *run, pid_t pid, bool is_first, bool counts_past)
{
	pid_t child = fork();

	if (child == 0)
		_exit(bridge(run, pid, is_first, counts_past));
	if (child < 0)
		notice("process %d is not measured: cannot start a process: %m", pid);
	return child;
}

static int by_pid(const void *left, const void *right)
{
	return ((const struct seen_process *)left)->pid - ((const struct seen_process *)right)->pid;
}

static struct seen_process *find_seen(const struct buffer *seen, pid_t pid)
{
	return seen->size ? bsearch(&(struct seen_process){ .pid = pid }, seen->data,
				    BUFFER_COUNT(seen, struct seen_process),
				    sizeof(struct seen_process), by_pid)
			  : NULL;
}

/* /proc lists them by pid. Only a new one is read. */
static void find_children(const struct attach_run *run, struct buffer *seen)
{
	DIR *list = opendir("/proc");
	struct buffer found = { 0 };

	if (!list)
		return;
	for (const struct dirent *item; (item = readdir(list));) {
		struct seen_process process = { .pid = (pid_t)strtol(item->d_name, NULL, 10) };
		const struct seen_process *before = find_seen(seen, process.pid), *parent = NULL;
		struct task_stat stat;
		char path[32];

		if (!process.pid)
			continue;
		(void)snprintf(path, sizeof(path), "%d/stat", process.pid);
		if (!before && task_stat_read(dirfd(list), path, &stat))
			parent = find_seen(&found, stat.parent) ?: find_seen(seen, stat.parent);
		if (parent && parent->is_ours)
			process = (struct seen_process){
				process.pid, true, start_bridge(run, process.pid, false, true)
			};
		buffer_add(&found, before ?: &process, sizeof(process));
	}
	(void)closedir(list);
	buffer_done(seen);
	*seen = found;
}

/* Returns whether all that ended had done well. */
static bool reap_bridges(const struct attach_run *run, const struct buffer *seen, int flags)
{
	struct seen_process *processes = BUFFER_ITEMS(seen, struct seen_process);
	bool is_well = true;
	int status;

	for (pid_t child; (child = waitpid(-1, &status, flags)) > 0;) {
		bool is_replaced = WIFEXITED(status) && WEXITSTATUS(status) == STATUS_REPLACED;

		is_well &= is_replaced || status == 0;
		for (size_t i = 0; is_replaced && i < BUFFER_COUNT(seen, struct seen_process); i++)
			if (processes[i].bridge == child)
				processes[i].bridge =
					start_bridge(run, processes[i].pid, false, false);
	}
	return is_well;
}

static int watch(const struct attach_run *run, const char *dir)
{
	struct seen_process program = { .is_ours = true };
	struct buffer seen = { 0 };
	bool is_well = true;
	int64_t wait = 0;

	/* Ctrl-C is for the program. We end when it does, or when our parent does. */
	(void)setsid();
	(void)prctl(PR_SET_NAME, "run-attach");
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGCHLD, SIG_DFL);
	(void)close(run->start[0]);
	(void)close(run->stop[0]);
	(void)unsetenv("STATD_REPORT");
	if (setenv("STATD_DIR", dir, 1) < 0 ||
	    read(run->start[1], &program.pid, sizeof(pid_t)) != sizeof(pid_t))
		return EXIT_FAILURE;
	program.bridge = start_bridge(run, program.pid, true, true);
	(void)close(run->start[1]);
	buffer_add(&seen, &program, sizeof(program));
	while (!wait_for_stop(run, -1, WATCH_MS * NS_PER_MS + wait)) {
		int64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		find_children(run, &seen);
		wait = (int64_t)((double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - before) /
				 WATCH_CPU_SHARE);
		wait = wait < NS_PER_SECOND / 10 ? wait : NS_PER_SECOND / 10;
		is_well &= reap_bridges(run, &seen, WNOHANG);
	}
	return reap_bridges(run, &seen, 0) && is_well ? EXIT_SUCCESS : EXIT_FAILURE;
}

static char **before_exec(void *context, char **argv)
{
	const struct attach_run *run = context;
	static char option[OPTION_SIZE];
	pid_t pid = getpid();
	size_t n = 0;
	char **longer;

	if (send(run->start[0], &pid, sizeof(pid), MSG_NOSIGNAL) < 0 ||
	    TEMP_FAILURE_RETRY(read(run->start[0], option, sizeof(option) - 1)) <= 1)
		return argv;
	while (argv[n])
		n++;
	longer = must(calloc(n + 2, sizeof(*longer)));
	memcpy(longer + 2, argv + 1, (n - 1) * sizeof(*argv));
	longer[0] = argv[0];
	longer[1] = option;
	return longer;
}

static void stop_watcher(void *context)
{
	struct attach_run *run = context;
	int status = 0;

	if (run->watcher <= 0)
		return;
	(void)shutdown(run->start[0], SHUT_RDWR);
	(void)shutdown(run->stop[0], SHUT_RDWR);
	(void)TEMP_FAILURE_RETRY(waitpid(run->watcher, &status, 0));
	run->status = status ? EXIT_FAILURE : EXIT_SUCCESS;
	run->watcher = 0;
}

int attach_run_start(const struct invocation *invocation, struct program *program,
		     struct attach_run **ret)
{
	struct attach_run *run = *ret = must(malloc(sizeof(*run)));

	*run = (struct attach_run){ .invocation = invocation,
				    .options = { .node = option_value(invocation, "node"),
						 .no_safepoints =
							 option_given(invocation, "no-safepoints"),
						 .own_segment.dir = program->dir,
						 .is_new = true,
						 .tell = notice },
				    .start = { -1, -1 },
				    .stop = { -1, -1 } };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, run->start) < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, run->stop) < 0 ||
	    (run->watcher = fork()) < 0)
		return fail("cannot start a process: %m");
	if (run->watcher == 0)
		_exit(watch(run, program->dir));
	(void)close(run->start[1]);
	(void)close(run->stop[1]);
	program->before_exec = before_exec;
	program->before_reap = stop_watcher;
	program->context = run;
	return 0;
}

int attach_run_finish(struct attach_run *run)
{
	int status;

	if (!run)
		return 0;
	stop_watcher(run);
	status = run->status;
	(void)close(run->start[0]);
	(void)close(run->stop[0]);
	free(run);
	return status;
}
