/* libclient/thread.h: the calling thread, and the writer that it has from its first write. */
#pragma once

#include "libclient/writer.h"

/* What outlasts a fork. With statd_table_v2, it is all of the library's 32 bytes of TLS. */
struct client_thread {
	uint64_t state; /* As the program sees it: the slot has 0 for one that is disabled. */
	uint32_t type;
	uint32_t group;
	int32_t id;
	uint16_t timers_off;
	uint8_t message; /* See error.c. */
	bool uses_states : 1;
	bool is_exiting : 1;
	bool has_ended : 1;
};

extern STATD_TLS_ struct client_thread this_thread;

/* The writer whose table this thread uses. It is the thread's own only if it has an `origin`. */
HOT_INLINE struct writer *thread_writer(void)
{
	return (struct writer *)((uintptr_t)statd_table_() - offsetof(struct writer, cells));
}

/* This thread's own writer, or one that it borrows if it has ended. NULL if there is no room for
 * one; that is counted. Follow it with thread_end_write(). */
struct writer *thread_begin_write(struct client_process *process);
/* The same for what is no write yet, so that nothing is counted. */
struct writer *thread_try_write(struct client_process *process);
void thread_give_back(struct writer *writer);

HOT_INLINE void thread_end_write(struct writer *writer)
{
	if (unlikely(writer->is_borrowed))
		thread_give_back(writer);
}

/* Its own writer if it has one, else the common one, whose table it then uses. NULL if that fails.
 */
struct writer *thread_any_writer(struct client_process *process);

/* A timer's origin, from the top: three flags; the tid of the thread that began it, and the low
 * half of its serial; and its place among that thread's open timers. */
#define ORIGIN_PLACE_BITS 7
#define ORIGIN_TID_SHIFT (32 + ORIGIN_PLACE_BITS)

HOT_INLINE uint64_t origin_place(uint64_t origin)
{
	return origin % (1u << ORIGIN_PLACE_BITS);
}

HOT_INLINE uint32_t origin_tid(uint64_t origin)
{
	return (uint32_t)(origin >> ORIGIN_TID_SHIFT) % (TID_LEAF * TID_LEAF);
}

/* The serial of its thread, or 0 if it has none. `writer` is this thread's. */
uint64_t origin_serial(const struct writer *writer, uint64_t origin);

/* Whether the timer was begun before a fork that made this process. */
HOT_INLINE bool origin_is_inherited(const struct writer *writer, uint64_t origin)
{
	uint64_t serial = origin_serial(writer, origin);

	return serial && serial < writer->process->first_serial;
}

/* The last writer of a thread with that origin's tid, or NULL. It may be another's by now. */
struct writer *thread_find(struct client_process *process, uint64_t origin);

/* For $STATD_DISABLE: makes every write as quick as one that is off. */
void thread_disable_all(void);

/* For bridge.c. The writer of another process's thread, or with a tid of 0 of no thread; or NULL.
 */
struct writer *thread_open_bridged(struct client_process *process, int tid, const char *name);
void thread_close_bridged(struct writer *writer);
void thread_set_name(struct shm_thread *thread, const char *name);

/* For process.c. */
uint64_t thread_next_serial(void);
void thread_forget_writer(void);
void thread_hook_exit(void);
void thread_unhook_exit(void);
void thread_note_exit(void);
