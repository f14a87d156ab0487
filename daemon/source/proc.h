/* daemon/source/proc.h: what /proc says of clients. Any thread. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>
#include <sys/types.h>

#define PROC_TEXT_SIZE 16384
#define PROC_UNIT_SIZE 256
#define PROC_NAME_SIZE 64 /* 15 bytes, each of which may be escaped as 4. */

struct proc {
	int fd;		 /* -1 if there is no /proc of our own PID namespace: nothing is known. */
	uint64_t pid_ns; /* As in struct shm_identity. */
};

void proc_open(struct proc *proc);
void proc_close(struct proc *proc);

/* Whether process `pid` calls itself own_pid, and could have made a file of that owner. */
bool proc_confirm(const struct proc *proc, pid_t pid, pid_t own_pid, uid_t owner);

/* Visits each flock(). The kernel waits for a grace period to list them, so it takes many ms. */
void proc_each_flock(const struct proc *proc,
		     void (*visit)(void *context, uint64_t inode, pid_t pid), void *context);

void proc_each_thread(const struct proc *proc, pid_t pid, void (*visit)(void *context, pid_t tid),
		      void *context);

struct proc_usage {
	uint64_t age_ns; /* To 10 ms. */
	uint64_t major_faults, resident;
	bool is_exiting;
};

int proc_usage(const struct proc *proc, pid_t pid, struct proc_usage *ret); /* 0 or -errno. */
/* Of all its threads, ended ones too. It opens no file, and so costs far less. */
int proc_cpu_time(pid_t pid, uint64_t *ret_ns);

/* The text of /proc/PID/cgroup, or "". */
void proc_cgroups(const struct proc *proc, pid_t pid, char ret[PROC_TEXT_SIZE]);
/* The systemd service or scope that it runs in, or "". */
void proc_unit(const struct proc *proc, pid_t pid, char ret[PROC_UNIT_SIZE]);
/* The same, from the text of /proc/PID/cgroup, which it overwrites. */
void proc_unit_of_cgroups(char *cgroups, char ret[PROC_UNIT_SIZE]);

/* These return 0 or a negative errno; -ENOENT if the thread has gone. */
int proc_schedstat(const struct proc *proc, pid_t pid, pid_t tid, uint64_t *ret_cpu_ns,
		   uint64_t *ret_wait_ns);
int proc_thread_name(const struct proc *proc, pid_t pid, pid_t tid, char ret[PROC_NAME_SIZE]);

/* A map from the ids that the threads of a process in another PID namespace know themselves by, to
 * ours. An update reads only the threads that it does not know yet. */
void tid_map_update(struct buffer *map, const struct proc *proc, pid_t pid);
pid_t tid_map_find(const struct buffer *map, pid_t own_tid); /* 0 if it is not there. */
