/* runtimes/target.h: another process, as /proc shows it. */
#pragma once

#include "base/buffer.h"

#include <sys/types.h>

#define TARGET_WHY_SIZE 1024
#define TASK_NAME_SIZE 64

struct target {
	pid_t pid;
	pid_t inner_pid; /* In its own pid namespace. */
	uid_t uid;	 /* These two are the effective ones. */
	gid_t gid;
	int dir;	  /* /proc/PID, which stays this process's if the number is reused. */
	int pidfd;	  /* Readable once it has ended; -1 on an old kernel. */
	int64_t start_ns; /* By CLOCK_MONOTONIC; up to 10 ms early. */
	char why[TARGET_WHY_SIZE];
};

/* What the file `stat` says of a process or a thread. */
struct task_stat {
	char name[TASK_NAME_SIZE];
	char state;
	pid_t parent;
	long n_threads;
	int64_t start_ns;
};

bool task_stat_read(int dir, const char *path, struct task_stat *ret);
int64_t clock_ns(clockid_t clock);

/* Returns 0, or as target_fail(). Either way it needs target_close(). */
int target_open(struct target *target, pid_t pid);
void target_close(struct target *target);
/* Puts the cause in target->why, and returns -1. It knows %m. */
int target_fail(struct target *target, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

bool target_is_alive(const struct target *target);
/* The name that it was started under, and that of the file that it runs. To be freed. */
char *target_name(const struct target *target);
char *target_program(const struct target *target);
/* Adds a whole file, such as "cmdline". Returns whether it could be read. */
bool target_read(const struct target *target, const char *path, struct buffer *ret);
/* The value of a variable in the environment that it started with, to be freed; or NULL. */
char *target_getenv(const struct target *target, const char *name);
/* Opens a path as the process sees it, in a container too. Returns the descriptor or -1. */
int target_open_path(const struct target *target, const char *path, int flags);
bool target_catches(const struct target *target, int signal);
/* Its CLOCK_MONOTONIC less ours, which differ only across time namespaces. */
int64_t target_clock_offset(const struct target *target);
/* The id by which we know one of its threads, or 0. */
pid_t target_find_thread(const struct target *target, pid_t inner_tid);
/* Calls `visit` for each thread, until that returns false. Returns false if one did. */
bool target_each_thread(const struct target *target, bool (*visit)(void *context, pid_t tid),
			void *context);
/* The first thread whose name is one of `names`, which ends with NULL; or 0. */
pid_t target_thread_named(const struct target *target, const char *const *names);
bool target_thread_stat(const struct target *target, pid_t tid, struct task_stat *ret);
