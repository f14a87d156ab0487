/*
 * runtimes/hotspot.c: turns on a log of our own in a JVM, records it, and turns it off again.
 *
 * The log is a rotated file, so the JVM neither waits for us nor fills a disk if we are killed. Its
 * directory is named after the process, so the next attach finds it. A lock on it shows that it is
 * read.
 */
#include "runtimes/hotspot.h"

#include "base/memory.h"
#include "base/units.h"
#include "runtimes/hotspot_attach.h"
#include "runtimes/log_tail.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#define LOG_NAME "gc.log"
#define DECORATORS "timenanos,tid"
#define ROTATION "filecount=2,filesize=2m"
#define N_FILES 3
#define ROOM_NEEDED (UINT64_C(32) * 1024 * 1024)
#define NAME_SIZE 128
#define OLDEST_JAVA 11
#define CHECK_STEP (10 * NS_PER_SECOND)

struct hotspot {
	struct target *target;
	const char *parent_path; /* As the JVM sees it. */
	char name[NAME_SIZE];
	int parent, dir;
	bool is_logging;
	int64_t checked_ns; /* When the log was last known to be on; 0 if the JVM is not asked. */
	struct log_bridge *bridge;
	struct log_tail *tail;
};

/* In memory first: a write to a disk can wait, and the JVM logs while its threads stand. */
static const char *const parents[] = { "/dev/shm", "/tmp" };

static void remove_logs(int dir)
{
	static const char *const names[N_FILES] = { LOG_NAME, LOG_NAME ".0", LOG_NAME ".1" };

	for (size_t i = 0; i < N_FILES; i++)
		(void)unlinkat(dir, names[i], 0);
}

/* Returns it locked, or -1. */
static int open_dir(const struct target *target, int parent, const char *name)
{
	int dir = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat info;

	if (dir < 0)
		return -1;
	errno = EPERM;
	if (fstat(dir, &info) == 0 && info.st_uid == target->uid && !(info.st_mode & 077) &&
	    flock(dir, LOCK_EX | LOCK_NB) == 0)
		return dir;
	(void)close(dir);
	return -1;
}

