/* daemon/model/process.h: the lives of processes, groups and threads. */
#pragma once

#include "daemon/model/structures.h"

/* Those that make something return NULL if there is no memory. The caller minds the limits. */

struct process *process_new(struct model *model, struct app *app, struct birth birth);
/* A live process with a confirmed pid can be joined by another client. */
void process_set_pid(struct model *model, struct process *process, pid_t pid, bool confirmed);
struct process *process_find(const struct model *model, const struct app *app, pid_t pid);
/* Its threads have ended. Takes its levels and gauges out of the app's. */
void process_end(struct model *model, struct process *process);
/* Its figures stay in its app, types and groups. It must have no client. */
void process_free(struct model *model, struct process *process);

/* A type or a group, of a process or of an app. `name` may be NULL. */
struct owner *thread_group_find(const struct model *model, const struct owner *parent,
				enum tier tier, const char *name);
struct owner *thread_group_get(struct model *model, struct owner *parent, enum tier tier,
			       const char *name, struct birth birth);
/* Frees it if nothing is left of it. */
void app_group_tidy(struct model *model, struct owner *app_group);

struct thread *thread_find(const struct model *model, uint64_t process, uint64_t id);
/* It is in no state yet. With `end` 0 it counts as alive. */
struct thread *thread_new(struct model *model, struct owner *type, struct owner *group, uint64_t id,
			  struct birth birth, uint64_t end);
/* Its later writes count for this type or group; so does its open stay, from the tick before. */
void thread_regroup(struct model *model, struct thread *thread, struct owner *group);
/* The name of the state that it is in, or NULL. */
const char *thread_state(const struct thread *thread);
/* Takes back its open stay, whose time the client reports when it ends, and opens one in `cell`
 * unless that is NULL. */
void thread_enter(struct model *model, struct thread *thread, struct cell *cell, uint64_t since);
/* The client reports its last stay. */
void thread_end(struct model *model, struct thread *thread, uint64_t end);
/* The same, where the client had no chance to. */
void thread_end_with_process(struct model *model, struct thread *thread, uint64_t end);
/* Takes a reading of schedstat: of now, or one that the thread made as it exited. */
void thread_schedstat(struct model *model, struct thread *thread, uint64_t cpu_ns, uint64_t wait_ns,
		      bool is_at_exit);
struct window_rules thread_kernel_rules(const struct model *model, const struct thread *thread);
void thread_uncache_all(struct thread *thread);
/* Its figures stay in the owners above it. */
void thread_free(struct model *model, struct thread *thread);
/* The same where those below the app are about to be freed too. */
void thread_free_with_process(struct model *model, struct thread *thread);

/* For the files that make owners. */
void owner_init(struct owner *owner, struct owner *parent, enum tier tier, uint64_t id,
		struct birth birth);
void owner_done(struct model *model, struct owner *owner); /* Frees its cells too. */
