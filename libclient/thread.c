#include "libclient/thread.h"

#include "base/sys.h"
#include "libclient/clock.h"
#include "libclient/compact.h"
#include "libclient/series.h"
#include "libclient/state.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LANES_MAX 32 /* Of one thread: how deep handlers may nest. */
/* Less than the kernel's frame for a signal. A write whose stack is this near to that of the write
 * that holds the slot is not nested in it: longjmp() has left that one. */
#define SAME_FRAME (sizeof(void *) == 8 ? 768u : 512u)

THREAD_LOCAL struct statd_view_ *statd_view_v1 __attribute__((used)) = VIEW_EMPTY;
THREAD_LOCAL struct thread this_thread;

static shm_u64 last_serial;
static pthread_key_t exit_key;
static bool has_exit_key;

uint64_t thread_next_serial(void)
{
	return shm_add(&last_serial, 1);
}

void thread_forget_lanes(void)
{
	statd_view_v1 = VIEW_EMPTY;
	this_thread.lane = this_thread.lanes = NULL;
}

uint8_t thread_gate_slowly(uint64_t id)
{
	struct process *process = registry_find(id) ? process_for_write() : NULL;

	if (!process)
		return SHM_GATE_OFF;
	/* With no entry, the inline path looks at the gate itself. */
	if (this_thread.lane && id_kind(id) != KIND_EVENT)
		view_drop(this_thread.lane, id);
	return shm_load(&process->gates[id_index(id)]) & (SHM_GATE_OFF | SHM_GATE_TRACED);
}

static void read_name(struct shm_thread *who)
{
	(void)syscall(SYS_prctl, PR_GET_NAME, who->name, 0, 0, 0);
}

/* Gives the thread a new serial, unless a signal handler has just done so. */
static void begin_life(struct thread *self, uint64_t old_serial, uint64_t now)
{
	self->who.start = self->who.since = now;
	self->who.threads = 1;
	self->introduced = false;
	(void)shm_swap_if(&self->who.serial, &old_serial, thread_next_serial());
}

/* On the thread's first write, and on its first after a fork. */
static void adopt(struct thread *self, uint64_t old_serial)
{
	self->who.tid = (int32_t)syscall(SYS_gettid);
	read_name(&self->who);
	/* A child may be in another time namespace. */
	thread_clock.span = 0;
	begin_life(self, old_serial, clock_now());
	if (shm_acquire(&has_exit_key))
		(void)pthread_setspecific(exit_key, self);
}

/* A lane of this thread that is idle, or whose write was abandoned; else a new one. */
static struct lane *find_lane(struct thread *self, struct process *process, uintptr_t stack)
{
	enum shm_drop why = SHM_DROP_THREADS;
	struct lane *lane, *idle = NULL;
	int count = 0;

	for (lane = self->lanes; lane && lane->slot; lane = lane->next, count++) {
		uintptr_t held = (uintptr_t)shm_load(&lane->slot->busy);

		if (held && held - stack + SAME_FRAME < 2 * SAME_FRAME) {
			lane->ready = lane->epoch = 0;
			return lane;
		}
		if (!held && (!idle || lane == self->lane))
			idle = lane;
	}
	if (idle)
		return idle;
	lane = count < LANES_MAX ? lane_claim(process, &why) : NULL;
	if (!lane) {
		process_drop(process, why, 1);
	} else if (self->ended) {
		lane->borrowed = true;
	} else {
		struct lane *next = self->lanes;

		do
			shm_store(&lane->next, next);
		while (!shm_swap_if(&self->lanes, &next, lane));
	}
	return lane;
}

static bool introduce(struct thread *self, struct lane *lane)
{
	if (lane->thread)
		cells_end_thread(lane);
	compact_if_large(lane);
	if (lane->borrowed) {
		uint64_t now = clock_now();

		return cells_begin_thread(lane, &(struct shm_thread){ .start = now,
								      .end = now,
								      .since = now,
								      .type = self->who.type,
								      .group = self->who.group });
	}
	self->who.flags = self->introduced ? SHM_THREAD_ELSEWHERE : 0;
	self->introduced = true;
	return cells_begin_thread(lane, &self->who);
}

static bool hold(struct thread *self, struct lane *lane, uintptr_t stack)
{
	struct shm_header *header = lane->process->header;
	uint64_t word, epoch;
	bool fenced;

	shm_store(&lane->slot->busy, stack);
	/* Stands in for membarrier(), where the daemon has none: the mark comes before the epoch is
	 * read. Pairs with the fence in shm_reader_flip(). */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	word = shm_acquire(&header->epoch);
	epoch = word & SHM_EPOCH_MASK;
	/* Nor could the inline path see a flip, if the header is not in its window. */
	fenced = shm_load(&header->fence) || shm_load(&lane->process->gates) != statd_gates_v1;
	if (!epoch || (epoch != lane->epoch && !lane_open(lane, epoch)))
		return false;
	if ((!lane->thread || lane->borrowed || lane->thread->serial != self->who.serial) &&
	    !introduce(self, lane))
		return false;
	lane->ready = fenced ? 0 : word;
	lane->state = NULL; /* Its gate may have been switched. */
	/* A thread goes on in the lane that last worked, unless it has prepared another. */
	if (!lane->borrowed && !(self->lane && self->lane != lane && self->lane->prepared)) {
		self->lane = lane;
		statd_view_v1 = fenced || !lane->view ? VIEW_EMPTY : lane->view;
	}
	return true;
}

