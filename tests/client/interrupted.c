/*
 * Interrupts each kind of write at every one of its instructions, by the CPU's single-step trap,
 * and there does what a daemon, a signal handler or a kill would.
 */
#include "shm/layout.h"
#include "tests/client/observer.h"
#include "tests/unit.h"

#include <setjmp.h>
#include <signal.h>
#include <statclient.h>
#include <stdio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __x86_64__

#define TRAP_FLAG 0x100
#define VALUE UINT64_C(777)
#define HUGE_VALUE (UINT64_C(3) << 61)
#define FILLERS 240	     /* More than the first buffer and the first records hold. */
#define EVERY_STEP_UP_TO 100 /* Longer paths are then sampled, ever more thinly. */
#ifdef __SANITIZE_ADDRESS__
#define THINNING 3 /* Its checks make every path several times as long. */
#else
#define THINNING 16
#endif

enum write {
	ADD,
	SAMPLE,
	HUGE_ADD,
	HUGE_SAMPLE,
	PAUSE,
	TIMED,
	WRITES
};
enum act {
	HARVEST,
	NESTED_WRITE,
	HARVEST_AND_NESTED_WRITE,
	JUMP,
	HARVEST_AND_JUMP,
	KILL,
	MOVE, /* A handler writes so many series that the cells move to a larger buffer. */
};

static struct observer *observer;
static statd_counter counter;
static statd_sampler sampler;
static statd_phase phase;
static statd_gauge fillers[FILLERS];
static enum write kind;
static enum act act;
static sigjmp_buf escape;
static volatile long steps_left;
static _Atomic uint64_t finished; /* Writes that have returned. */

static __attribute__((noinline)) void write_once(void)
{
	if (kind == ADD || kind == HUGE_ADD)
		statd_add(counter, kind == ADD ? VALUE : HUGE_VALUE);
	else if (kind == PAUSE)
		statd_phase_record(phase, 1000, 1000 + VALUE);
	else if (kind == TIMED)
		statd_end(statd_begin(phase));
	else
		statd_sample(sampler, kind == SAMPLE ? VALUE : HUGE_VALUE);
}

/* How many writes were seen. None may be seen in part. */
static uint64_t writes_seen(const struct observer *by)
{
	bool adds = kind == ADD || kind == HUGE_ADD;
	const struct seen *seen = observer_find(by, adds	    ? "counter"
						    : kind >= PAUSE ? "phase"
								    : "sampler");
	unsigned __int128 sum = (unsigned __int128)seen->sum.hi << 64 | seen->sum.lo;
	uint64_t value = kind == HUGE_ADD || kind == HUGE_SAMPLE ? HUGE_VALUE : VALUE;

	if (kind == TIMED)
		return seen->count;
	ck_assert(sum % value == 0 && (adds || sum / value == seen->count));
	return (uint64_t)(sum / value);
}

static void look_as_if_dead(void)
{
	struct observer *coroner = observer_open(SHM_INSPECT);

	observer_harvest(coroner, SHM_DRAIN_DEAD);
	ck_assert_uint_le(writes_seen(coroner) + writes_seen(observer) - finished, 1);
	observer_close(coroner);
}

