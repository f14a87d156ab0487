/* runtimes/thread_states.h: records each thread's time running, waiting for a CPU and asleep. */
#pragma once

#include "runtimes/target.h"

/* Above any real thread's, for rows that stand for no one thread of the kernel's. */
#define TID_OF_ENDED_THREADS (1 << 22)
#define TID_FIRST_INVENTED (TID_OF_ENDED_THREADS + 1)

struct thread_states;

/* Borrows the target. Times count from now, or with `from_start` from the start of the process. */
struct thread_states *thread_states_new(const struct target *target, bool from_start);
void thread_states_free(struct thread_states *states); /* Accepts NULL. */
/* A round: the first finds the threads, and the second records what has passed in those. */
void thread_states_list(struct thread_states *states);
void thread_states_record(struct thread_states *states);
/* Whether a thread had this name then. */
bool thread_states_has_name(const struct thread_states *states, const char *name);

/* Makes later writes those of this thread, whose type is its name without a number at the end. */
void thread_select(pid_t tid, const char *name, bool is_main);
