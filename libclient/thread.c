/* libclient/thread.c: gives a thread its writer, and ends that with the thread or with its type. */
#include "libclient/thread.h"

#include "base/sys.h"
#include "libclient/phase.h"
#include "libclient/publish.h"
#include "libclient/series.h"
#include "libclient/state.h"
#include "libclient/timers.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A writer with no slot and no cells. Only its first half is ever read. */
static struct {
	char head[offsetof(struct writer, cells)];
	intptr_t cells[SHM_SERIES];
} no_writer __attribute__((aligned(8)));

STATD_TLS_ intptr_t *statd_table_v2 __attribute__((used)) = no_writer.cells;
STATD_TLS_ struct client_thread this_thread;

static shm_u64 last_serial;
static pthread_key_t exit_key;
static bool has_exit_key;

uint64_t thread_next_serial(void)
{
	uint64_t serial = shm_add(&last_serial, 1);

	/* In an origin, a low half of 0 is no thread. */
	return (uint32_t)serial ? serial : shm_add(&last_serial, 1);
}

uint64_t origin_serial(const struct writer *writer, uint64_t origin)
{
	uint32_t low = (uint32_t)(origin >> ORIGIN_PLACE_BITS);
	uint64_t last;

	if (!low || low == (uint32_t)writer->slot->thread.serial)
		return low ? writer->slot->thread.serial : 0;
	last = shm_load(&last_serial);
	return last - (uint32_t)(last - low);
}

struct writer *thread_find(struct client_process *process, uint64_t origin)
{
	struct writer **leaf = shm_acquire(&process->by_tid[origin_tid(origin) / TID_LEAF]);

	return leaf ? shm_acquire(&leaf[origin_tid(origin) % TID_LEAF]) : NULL;
}

/* Lets other threads find it by the origin of its timers.  */
static void list_by_tid(struct writer *writer)
{
	struct client_process *process = writer->process;
	uint32_t tid = origin_tid(writer->origin);
	struct writer ***leaf = &process->by_tid[tid / TID_LEAF], **none = NULL;
	int saved = errno;

	if (!shm_load(leaf))
		(void)shm_swap_if(leaf, &none,
				  arena_take(&process->arena, TID_LEAF * sizeof(void *)));
	errno = saved;
	if (shm_load(leaf))
		shm_release(&shm_acquire(leaf)[tid % TID_LEAF], writer);
}

/* Only a thread's own writer has one, so it is not 0 even for a bridge's "no thread". */
static uint64_t origin_of(int tid, uint64_t serial)
{
	return (uint64_t)((uint32_t)(tid ? tid : -1) % (TID_LEAF * TID_LEAF)) << ORIGIN_TID_SHIFT |
	       (uint64_t)(uint32_t)serial << ORIGIN_PLACE_BITS;
}

void thread_forget_writer(void)
{
	shm_store(&statd_table_v2, no_writer.cells);
}

/* Every handle is 0 then. Its entry leads to the word before the table, as to a cell that is off.
 */
void thread_disable_all(void)
{
	memory_fill(no_writer.head + sizeof(no_writer.head) - sizeof(uint64_t), sizeof(uint64_t),
		    STATD_KEY_OFF_);
	no_writer.cells[0] = -(intptr_t)sizeof(uint64_t);
}

static void read_name(struct shm_thread *thread)
{
	int saved = errno;

	if (!shm_load(&is_confined) && !(thread->flags & SHM_THREAD_BRIDGED))
		(void)syscall(SYS_prctl, PR_GET_NAME, thread->name, 0, 0, 0);
	errno = saved;
}

/* In a forked child, its type and group may be new to the segment. */
static uint64_t publish_tags(struct client_process *process)
{
	if (this_thread.type)
		(void)publish(process, id_make(KIND_TAG, this_thread.type));
	if (this_thread.group)
		(void)publish(process, id_make(KIND_TAG, this_thread.group));
	return (uint64_t)this_thread.type << 32 | this_thread.group;
}

/* `now` is when its stay in this slot begins. */
static struct writer *open_own(struct client_process *process, struct shm_thread *thread,
			       uint64_t now, struct writer *hint)
{
	struct writer *writer;

	thread->tags = publish_tags(process);
	thread->id = this_thread.id;
	read_name(thread);
	writer = writer_open(process, thread, 0, hint);
	if (!writer)
		return NULL;
	writer->origin = origin_of(thread->tid, thread->serial);
	state_open(writer, now);
	return writer;
}

