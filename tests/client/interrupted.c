/*
 * Interrupts each kind of write at each of its instructions, and there does what a daemon, a signal
 * handler or a kill would. The CPU's single-step trap finds the instructions, and a breakpoint on
 * each in turn stops there.
 */
#include "shm/layout.h"
#include "tests/client/observer.h"
#include "tests/unit.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <statclient.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __x86_64__

#define TRAP_FLAG 0x100
#define VALUE UINT64_C(777)
#define HUGE_VALUE (UINT64_C(3) << 61)
#define LOG_SAMPLES (64 * 511)
#define MINUTE_NS UINT64_C(60000000000)
#define BREAKPOINT 0xcc
#define PLACES_MOST 8192
/* Of the paths that call the library, one instruction in so many, unless $STATD_EVERY_STEP is set.
 */
#ifdef __SANITIZE_ADDRESS__
#define THINNING 61 /* Its checks make every path several times as long. */
#else
#define THINNING 13
#endif

enum write {
	ADD,
	HUGE_ADD,
	LEVEL,
	SAMPLE,
	BUCKET,	     /* A sample, with the log full. */
	HUGE_SAMPLE, /* Every fourth spills its bucket. */
	TAGGED,
	PAUSE,
	TIMED,
	CONCURRENT,
	ENTER,
	EVENT,
	WRITES
};
enum act {
	HARVEST,
	NESTED_WRITE,
	HARVEST_AND_NESTED_WRITE,
	KILL,
	JUMP,
	HARVEST_AND_JUMP,
	ACTS
};
enum path {
	ARMED,
	DISARMED,
	BLOCK_END, /* Its log has to move on to another block. */
	FIRST,	   /* A thread's first write. */
	PATHS
};

static const char *const names[WRITES] = { "counter", "counter", "level",   "sampler",
					   "sampler", "sampler", "sampler", "phase",
					   "phase",   "request", "state",   "event" };

static struct observer *observer;
static char *segment;
static statd_counter counter;
static statd_level level;
static statd_sampler sampler, filler;
static statd_phase phase, request;
static statd_state state;
static statd_event event;
static enum write kind;
static enum act act;
static sigjmp_buf escape;
extern unsigned char __executable_start, __etext; /* NOLINT: the linker's names. */
static unsigned char *volatile planted, original;
static struct places {
	unsigned char *at[PLACES_MOST];
	size_t count;
} places_of[PATHS], *places;
static _Atomic uint64_t finished; /* Writes that have returned. */
static uint64_t left;		  /* Writes that a jump has left. Each may count, or not. */

static __attribute__((noinline)) void write_once(void)
{
	if (kind == ADD || kind == HUGE_ADD)
		statd_add(counter, kind == ADD ? VALUE : HUGE_VALUE);
	else if (kind == LEVEL)
		statd_level_add(level, VALUE);
	else if (kind == PAUSE)
		statd_phase_record(phase, 1000, 1000 + VALUE);
	else if (kind == TIMED)
		statd_end(statd_begin(phase));
	else if (kind == CONCURRENT)
		statd_end_tagged(statd_begin(request), VALUE);
	else if (kind == TAGGED)
		statd_sample_tagged(sampler, VALUE, VALUE);
	else if (kind == ENTER)
		statd_enter(state);
	else if (kind == EVENT)
		STATD_EMIT(event, VALUE);
	else
		statd_sample(sampler, kind == HUGE_SAMPLE ? HUGE_VALUE : VALUE);
}

static void write_whole(void)
{
	write_once();
	finished++;
}

/* How many writes were seen. None may be seen in part. */
static uint64_t writes_seen(const struct observer *by)
{
	const struct seen *seen = observer_find(by, names[kind]);
	unsigned __int128 sum = (unsigned __int128)seen->sum.hi << 64 | seen->sum.lo;
	uint64_t value = kind == HUGE_ADD || kind == HUGE_SAMPLE ? HUGE_VALUE : VALUE;

	if (seen->worst && (kind == TAGGED || kind == CONCURRENT))
		ck_assert(seen->worst->tag == VALUE && seen->worst->value <= MINUTE_NS);
	if (kind >= TIMED)
		return kind == EVENT ? seen->traced : seen->count;
	ck_assert(sum % value == 0 && (kind < SAMPLE || sum / value == seen->count));
	ck_assert(kind < SAMPLE || !seen->count || (seen->min == value && seen->max == value));
	return (uint64_t)(sum / value);
}

