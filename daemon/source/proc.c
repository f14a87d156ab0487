/* daemon/source/proc.c: reads pids, units, thread ids and CPU times from /proc. */
#include "daemon/source/proc.h"

#include "base/sys.h"
#include "daemon/core/file.h"
#include "proto/horizon.h"
#include "proto/name.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PF_EXITING 4

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
	STAT_STATE = 3,
	STAT_FLAGS = 9,
	STAT_MAJFLT = 12,
	STAT_STARTTIME = 22,
	STAT_RSS = 24
};

void proc_open(struct proc *proc)
{
	char self[16] = "";
	struct stat st;

	*proc = (struct proc){ .fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC) };
	if (proc->fd < 0)
		return;
	if (readlinkat(proc->fd, "self", self, sizeof(self) - 1) < 0 ||
	    strtol(self, NULL, 10) != getpid())
		file_close(&proc->fd);
	else if (fstatat(proc->fd, "self/ns/pid", &st, 0) == 0)
		proc->pid_ns = st.st_ino;
}

void proc_close(struct proc *proc)
{
	file_close(&proc->fd);
}

static int read_task(const struct proc *proc, pid_t pid, pid_t tid, const char *file, char *text,
		     size_t size)
{
	char path[64];
	int r;

	(void)snprintf(path, sizeof(path), "%d/task/%d/%s", pid, tid, file);
	r = file_read_text(proc->fd, path, text, size);
	return r == -ESRCH ? -ENOENT : r;
}

/* `key` starts with a newline, which a process cannot get into its name unescaped. */
static const char *field_of(const char *status, const char *key)
{
	const char *line = strstr(status, key);

	return line ? line + strlen(key) : "";
}

/* The id that a task has in its own namespace, or 0. */
static pid_t innermost_id(const char *status)
{
	const char *next = field_of(status, "\nNSpid:");
	uint64_t id = 0;

	if (!*next)
		next = field_of(status, "\nPid:");
	for (uint64_t inner; sys_parse(&next, &inner);)
		id = inner;
	return (pid_t)id;
}

static bool has_uid(const char *status, uid_t uid)
{
	const char *next = field_of(status, "\nUid:");

	for (uint64_t id; sys_parse(&next, &id);)
		if (id == uid)
			return true;
	return false;
}

bool proc_confirm(const struct proc *proc, pid_t pid, pid_t own_pid, uid_t owner)
{
	char status[PROC_TEXT_SIZE];

	/* Root may have dropped its privileges since, and has no need to lie. */
	return pid > 0 && read_task(proc, pid, pid, "status", status, sizeof(status)) == 0 &&
	       innermost_id(status) == own_pid && (owner == 0 || has_uid(status, owner));
}

/* "7: FLOCK  ADVISORY  WRITE 4242 00:1a:99 0 EOF". One that only waits has "->" before FLOCK. */
static bool parse_flock(char *line, uint64_t *ret_inode, pid_t *ret_pid)
{
	char *words[6], *rest = NULL, *inode;

	for (size_t i = 0; i < 6; i++) {
		words[i] = strtok_r(i == 0 ? line : NULL, " ", &rest);
		if (!words[i])
			return false;
	}
	inode = strrchr(words[5], ':');
	if (!inode || strcmp(words[1], "FLOCK") != 0)
		return false;
	*ret_inode = strtoull(inode + 1, NULL, 10);
	*ret_pid = (pid_t)strtol(words[4], NULL, 10);
	return true;
}

void proc_each_flock(const struct proc *proc,
		     void (*visit)(void *context, uint64_t inode, pid_t pid), void *context)
{
	int fd = openat(proc->fd, "locks", O_RDONLY | O_CLOEXEC);
	FILE *locks = fd < 0 ? NULL : fdopen(fd, "r");
	char line[256], buffer[PROC_TEXT_SIZE];
	uint64_t inode;
	pid_t pid;

	if (!locks) {
		file_close(&fd);
		return;
	}
	(void)setvbuf(locks, buffer, _IOFBF, sizeof(buffer));
	while (fgets(line, sizeof(line), locks))
		if (parse_flock(line, &inode, &pid))
			visit(context, inode, pid);
	(void)fclose(locks);
}

static bool ends_with(const char *text, const char *end)
{
	size_t length = strlen(text), end_length = strlen(end);

	return length > end_length && strcmp(text + length - end_length, end) == 0;
}

/* The first unit below the slices. A unit may make cgroups of its own and name them as it likes,
 * so those do not count, except under a user's own manager. */