struct lane *thread_begin_slowly(uintptr_t stack)
{
	struct process *process = process_for_write();
	struct thread *self = &this_thread;
	uint64_t serial = shm_load(&self->who.serial);
	struct lane *lane;
	int saved = errno;

	if (!process)
		return NULL;
	if (serial < process->first_serial)
		adopt(self, serial);
	lane = find_lane(self, process, stack);
	if (lane && !hold(self, lane, stack)) {
		thread_end_write(lane);
		process_drop(process, SHM_DROP_SPACE, 1);
		lane = NULL;
	}
	errno = saved;
	return lane;
}

void thread_give_back(struct lane *lane)
{
	cells_end_thread(lane);
	shm_release(&lane->slot->busy, 0);
	lane_free(lane);
}

/* The kernel forgets it with the thread, before the daemon could ask. */
static void read_schedstat(struct shm_thread *cell)
{
	char text[80];
	const char *p = text;
	uint64_t cpu, wait;

	if (sys_read_file(AT_FDCWD, "/proc/thread-self/schedstat", text, sizeof(text)) > 0 &&
	    sys_parse(&p, &cpu) && sys_parse(&p, &wait) && cpu) {
		cell->cpu_ns = cpu;
		cell->wait_ns = wait;
		shm_release(&cell->flags, cell->flags | SHM_THREAD_SCHEDSTAT);
	}
}

static void describe_last(const struct thread *self, struct lane *lane)
{
	read_name(lane->thread);
	if (self->uses_states)
		read_schedstat(lane->thread);
}

/* Returns when it ended. */
static uint64_t end_life(struct lane *lane)
{
	uint64_t now = state_close(lane);

	/* A thread with other lanes has cells in other banks. */
	if (this_thread.who.flags & SHM_THREAD_ELSEWHERE)
		lane->thread->flags |= SHM_THREAD_ELSEWHERE;
	shm_release(&lane->thread->end, now);
	cells_end_thread(lane);
	return now;
}

static bool has_written(const struct thread *self)
{
	return self->lanes && self->lanes->slot;
}

static void on_thread_exit(void *unused)
{
	struct thread *self = &this_thread;
	struct lane *lane, *next;

	(void)unused;
	if (!has_written(self))
		return;
	/* Other destructors may write too: let them have a round first. */
	if (self->exit_calls++ == 0 && pthread_setspecific(exit_key, self) == 0)
		return;
	/* No write of this thread can go on now, so each that it left is mended. */
	for (lane = self->lanes; lane && lane->slot; lane = lane->next) {
		if (shm_load(&lane->slot->busy)) {
			lane->epoch = 0;
			(void)hold(self, lane, THREAD_STACK());
			thread_end_write(lane);
		}
	}
	lane = thread_begin_write();
	self->ended = true;
	next = __atomic_exchange_n(&self->lanes, NULL, __ATOMIC_RELAXED);
	thread_forget_lanes();
	if (lane) {
		describe_last(self, lane);
		(void)end_life(lane);
		thread_end_write(lane);
	}
	while ((lane = next) && lane->slot) {
		next = lane->next;
		lane->ready = 0;
		lane_free(lane);
	}
}

void thread_hook_exit(void)
{
	shm_release(&has_exit_key, pthread_key_create(&exit_key, on_thread_exit) == 0);
}

/* If this copy of the library is being unloaded, its destructor must not be called later. */
void thread_unhook_exit(void)
{
	if (__atomic_exchange_n(&has_exit_key, false, __ATOMIC_ACQ_REL))
		(void)pthread_key_delete(exit_key);
}

void thread_note_exit(void)
{
	struct lane *lane = has_written(&this_thread) ? thread_begin_write() : NULL;

	if (lane) {
		describe_last(&this_thread, lane);
		thread_end_write(lane);
	}
}

static void describe(struct shm_thread *who, uint32_t type, int id, uint32_t group)
{
	who->type = type;
	who->id = id;
	who->group = group;
	read_name(who);
}

void statd_thread_set(const char *type, int id, const char *group)
{
	uint32_t type_tag = series_tag(type), group_tag = series_tag(group);
	struct thread *self = &this_thread;
	struct lane *lane;

	if (settings_disabled())
		return;
	lane = process_get() ? thread_begin_write() : NULL;
	/* A thread with no type yet is renamed in place, unless the daemon may have seen it. */
	if (lane && !lane->borrowed &&
	    (self->who.type || self->who.group || self->who.flags & SHM_THREAD_ELSEWHERE) &&
	    (self->who.type != type_tag || self->who.group != group_tag)) {
		/* What it has written stays with the type and group that it had. */
		begin_life(self, self->who.serial, end_life(lane));
		for (struct lane *own = self->lanes; own && own->slot; own = own->next)
			own->ready = 0;
		describe(&self->who, type_tag, id, group_tag);
		thread_end_write(lane);
		lane = thread_begin_write();
	}
	describe(&self->who, type_tag, id, group_tag);
	self->uses_states = true;
	if (lane) {
		describe(lane->thread, type_tag, id, group_tag);
		thread_end_write(lane);
	}
}