static void look_as_if_dead(void)
{
	struct observer *coroner = observer_open(SHM_INSPECT);

	observer_harvest(coroner, SHM_DRAIN_DEAD);
	ck_assert_uint_le(writes_seen(coroner) + writes_seen(observer) - finished, 1);
	observer_close(coroner);
}

static void note_place(unsigned char *place)
{
	for (size_t i = 0; i < places->count; i++)
		if (places->at[i] == place)
			return;
	if (place >= &__executable_start && place < &__etext && places->count < PLACES_MOST)
		places->at[places->count++] = place;
}

static void unplant(void)
{
	if (planted)
		*planted = original;
	planted = NULL;
}

static void on_trap(int number, siginfo_t *info, void *context)
{
	greg_t *next = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

	(void)number;
	(void)info;
	if (!planted) {
		note_place((unsigned char *)*next);
		return;
	}
	--*next;
	unplant();
	if (act == KILL)
		look_as_if_dead();
	/* So long that the daemon disarms the cell, and then stops reading it. */
	if (act == HARVEST || act == HARVEST_AND_NESTED_WRITE || act == HARVEST_AND_JUMP) {
		observer_harvest(observer, SHM_DRAIN_LIVE);
		ck_assert_uint_le(writes_seen(observer) - finished, left + 1);
		observer_wait(observer, 3);
	}
	if (act == NESTED_WRITE || act == HARVEST_AND_NESTED_WRITE)
		write_whole();
	if (act == HARVEST_AND_NESTED_WRITE)
		observer_harvest(observer, SHM_DRAIN_LIVE);
	if (act == JUMP || act == HARVEST_AND_JUMP)
		siglongjmp(escape, 1);
}

static __attribute__((noinline)) void set_trap_flag(uint64_t flag)
{
	__builtin_ia32_writeeflags_u64((__builtin_ia32_readeflags_u64() & ~(uint64_t)TRAP_FLAG) |
				       flag);
}

/* With no place, it finds them. */
static void *interrupt(void *place)
{
	if (sigsetjmp(escape, 1) != 0) {
		left++;
	} else if (place) {
		original = *(unsigned char *)place;
		planted = place;
		*planted = BREAKPOINT;
		write_once();
		unplant();
		finished++;
	} else {
		set_trap_flag(TRAP_FLAG);
		write_once();
		set_trap_flag(0);
		finished++;
	}
	write_whole();
	return NULL;
}

/* Writes until one has opened a new block, and then as many more as leave that full. */
static void fill_block(void)
{
	static const struct {
		enum shm_log_kind log;
		uint32_t writes;
	} blocks[WRITES] = { [SAMPLE] = { SHM_LOG_SAMPLES, 511 },
			     [PAUSE] = { SHM_LOG_PAUSES, 112 },
			     [TIMED] = { SHM_LOG_PAUSES, 64 },
			     [EVENT] = { SHM_LOG_TRACES, 2730 } };
	const struct shm_slot *slot =
		(const void *)(segment + ((struct shm_header *)segment)->slots);
	uint64_t last;

	while (slot->thread.tid != getpid())
		slot = (const void *)(segment + slot->next);
	for (last = slot->logs[blocks[kind].log].last;
	     shm_load(&slot->logs[blocks[kind].log].last) == last;)
		write_whole();
	for (uint32_t i = 1; i < blocks[kind].writes; i++)
		write_whole();
}

