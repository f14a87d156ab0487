/* runtimes/target.c: another process, as /proc shows it. */
#include "runtimes/target.h"

#include "base/memory.h"
#include "base/sys.h"
#include "base/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PATH_SIZE 64
#define FILE_MAX ((size_t)16 * 1024 * 1024)

int64_t clock_ns(clockid_t clock)
{
	return (int64_t)sys_clock(clock);
}

/* Fields are numbered as in proc(5). `text` is at the third, the first after the name. */
static long long stat_field(const char *text, int number)
{
	for (int at = 3; text && at < number; at++)
		text = strchr(text + 1, ' ');
	return text ? strtoll(text, NULL, 10) : 0;
}

bool task_stat_read(int dir, const char *path, struct task_stat *ret)
{
	char text[1024];
	const char *name, *end;

	if (sys_read_file(dir, path, text, sizeof(text)) <= 0)
		return false;
	name = strchr(text, '(');
	end = strrchr(text, ')');
	if (!name || !end || !end[1])
		return false;
	(void)snprintf(ret->name, sizeof(ret->name), "%.*s", (int)(end - name - 1), name + 1);
	ret->state = end[2];
	ret->parent = (pid_t)stat_field(end + 2, 4);
	ret->n_threads = (long)stat_field(end + 2, 20);
	ret->start_ns = stat_field(end + 2, 22) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK)) -
			(clock_ns(CLOCK_BOOTTIME) - clock_ns(CLOCK_MONOTONIC));
	return true;
}

bool target_read(const struct target *target, const char *path, struct buffer *ret)
{
	int fd = *path == '/' ? target_open_path(target, path, O_RDONLY | O_NONBLOCK)
			      : openat(target->dir, path, O_RDONLY | O_CLOEXEC);
	char piece[4096];
	ssize_t n = -1;

	buffer_add_text(ret, "");
	while (fd >= 0 && ret->size < FILE_MAX && (n = read(fd, piece, sizeof(piece))) > 0)
		buffer_add(ret, piece, (size_t)n);
	if (fd >= 0)
		(void)close(fd);
	return n == 0;
}

/* The number in a column of a line of `status`, or in its last if it has fewer; else 0. */
static unsigned long long status_field(const char *status, const char *key, int column, int base)
{
	const char *text = strstr(status, key);
	unsigned long long value = 0;

	for (text = text ? text + strlen(key) : ""; *text == '\t' && column-- >= 0;) {
		char *end;

		value = strtoull(text, &end, base);
		if (end == text)
			break;
		text = end;
	}
	return value;
}

static pid_t inner_id(const struct target *target, const char *path)
{
	struct buffer status = { 0 };
	pid_t id;

	(void)target_read(target, path, &status);
	id = (pid_t)status_field(status.data, "\nNSpid:", INT32_MAX, 10);
	buffer_done(&status);
	return id;
}

int target_fail(struct target *target, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(target->why, sizeof(target->why), format, arguments);
	va_end(arguments);
	return -1;
}

int target_open(struct target *target, pid_t pid)
{
	struct buffer status = { 0 };
	struct task_stat stat;
	char path[PATH_SIZE];
	pid_t leader;

	(void)snprintf(path, sizeof(path), "/proc/%d", pid);
	*target = (struct target){ .pid = pid,
				   .dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
				   .pidfd = (int)syscall(SYS_pidfd_open, pid, 0) };
	if (target->dir < 0 || !task_stat_read(target->dir, "stat", &stat))
		return target_fail(target, "there is no process %d, or it is hidden from this user",
				   pid);
	(void)target_read(target, "status", &status);
	leader = (pid_t)status_field(status.data, "\nTgid:", 0, 10);
	target->uid = (uid_t)status_field(status.data, "\nUid:", 1, 10);
	target->gid = (gid_t)status_field(status.data, "\nGid:", 1, 10);
	target->inner_pid = inner_id(target, "status") ?: pid;
	target->start_ns = stat.start_ns;
	buffer_done(&status);
	if (leader && leader != pid)
		return target_fail(target, "%d is a thread; its process is %d", pid, leader);
	return 0;
}

void target_close(struct target *target)
{
	if (target->dir >= 0)
		(void)close(target->dir);
	if (target->pidfd >= 0)
		(void)close(target->pidfd);
}

bool target_is_alive(const struct target *target)
{
	struct task_stat stat;

	/* The main thread may end before the others. */
	return task_stat_read(target->dir, "stat", &stat) &&
	       (stat.n_threads > 1 || (stat.state != 'Z' && stat.state != 'X'));
}