static void on_trap(int number, siginfo_t *info, void *context)
{
	(void)number;
	(void)info;
	if (--steps_left > 0)
		return;
	((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
	if (act == KILL)
		look_as_if_dead();
	for (int i = 0; act == MOVE && i < FILLERS; i++)
		statd_set_int(fillers[i], i);
	/* Twice, so that the writer is left two epochs behind. */
	for (int i = 0; i < 2 && (act == HARVEST || act == HARVEST_AND_NESTED_WRITE ||
				  act == HARVEST_AND_JUMP);
	     i++) {
		observer_harvest(observer, SHM_DRAIN_OVERDUE);
		ck_assert_uint_le(writes_seen(observer) - finished, 1);
	}
	if (act == NESTED_WRITE || act == HARVEST_AND_NESTED_WRITE) {
		write_once();
		finished++;
	}
	if (act == JUMP || act == HARVEST_AND_JUMP)
		siglongjmp(escape, 1);
}

/* Returns false if the write ended before that step. */
static bool interrupt_at(long step)
{
	steps_left = step;
	if (sigsetjmp(escape, 1) == 0) {
		__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
		write_once();
		__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() &
					       ~(uint64_t)TRAP_FLAG);
		finished++;
		return steps_left <= 0;
	}
	/* The write that was left counts or does not; every other does. */
	if (step % 2) {
		write_once();
		finished++;
	}
	observer_harvest(observer, SHM_DRAIN_OVERDUE);
	ck_assert_uint_le(writes_seen(observer) - finished, 1);
	finished = writes_seen(observer);
	return true;
}

/* Returns false if the write ended before that step. */
static bool check_step(long step, uint32_t writes_before)
{
	bool reached;

	for (uint32_t i = 0; i < writes_before; i++, finished++)
		write_once();
	reached = interrupt_at(step);
	write_once();
	finished++;
	observer_harvest(observer, SHM_DRAIN_OVERDUE);
	observer_harvest(observer, SHM_DRAIN_OVERDUE);
	ck_assert_uint_eq(writes_seen(observer), finished);
	return reached;
}

/* How many writes came before it in its epoch decides a write's path: it opens a bank; it is inline
 * or joins a sampler's list; it begins a run of buckets; it joins that run. */
static void interrupt_everywhere(void)
{
	static const uint32_t writes_before[] = { 0, 1, SHM_VALUES, 10 * SHM_VALUES };

	for (size_t i = 0; i < (kind == ADD || kind == HUGE_ADD ? 2 : 4); i++)
		for (long step = 1; check_step(step, writes_before[i]);)
			step += step < EVERY_STEP_UP_TO ? 1 : step / THINNING;
}

static void start(void)
{
	struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO };

	observer_make_dir();
	counter = statd_counter_new("counter", NULL, NULL, NULL);
	sampler = statd_sampler_new("sampler", NULL, NULL, NULL);
	phase = statd_phase_new("phase", STATD_PAUSE, NULL, NULL);
	for (int i = 0; act == MOVE && i < FILLERS; i++) {
		char name[24];

		(void)snprintf(name, sizeof(name), "filler%d", i);
		fillers[i] = statd_gauge_new(name, NULL, NULL, NULL);
	}
	observer = observer_open(SHM_HARVEST);
	observer->no_barrier = true; /* There is one thread. */
	write_once();
	finished = 1;
	observer_harvest(observer, SHM_DRAIN_LIVE);
	ck_assert_int_eq(sigaction(SIGTRAP, &action, NULL), 0);
}

static void finish(void)
{
	for (size_t i = 0; i < SHM_DROPS; i++)
		ck_assert_uint_eq(shm_reader_identity(observer->reader)->drops[i], 0);
	observer_close(observer);
	observer_remove_dir();
}

START_TEST(no_write_is_lost_or_torn_wherever_it_is_interrupted)
{
	kind = (enum write)(_i % WRITES);
	act = (enum act)(_i / WRITES);
	start();
	interrupt_everywhere();
	finish();
}
END_TEST

/* Cells move only while a thread is young, so each step needs a process of its own. */
START_TEST(an_inline_write_follows_cells_that_a_handler_has_moved)
{
	kind = _i ? SAMPLE : ADD;
	act = MOVE;
	for (long step = 1; step < 80; step++) {
		int status;

		if (fork() == 0) {
			start();
			(void)check_step(step, 2 * SHM_VALUES);
			finish();
			_exit(0);
		}
		ck_assert(wait(&status) > 0 && status == 0);
	}
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_loop_test(tests, no_write_is_lost_or_torn_wherever_it_is_interrupted, 0,
			    WRITES * MOVE);
	tcase_add_loop_test(tests, an_inline_write_follows_cells_that_a_handler_has_moved, 0, 2);
}

#else

void unit_add(TCase *tests)
{
	(void)tests; /* Other CPUs have no trap flag that a program can set. */
}

#endif