static void check_at(unsigned char *place, enum path path)
{
	pthread_t thread;

	if (path == DISARMED)
		observer_wait(observer, 1);
	for (int i = 0; kind == BUCKET && i <= LOG_SAMPLES; i++)
		statd_sample(filler, 1);
	if (path == BLOCK_END)
		fill_block();
	for (int i = 0; path == ARMED && i < 2; i++)
		write_whole();
	if (path == FIRST)
		ck_assert(!pthread_create(&thread, NULL, interrupt, place) &&
			  !pthread_join(thread, NULL));
	else
		(void)interrupt(place);
	observer_harvest(observer, SHM_DRAIN_THOROUGH);
	ck_assert_msg(writes_seen(observer) - finished <= left, "path %d, at %#tx: %ju of %ju",
		      path, place - &__executable_start, (uintmax_t)writes_seen(observer),
		      (uintmax_t)finished);
	finished = writes_seen(observer);
	observer_forget_worst(observer);
	left = 0;
}

static bool has_path(enum path path)
{
	if (path == BLOCK_END)
		return kind == SAMPLE || kind == PAUSE || kind == TIMED || kind == EVENT;
	return path != FIRST || kind != BUCKET;
}

static void start(void)
{
	struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO };

	observer_make_dir();
	counter = statd_counter_new("counter", NULL, NULL, NULL);
	level = statd_level_new("level", NULL, NULL, NULL);
	sampler = statd_sampler_new("sampler", NULL, NULL, NULL);
	filler = statd_sampler_new("filler", NULL, NULL, NULL);
	phase = statd_phase_new("phase", STATD_PAUSE, NULL, NULL);
	request = statd_phase_new("request", STATD_CONCURRENT, NULL, NULL);
	state = statd_state_new("state");
	event = statd_event_new("event", "value:uint");
	observer = observer_open(SHM_HARVEST);
	segment = mmap(NULL, 1u << 30, PROT_READ, MAP_SHARED, observer->fd, 0);
	ck_assert(segment != MAP_FAILED);
	observer_harvest(observer, SHM_DRAIN_LIVE);
	shm_reader_switch(observer->reader, observer_find(observer, "event")->handle, true, true);
	write_whole();
	observer_harvest(observer, SHM_DRAIN_LIVE);
	ck_assert_int_eq(mprotect(&__executable_start, (size_t)(&__etext - &__executable_start),
				  PROT_READ | PROT_WRITE | PROT_EXEC),
			 0);
	ck_assert_int_eq(sigaction(SIGTRAP, &action, NULL), 0);
}

/* A jump may leave any of these half done. */
static void check_the_rest(void)
{
	const struct seen *seen = observer_find(observer, names[kind]);

	if (kind == PAUSE || kind == TIMED)
		ck_assert(seen->pauses == finished && !seen->open && !observer->pauses_lost);
	ck_assert(!seen->tracked && !seen->untracked);
	if (kind == LEVEL)
		ck_assert_int_eq(seen->level, (int64_t)(finished * VALUE));
}

/* The single steps are what takes the time, so each path is walked once for all acts. */
static void check_path(enum path path)
{
	bool is_quick = path == ARMED && kind != HUGE_ADD && kind != PAUSE && kind != HUGE_SAMPLE;
	size_t step = getenv("STATD_EVERY_STEP") || is_quick ? 1 : THINNING;

	places = &places_of[path];
	if (!places->count)
		check_at(NULL, path);
	ck_assert_uint_gt(places->count, 10);
	for (size_t i = (2 * (size_t)act + kind) % step; i < places->count; i += step)
		check_at(places->at[i], path);
}

START_TEST(no_write_is_lost_or_torn_wherever_it_is_interrupted)
{
	kind = (enum write)_i;
	start();
	for (act = 0; act < ACTS; act++) {
		for (enum path path = 0; path < PATHS; path++)
			if (has_path(path))
				check_path(path);
		if (act < JUMP)
			check_the_rest();
	}
	for (size_t i = 0; i < SHM_DROPS; i++)
		ck_assert_uint_eq(shm_reader_identity(observer->reader)->drops[i], 0);
	observer_close(observer);
	observer_remove_dir();
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_loop_test(tests, no_write_is_lost_or_torn_wherever_it_is_interrupted, 0, WRITES);
}

#else

void unit_add(TCase *tests)
{
	(void)tests; /* Other CPUs have no trap flag that a program can set. */
}

#endif