char *target_name(const struct target *target)
{
	struct task_stat stat = { .name = "unnamed" };
	struct buffer line = { 0 };
	char *name;

	(void)target_read(target, "cmdline", &line);
	/* Some write what they are doing there, as in "postgres: checkpointer". */
	line.data[strcspn(line.data, ":")] = '\0';
	name = basename(line.data);
	name[strcspn(name, " ")] = '\0';
	if (!*name)
		(void)task_stat_read(target->dir, "stat", &stat);
	name = must(strdup(*name ? name : stat.name));
	buffer_done(&line);
	return name;
}

char *target_program(const struct target *target)
{
	char path[PATH_MAX] = "";
	struct task_stat stat = { .name = "" };

	/* Only its own user can read the link. */
	if (readlinkat(target->dir, "exe", path, sizeof(path) - 1) < 0)
		(void)task_stat_read(target->dir, "stat", &stat);
	return must(strdup(*path ? basename(path) : stat.name));
}

char *target_getenv(const struct target *target, const char *name)
{
	struct buffer all = { 0 };
	size_t length = strlen(name);
	char *value = NULL;

	(void)target_read(target, "environ", &all);
	for (const char *at = all.data; !value && at < all.data + all.size; at += strlen(at) + 1)
		if (strncmp(at, name, length) == 0 && at[length] == '=')
			value = must(strdup(at + length + 1));
	buffer_done(&all);
	return value;
}

int target_open_path(const struct target *target, const char *path, int flags)
{
	/* So that a link in a container cannot lead to a file of ours. */
	struct open_how how = { .flags = (unsigned)flags | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	int root = openat(target->dir, "root", O_PATH | O_DIRECTORY | O_CLOEXEC), fd;

	if (root < 0)
		return -1;
	fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	if (fd < 0 && (errno == ENOSYS || errno == EPERM))
		fd = openat(root, path + 1, flags | O_CLOEXEC | O_NOFOLLOW);
	(void)close(root);
	return fd;
}

bool target_catches(const struct target *target, int signal)
{
	struct buffer status = { 0 };
	bool catches = target_read(target, "status", &status) &&
		       status_field(status.data, "\nSigCgt:", 0, 16) >> (signal - 1) & 1;

	buffer_done(&status);
	return catches;
}

static int64_t clock_offset(int dir, const char *path)
{
	char text[256], *end = NULL;
	int64_t seconds;

	if (sys_read_file(dir, path, text, sizeof(text)) > 0)
		end = strchr(text, ' ');
	if (!end)
		return 0;
	seconds = strtoll(end, &end, 10);
	return seconds * NS_PER_SECOND + strtoll(end, NULL, 10);
}

int64_t target_clock_offset(const struct target *target)
{
	return clock_offset(target->dir, "timens_offsets") -
	       clock_offset(AT_FDCWD, "/proc/self/timens_offsets");
}

bool target_each_thread(const struct target *target, bool (*visit)(void *context, pid_t tid),
			void *context)
{
	int fd = openat(target->dir, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *list = fd < 0 ? NULL : must(fdopendir(fd));
	bool goes_on = true;

	for (const struct dirent *item; list && goes_on && (item = readdir(list));)
		if (item->d_name[0] != '.')
			goes_on = visit(context, (pid_t)strtol(item->d_name, NULL, 10));
	if (list)
		(void)closedir(list);
	return goes_on;
}

bool target_thread_stat(const struct target *target, pid_t tid, struct task_stat *ret)
{
	char path[PATH_SIZE];

	(void)snprintf(path, sizeof(path), "task/%d/stat", tid);
	return task_stat_read(target->dir, path, ret);
}

struct thread_search {
	const struct target *target;
	const char *const *names;
	pid_t inner_tid, found;
};

static bool lacks_inner_tid(void *context, pid_t tid)
{
	struct thread_search *search = context;
	char path[PATH_SIZE];

	(void)snprintf(path, sizeof(path), "task/%d/status", tid);
	search->found = tid;
	return inner_id(search->target, path) != search->inner_tid;
}

pid_t target_find_thread(const struct target *target, pid_t inner_tid)
{
	struct thread_search search = { .target = target, .inner_tid = inner_tid };

	if (!lacks_inner_tid(&search, inner_tid))
		return inner_tid;
	return target->inner_pid == target->pid ||
			       target_each_thread(target, lacks_inner_tid, &search)
		       ? 0
		       : search.found;
}

static bool lacks_name(void *context, pid_t tid)
{
	struct thread_search *search = context;
	struct task_stat stat;

	search->found = tid;
	if (target_thread_stat(search->target, tid, &stat))
		for (const char *const *name = search->names; *name; name++)
			if (strcmp(stat.name, *name) == 0)
				return false;
	return true;
}

pid_t target_thread_named(const struct target *target, const char *const *names)
{
	struct thread_search search = { .target = target, .names = names };

	return target_each_thread(target, lacks_name, &search) ? 0 : search.found;
}