static void close_own(struct writer *writer, uint64_t now, uint32_t flags)
{
	struct shm_thread *thread = &writer->slot->thread;

	timers_let_go(writer);
	now = state_close(writer, now);
	shm_store(&thread->flags, thread->flags | flags);
	shm_release(&thread->end, now);
	writer_close(writer);
}

static struct writer *begin_life(struct client_process *process)
{
	intptr_t *table = shm_load(&statd_table_v2);
	struct shm_thread thread = { .serial = thread_next_serial(),
				     .start = sys_clock(CLOCK_MONOTONIC),
				     .tid = (int32_t)syscall(SYS_gettid) };
	struct writer *writer = open_own(process, &thread, thread.start, NULL);

	while (writer && !thread_writer()->origin) {
		list_by_tid(writer);
		if (!shm_swap_if(&statd_table_v2, &table, writer->cells))
			continue;
		if (shm_acquire(&has_exit_key))
			(void)pthread_setspecific(exit_key, &this_thread);
		return writer;
	}
	/* A signal handler has been first. */
	if (writer) {
		writer->slot->thread.serial = 0;
		writer_close(writer);
	}
	if (thread_writer()->origin)
		list_by_tid(thread_writer());
	(void)shm_add(&process->n_threads, UINT32_MAX);
	return thread_writer()->origin ? thread_writer() : NULL;
}

static struct writer *borrow(struct client_process *process)
{
	uint64_t now = sys_clock(CLOCK_MONOTONIC);
	struct shm_thread nobody = { .start = now, .end = now, .tags = publish_tags(process) };
	struct writer *writer = writer_open(process, &nobody, 0, shm_acquire(&process->late));

	if (writer)
		writer->is_borrowed = true;
	return writer;
}

void thread_give_back(struct writer *writer)
{
	struct client_process *process = writer->process;

	writer_close(writer);
	shm_release(&process->late, writer);
}

static bool count_thread(struct client_process *process)
{
	uint32_t count = shm_load(&process->n_threads);

	while (count < process->settings.max_threads)
		if (shm_swap_if(&process->n_threads, &count, count + 1))
			return true;
	return false;
}

void thread_set_name(struct shm_thread *thread, const char *name)
{
	memory_fill(thread->name, sizeof(thread->name), 0);
	memory_copy(thread->name, name, strnlen(name, sizeof(thread->name) - 1));
}

struct writer *thread_open_bridged(struct client_process *process, int tid, const char *name)
{
	struct shm_thread thread = { .serial = tid ? thread_next_serial() : 0,
				     .start = sys_clock(CLOCK_MONOTONIC),
				     .tid = tid,
				     .flags = SHM_THREAD_BRIDGED };
	struct writer *writer;

	if (!writer_may_open(process) || !count_thread(process))
		return NULL;
	thread_set_name(&thread, name ? name : "");
	writer = writer_open(process, &thread, tid ? 0 : SHM_SLOT_SEEN, NULL);
	if (!writer) {
		(void)shm_add(&process->n_threads, UINT32_MAX);
		return NULL;
	}
	writer->origin = origin_of(tid, thread.serial);
	list_by_tid(writer);
	state_open(writer, thread.start);
	return writer;
}

void thread_close_bridged(struct writer *writer)
{
	(void)shm_add(&writer->process->n_threads, UINT32_MAX);
	close_own(writer, clock_now(&writer->clock), 0);
}

struct writer *thread_try_write(struct client_process *process)
{
	if (likely(thread_writer()->origin))
		return thread_writer();
	if (!writer_may_open(process))
		return NULL;
	if (this_thread.has_ended)
		return borrow(process);
	return count_thread(process) ? begin_life(process) : NULL;
}

struct writer *thread_begin_write(struct client_process *process)
{
	struct writer *writer = thread_try_write(process);
	bool is_at_limit =
		!writer && shm_load(&process->n_threads) >= process->settings.max_threads;

	if (!writer)
		process_drop(process, is_at_limit ? SHM_DROP_THREADS : SHM_DROP_SPACE, 1);
	return writer;
}

struct writer *thread_any_writer(struct client_process *process)
{
	intptr_t *table = shm_load(&statd_table_v2);
	struct writer *common = thread_writer()->origin ? NULL : writer_common(process);

	if (common)
		(void)shm_swap_if(&statd_table_v2, &table, common->cells);
	return thread_writer()->origin ? thread_writer() : common;
}