static void unit_of_path(char *path, char ret[PROC_UNIT_SIZE])
{
	char *rest = NULL;

	for (char *part = strtok_r(path, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
		if (ends_with(part, ".slice"))
			continue;
		if (!ends_with(part, ".service") && !ends_with(part, ".scope"))
			return;
		utf8_escape(ret, PROC_UNIT_SIZE, part, strlen(part));
		if (strncmp(part, "user@", strlen("user@")) != 0)
			return;
	}
}

void proc_unit_of_cgroups(char *cgroups, char ret[PROC_UNIT_SIZE])
{
	char *rest = NULL;

	ret[0] = '\0';
	for (char *line = strtok_r(cgroups, "\n", &rest); line && !ret[0];
	     line = strtok_r(NULL, "\n", &rest)) {
		char *controllers = strchr(line, ':');

		if (controllers && (strncmp(controllers, "::", 2) == 0 ||
				    strncmp(controllers, ":name=systemd:", 14) == 0))
			unit_of_path(strchr(controllers + 1, ':') + 1, ret);
	}
}

void proc_cgroups(const struct proc *proc, pid_t pid, char ret[PROC_TEXT_SIZE])
{
	if (read_task(proc, pid, pid, "cgroup", ret, PROC_TEXT_SIZE) < 0)
		ret[0] = '\0';
}

void proc_unit(const struct proc *proc, pid_t pid, char ret[PROC_UNIT_SIZE])
{
	char cgroups[PROC_TEXT_SIZE];

	proc_cgroups(proc, pid, cgroups);
	proc_unit_of_cgroups(cgroups, ret);
}

int proc_usage(const struct proc *proc, pid_t pid, struct proc_usage *ret)
{
	uint64_t fields[STAT_RSS + 1], tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
	char path[32], text[1024], *next;
	int r;

	(void)snprintf(path, sizeof(path), "%d/stat", pid);
	r = file_read_text(proc->fd, path, text, sizeof(text));
	/* The name before the state may have any character in it. */
	next = r == 0 ? strrchr(text, ')') : NULL;
	if (!next || strlen(next) < strlen(") R"))
		return r < 0 ? r : -ENODATA;
	next += strlen(") R");
	for (size_t i = STAT_STATE + 1; i <= STAT_RSS; i++)
		fields[i] = strtoull(next, &next, 10);
	*ret = (struct proc_usage){
		.age_ns = sys_clock(CLOCK_BOOTTIME) - fields[STAT_STARTTIME] * tick_ns,
		.major_faults = fields[STAT_MAJFLT],
		.resident = fields[STAT_RSS] * (uint64_t)sysconf(_SC_PAGESIZE),
		.is_exiting = fields[STAT_FLAGS] & PF_EXITING,
	};
	return 0;
}

int proc_cpu_time(pid_t pid, uint64_t *ret_ns)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) < 0)
		return -ESRCH;
	*ret_ns = (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
	return 0;
}

void proc_each_thread(const struct proc *proc, pid_t pid, void (*visit)(void *context, pid_t tid),
		      void *context)
{
	char path[32];
	DIR *tasks;
	int fd;

	(void)snprintf(path, sizeof(path), "%d/task", pid);
	fd = openat(proc->fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	tasks = fd < 0 ? NULL : fdopendir(fd);
	if (!tasks) {
		file_close(&fd);
		return;
	}
	for (const struct dirent *task; (task = readdir(tasks));)
		if (task->d_name[0] != '.')
			visit(context, (pid_t)strtol(task->d_name, NULL, 10));
	(void)closedir(tasks);
}

int proc_schedstat(const struct proc *proc, pid_t pid, pid_t tid, uint64_t *ret_cpu_ns,
		   uint64_t *ret_wait_ns)
{
	char text[96];
	const char *next = text;
	uint64_t cpu_ns, wait_ns, slices;
	int r = read_task(proc, pid, tid, "schedstat", text, sizeof(text));

	if (r < 0)
		return r;
	/* A thread that has written has run, so no slice means that the kernel does not count. */
	if (!sys_parse(&next, &cpu_ns) || !sys_parse(&next, &wait_ns) ||
	    !sys_parse(&next, &slices) || slices == 0)
		return -ENODATA;
	*ret_cpu_ns = cpu_ns;
	*ret_wait_ns = wait_ns;
	return 0;
}

int proc_thread_name(const struct proc *proc, pid_t pid, pid_t tid, char ret[PROC_NAME_SIZE])
{
	char text[32];
	int r = read_task(proc, pid, tid, "comm", text, sizeof(text));

	if (r == 0)
		utf8_escape(ret, PROC_NAME_SIZE, text, strlen(text));
	return r;
}

struct tid_pair {
	pid_t own, ours;
};

struct tid_update {
	const struct proc *proc;
	pid_t pid;
	const struct buffer *before;
	struct buffer pairs;
};

static int by_own(const void *a, const void *b)
{
	return ((const struct tid_pair *)a)->own - ((const struct tid_pair *)b)->own;
}

static int by_ours(const void *a, const void *b)
{
	return ((const struct tid_pair *)a)->ours - ((const struct tid_pair *)b)->ours;
}

static void sort(struct buffer *map, int (*order)(const void *, const void *))
{
	if (map->size > 0)
		qsort(map->data, map->size / sizeof(struct tid_pair), sizeof(struct tid_pair),
		      order);
}

static const struct tid_pair *find(const struct buffer *map, struct tid_pair key,
				   int (*order)(const void *, const void *))
{
	return map->size > 0 ? bsearch(&key, map->data, map->size / sizeof(key), sizeof(key), order)
			     : NULL;
}

static void add_pair(void *context, pid_t tid)
{
	struct tid_update *update = context;
	struct tid_pair pair = { .ours = tid };
	const struct tid_pair *known = find(update->before, pair, by_ours);
	char status[PROC_TEXT_SIZE];

	if (known)
		pair = *known;
	else if (read_task(update->proc, update->pid, tid, "status", status, sizeof(status)) == 0)
		pair.own = innermost_id(status);
	if (pair.own > 0)
		buffer_add(&update->pairs, &pair, sizeof(pair));
}

void tid_map_update(struct buffer *map, const struct proc *proc, pid_t pid)
{
	struct tid_update update = { .proc = proc, .pid = pid, .before = map };

	sort(map, by_ours);
	proc_each_thread(proc, pid, add_pair, &update);
	if (update.pairs.size > 0) {
		buffer_done(map);
		*map = update.pairs;
	}
	sort(map, by_own);
}

pid_t tid_map_find(const struct buffer *map, pid_t own_tid)
{
	const struct tid_pair *pair = find(map, (struct tid_pair){ .own = own_tid }, by_own);

	return pair ? pair->ours : 0;
}
