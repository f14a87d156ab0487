/* daemon/source/proc.c: reads pids, units, thread ids and CPU times from /proc. */
#include "daemon/source/proc.h"

#include "base/sys.h"
#include "daemon/core/file.h"
#include "proto/name.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TEXT_SIZE 16384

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
	char status[TEXT_SIZE];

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
	char line[256], buffer[TEXT_SIZE];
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

void proc_unit(const struct proc *proc, pid_t pid, char ret[PROC_UNIT_SIZE])
{
	char cgroups[TEXT_SIZE];

	if (read_task(proc, pid, pid, "cgroup", cgroups, sizeof(cgroups)) < 0)
		cgroups[0] = '\0';
	proc_unit_of_cgroups(cgroups, ret);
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

static int by_own(const void *a, const void *b)
{
	return ((const struct tid_pair *)a)->own - ((const struct tid_pair *)b)->own;
}

static int by_ours(const void *a, const void *b)
{
	return ((const struct tid_pair *)a)->ours - ((const struct tid_pair *)b)->ours;
}

static void sort(struct tid_map *map, int (*order)(const void *, const void *))
{
	if (map->n > 0)
		qsort(map->pairs, map->n, sizeof(*map->pairs), order);
}

static const struct tid_pair *find(const struct tid_map *map, struct tid_pair key,
				   int (*order)(const void *, const void *))
{
	return map->n > 0 ? bsearch(&key, map->pairs, map->n, sizeof(key), order) : NULL;
}

static void append(struct tid_map *map, struct tid_pair pair)
{
	/* It is full at each power of two. */
	if ((map->n & (map->n - 1)) == 0) {
		struct tid_pair *pairs = reallocarray(map->pairs, 2 * map->n + 1, sizeof(pair));

		if (!pairs)
			return;
		map->pairs = pairs;
	}
	map->pairs[map->n++] = pair;
}

void tid_map_update(struct tid_map *map, const struct proc *proc, pid_t pid)
{
	struct tid_map updated = { 0 };
	char text[TEXT_SIZE];
	DIR *tasks;
	int fd;

	(void)snprintf(text, sizeof(text), "%d/task", pid);
	fd = openat(proc->fd, text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	tasks = fd < 0 ? NULL : fdopendir(fd);
	if (!tasks) {
		file_close(&fd);
		return;
	}
	sort(map, by_ours);
	for (const struct dirent *task; (task = readdir(tasks));) {
		struct tid_pair pair = { .ours = (pid_t)strtol(task->d_name, NULL, 10) };
		const struct tid_pair *known = find(map, pair, by_ours);

		if (known)
			pair = *known;
		else if (pair.ours > 0 &&
			 read_task(proc, pid, pair.ours, "status", text, sizeof(text)) == 0)
			pair.own = innermost_id(text);
		if (pair.own > 0)
			append(&updated, pair);
	}
	(void)closedir(tasks);
	sort(&updated, by_own);
	tid_map_done(map);
	*map = updated;
}

pid_t tid_map_find(const struct tid_map *map, pid_t own_tid)
{
	const struct tid_pair *pair =
		own_tid > 0 ? find(map, (struct tid_pair){ .own = own_tid }, by_own) : NULL;

	return pair ? pair->ours : 0;
}

void tid_map_done(struct tid_map *map)
{
	free(map->pairs);
	*map = (struct tid_map){ 0 };
}