/* The kernel forgets it with the thread, before the daemon could ask. */
static void read_schedstat(struct shm_thread *thread)
{
	char text[80];
	const char *p = text;
	uint64_t cpu, wait;

	if (sys_read_file(AT_FDCWD, "/proc/thread-self/schedstat", text, sizeof(text)) > 0 &&
	    sys_parse(&p, &cpu) && sys_parse(&p, &wait) && cpu) {
		thread->cpu_ns = cpu;
		thread->wait_ns = wait;
		shm_release(&thread->flags, thread->flags | SHM_THREAD_SCHEDSTAT);
	}
}

static void describe_last(struct writer *writer, bool wants_times)
{
	read_name(&writer->slot->thread);
	if (wants_times && !shm_load(&is_confined) && !writer->process->bridge)
		read_schedstat(&writer->slot->thread);
	writer_note_change(writer);
}

static void on_thread_exit(void *unused)
{
	struct writer *writer = thread_writer();

	(void)unused;
	if (!writer->origin)
		return;
	/* Other destructors may write too: let them have a round first. */
	if (!this_thread.is_exiting) {
		this_thread.is_exiting = true;
		if (pthread_setspecific(exit_key, &this_thread) == 0)
			return;
	}
	(void)process_wait_for_move(writer->process);
	this_thread.has_ended = true;
	shm_in_order();
	thread_forget_writer();
	phase_abandon_scopes(writer, 0);
	describe_last(writer, this_thread.uses_states);
	(void)shm_add(&writer->process->n_threads, UINT32_MAX);
	close_own(writer, clock_now(&writer->clock), 0);
}

void thread_hook_exit(void)
{
	shm_release(&has_exit_key, pthread_key_create(&exit_key, on_thread_exit) == 0);
}

/* If this copy of the library is being unloaded, its destructor must not be called later. */
void thread_unhook_exit(void)
{
	if (shm_swap(&has_exit_key, false))
		(void)pthread_key_delete(exit_key);
}

void thread_note_exit(void)
{
	if (thread_writer()->origin)
		describe_last(thread_writer(), true);
}

/* What it has written stays in its old slot, and so with the type and group that it had. */
static bool change_slot(struct writer *old)
{
	const struct shm_thread *was = &old->slot->thread;
	struct shm_thread thread = { .serial = was->serial,
				     .start = was->start,
				     .tid = was->tid,
				     .flags = was->flags & SHM_THREAD_BRIDGED };
	uint64_t now = clock_now(&old->clock);
	struct writer *writer;

	memory_copy(thread.name, was->name, sizeof(thread.name));
	writer = writer_may_open(old->process) ? open_own(old->process, &thread, now, old->former)
					       : NULL;
	if (!writer)
		return false;
	/* The daemon may read the old slot last. */
	memory_copy(old->slot->thread.name, thread.name, sizeof(thread.name));
	writer->former = old;
	writer->clock = old->clock;
	writer->n_scopes = old->n_scopes;
	memory_copy(writer->scopes, old->scopes, sizeof(old->scopes));
	shm_store(&writer->slot->laps_lost, now);
	list_by_tid(writer);
	shm_release(&statd_table_v2, writer->cells);
	close_own(old, now, SHM_THREAD_FORMER);
	writer_note_change(writer);
	return true;
}

void statd_thread_set(const char *type, int id, const char *group)
{
	uint32_t type_tag = series_tag(type), group_tag = series_tag(group);
	struct client_process *process = settings_disabled() ? NULL : process_get();
	struct writer *writer;
	struct shm_slot *slot;

	this_thread.type = type_tag;
	this_thread.group = group_tag;
	this_thread.id = id;
	this_thread.uses_states = true;
	writer = process && !this_thread.has_ended ? thread_try_write(process) : NULL;
	if (!writer)
		return;
	slot = writer->slot;
	/* A thread with no type yet takes one in place, unless anybody has seen it without. A
	 * prepared one always does, since another slot would not be prepared. */
	if (slot->thread.tags != publish_tags(process) && !writer->is_prepared &&
	    (slot->thread.tags || slot->merged || shm_load(&slot->state) & SHM_SLOT_SEEN) &&
	    change_slot(writer))
		return;
	shm_store(&slot->thread.id, id);
	shm_release(&slot->thread.tags, publish_tags(process));
	read_name(&slot->thread);
	writer_note_change(writer);
}