/* Those of JVMs that ended after their statctl was killed. */
static void remove_stale_dirs(const struct hotspot *hotspot)
{
	size_t stem = (size_t)(strrchr(hotspot->name, '-') + 1 - hotspot->name);
	int proc = target_open_path(hotspot->target, "/proc", O_RDONLY | O_DIRECTORY);
	int fd = openat(hotspot->parent, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *list = fd < 0 ? NULL : must(fdopendir(fd));

	for (const struct dirent *item; list &&
					faccessat(proc, hotspot->name + stem, F_OK, 0) == 0 &&
					(item = readdir(list));) {
		int dir = strncmp(item->d_name, hotspot->name, stem) == 0 &&
					  faccessat(proc, item->d_name + stem, F_OK, 0) < 0
				  ? open_dir(hotspot->target, hotspot->parent, item->d_name)
				  : -1;

		if (dir < 0)
			continue;
		remove_logs(dir);
		(void)unlinkat(hotspot->parent, item->d_name, AT_REMOVEDIR);
		(void)close(dir);
	}
	if (list)
		(void)closedir(list);
	if (proc >= 0)
		(void)close(proc);
}

static bool try_parent(struct hotspot *hotspot, const char *path, bool may_make)
{
	struct statvfs room;

	if (hotspot->parent >= 0)
		(void)close(hotspot->parent);
	hotspot->parent_path = path;
	hotspot->parent = target_open_path(hotspot->target, path, O_RDONLY | O_DIRECTORY);
	if (hotspot->parent < 0)
		return false;
	errno = ENOSPC;
	if (may_make && (fstatvfs(hotspot->parent, &room) < 0 ||
			 (room.f_blocks && (uint64_t)room.f_bavail * room.f_frsize < ROOM_NEEDED)))
		return false;
	if (may_make) {
		hotspot_become_user(hotspot->target);
		(void)mkdirat(hotspot->parent, hotspot->name, 0700);
		hotspot_become_ourselves();
	}
	hotspot->dir = open_dir(hotspot->target, hotspot->parent, hotspot->name);
	return hotspot->dir >= 0;
}

/* Returns 1 if it was there already, 0 if it has been made, or as target_fail(). */
static int find_dir(struct hotspot *hotspot)
{
	struct stat namespace = { 0 };

	/* Containers may share /dev/shm, and each have a process 1. */
	(void)fstatat(hotspot->target->dir, "ns/pid", &namespace, 0);
	(void)snprintf(hotspot->name, sizeof(hotspot->name), "statctl-jvm-%ju-%d",
		       (uintmax_t) namespace.st_ino, hotspot->target->inner_pid);
	for (int may_make = 0; may_make <= 1; may_make++)
		for (size_t i = 0; i < sizeof(parents) / sizeof(*parents); i++) {
			if (try_parent(hotspot, parents[i], may_make))
				return !may_make;
			if (errno == EWOULDBLOCK)
				return target_fail(hotspot->target,
						   "another statctl is attached to this JVM");
		}
	return target_fail(hotspot->target,
			   "cannot make a directory for the log in the JVM's /dev/shm or /tmp: %m");
}

static struct hotspot *hotspot_new(struct target *target)
{
	struct hotspot *hotspot = must(malloc(sizeof(*hotspot)));

	*hotspot = (struct hotspot){ .target = target, .parent = -1, .dir = -1 };
	return hotspot;
}

void hotspot_free(struct hotspot *hotspot)
{
	if (!hotspot)
		return;
	/* A JVM that still logs would complain when it could not rotate. */
	if (hotspot->dir >= 0 && (!hotspot->is_logging || !target_is_alive(hotspot->target))) {
		remove_logs(hotspot->dir);
		(void)unlinkat(hotspot->parent, hotspot->name, AT_REMOVEDIR);
	}
	log_tail_free(hotspot->tail);
	log_bridge_free(hotspot->bridge);
	if (hotspot->dir >= 0)
		(void)close(hotspot->dir);
	if (hotspot->parent >= 0)
		(void)close(hotspot->parent);
	free(hotspot);
}

/* "all=off" closes this output alone; "disable" would end the JVM's own logs too. */
static int set_log(struct hotspot *hotspot, const char *what)
{
	struct buffer command = { 0 }, answer = { 0 };
	bool is_off = !what;
	int r;

	buffer_add_format(&command, "VM.log output=%s/%s/" LOG_NAME " what=%s%s",
			  hotspot->parent_path, hotspot->name, what ?: "all=off",
			  is_off ? "" : " decorators=" DECORATORS " output_options=" ROTATION);
	r = hotspot_command(hotspot->target, command.data, &answer);
	if (strstr(answer.data, "Unknown diagnostic command")) {
		(void)target_fail(hotspot->target,
				  "Java 8 cannot be told to log; start it with -Xloggc:FILE, and "
				  "use 'statctl follow FILE --pid %d'",
				  hotspot->target->pid);
		r = HOTSPOT_TOO_OLD;
	} else if (r == 0 && *answer.data) { /* It says that all went well even if it did not. */
		r = target_fail(hotspot->target, "the JVM did not change its log: %.*s",
				(int)strcspn(answer.data, "\n"), answer.data);
	} else {
		/* With no answer, it may yet do as it was told. */
		hotspot->is_logging = r == 0 ? !is_off : hotspot->is_logging || !is_off;
	}
	buffer_done(&command);
	buffer_done(&answer);
	return r;
}

/* Only the allocation of ZGC and CMS needs the lines of gc+heap, and each line lengthens a pause.
 */
static const char *tags(bool no_safepoints, bool needs_heap)
{
	static const char all[] = "safepoint,gc,gc+phases,gc+heap",
			  fewer[] = "safepoint,gc,gc+phases";

	return (needs_heap ? all : fewer) + (no_safepoints ? strlen("safepoint,") : 0);
}

static int finish_start(struct hotspot *hotspot, int r, struct hotspot_options options,
			struct hotspot **ret)
{
	if (r < 0) {
		hotspot_free(hotspot);
		return r;
	}
	remove_stale_dirs(hotspot);
	hotspot->bridge =
		log_bridge_new((struct log_bridge_options){ .target = hotspot->target,
							    .no_safepoints = options.no_safepoints,
							    .expects_start = options.is_new,
							    .is_our_log = true });
	hotspot->tail = log_tail_new((struct log_tail_options){ .dir = hotspot->dir,
								.name = LOG_NAME,
								.bridge = hotspot->bridge,
								.no_links = true });
	*ret = hotspot;
	return 0;
}

int hotspot_start(struct target *target, struct hotspot_options options, struct hotspot **ret)
{
	bool needs_heap = target_thread_named(
		target, (const char *const[]){ "ZDirector", "XDirector", "CMS Main Thread", NULL });
	struct hotspot *hotspot = hotspot_new(target);
	int r = find_dir(hotspot);

	/* A statctl was killed, so the JVM may still be logging there. */
	if (r == 1) {
		hotspot->is_logging = true;
		r = set_log(hotspot, NULL);
	}
	if (r == 0) {
		remove_logs(hotspot->dir);
		r = set_log(hotspot, tags(options.no_safepoints, needs_heap));
	}
	r = finish_start(hotspot, r, options, ret);
	if (r == 0) {
		log_bridge_declare((*ret)->bridge, LOG_JAVA);
		(*ret)->checked_ns = clock_ns(CLOCK_MONOTONIC);
	}
	return r;
}

/* A JDK says its version in the file `release`, beside the launcher's directory. */
static long java_version(const struct target *target, const char *program)
{
	struct buffer path = { 0 }, release = { 0 };
	char *real = realpath(program, NULL);
	const char *version = NULL;
	long major;

	if (real && strcmp(basename(real), "java") == 0) {
		buffer_add_format(&path, "%.*s../release", (int)(basename(real) - real), real);
		(void)target_read(target, path.data, &release);
		version = strstr(release.data, "JAVA_VERSION=\"");
	}
	major = version && !strstr(release.data, "OPENJ9")
			? strtol(strchr(version, '"') + 1, NULL, 10)
			: 0;
	buffer_done(&path);
	buffer_done(&release);
	free(real);
	return major;
}

int hotspot_prepare(struct target *target, const char *program, struct hotspot_options options,
		    struct hotspot **ret, char **ret_option)
{
	struct buffer option = { 0 };
	struct hotspot *hotspot;

	if (java_version(target, program) < OLDEST_JAVA)
		return HOTSPOT_TOO_OLD;
	hotspot = hotspot_new(target);
	if (find_dir(hotspot) < 0)
		return finish_start(hotspot, -1, options, ret);
	remove_logs(hotspot->dir);
	hotspot->is_logging = true;
	buffer_add_format(&option, "-Xlog:%s:file=%s/%s/" LOG_NAME ":" DECORATORS ":" ROTATION,
			  tags(options.no_safepoints, true), hotspot->parent_path, hotspot->name);
	*ret_option = option.data;
	return finish_start(hotspot, 0, options, ret);
}

/* "VM.log disable" ends our log too, and a silent log would read as a JVM that never pauses. */
static int check_log_is_on(struct hotspot *hotspot)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	struct buffer list = { 0 };
	int r = 0;

	if (hotspot_command(hotspot->target, "VM.log list", &list) == 0 &&
	    !strstr(list.data, hotspot->name)) {
		log_bridge_note_loss(hotspot->bridge, hotspot->checked_ns);
		log_bridge_record(hotspot->bridge, now, LOG_RECORD_ALL);
		hotspot->is_logging = false;
		r = target_fail(hotspot->target,
				"someone has turned off the JVM's logs, and ours with them");
	}
	hotspot->checked_ns = now;
	buffer_done(&list);
	return r;
}

int hotspot_record(struct hotspot *hotspot)
{
	int r = log_tail_read(hotspot->tail);

	if (r < 0)
		return target_fail(hotspot->target, "cannot read the JVM's log: %s", strerror(-r));
	if (hotspot->is_logging && hotspot->checked_ns &&
	    clock_ns(CLOCK_MONOTONIC) > hotspot->checked_ns + CHECK_STEP)
		return check_log_is_on(hotspot);
	return 0;
}

int hotspot_stop(struct hotspot *hotspot)
{
	int r = 0;

	if (hotspot->is_logging && target_is_alive(hotspot->target))
		r = (hotspot->checked_ns ? check_log_is_on(hotspot) : 0) ?: set_log(hotspot, NULL);
	/* It may have been on its way out. */
	if (r < 0 && !target_is_alive(hotspot->target))
		r = 0;
	r = hotspot_record(hotspot) ?: r;
	log_bridge_finish(hotspot->bridge);
	return r;
}

struct log_bridge *hotspot_bridge(const struct hotspot *hotspot)
{
	return hotspot->bridge;
}
