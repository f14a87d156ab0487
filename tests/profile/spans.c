/* Tests of ctl/profile: what the kernel saw during a span, of made-up records and of a real
 * process. */
#include "base/units.h"
#include "ctl/cli/interrupt.h"
#include "ctl/profile/perf.h"
#include "ctl/profile/span.h"
#include "runtimes/target.h"
#include "tests/unit.h"

#include <config.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define TICKS 300
#if HAVE_DW
#define SAMPLED "slow_function"
#else
#define SAMPLED "lib"
#endif

static json_t *profile_of(struct timeline *timeline, struct stacks *stacks, pid_t pid, int64_t from,
			  int64_t to)
{
	json_t *row = json_pack("{sisisIsIs[]}", "pid", pid, "tid", pid, "end_ns", (json_int_t)to,
				"value", (json_int_t)(to - from), "parts");
	json_t *profile = span_profile(NULL, timeline, stacks, row);

	json_decref(row);
	return profile;
}

static int64_t time_in(const json_t *profile, const char *kind)
{
	const json_t *part;
	int64_t ns = 0;
	size_t i;

	json_array_foreach(json_object_get(profile, "parts"), i, part)
		if (strcmp(json_string_value(json_object_get(part, "kind")), kind) == 0)
			ns += json_integer_value(json_object_get(part, "ns"));
	return ns;
}

/* Adds a record wherever the state changes, as two CPUs would deliver them. */
static void add_states(struct timeline *timeline, const enum moment_kind *states, int from, int to)
{
	for (int cpu = 0; cpu < 2; cpu++)
		for (int t = from; t < to; t++)
			if (t / 7 % 2 == cpu && states[t] != (t ? states[t - 1] : MOMENT_RUNS))
				timeline_add(timeline, 1, (struct moment){ t, states[t], NULL });
}

START_TEST(waits_are_those_of_a_count_by_ticks)
{
	struct stacks *stacks = stacks_new();
	enum moment_kind states[TICKS] = { MOMENT_RUNS };
	uint64_t seed = (uint64_t)_i;
	struct timeline timeline;

	for (int t = 1; t < TICKS; t++) {
		states[t] = states[t - 1];
		if (unit_random_below(&seed, 5) == 0)
			states[t] = states[t] ? MOMENT_RUNS
					      : (enum moment_kind)(1 + unit_random_below(&seed, 2));
	}
	timeline_init(&timeline, 0);
	for (int known = 50; known <= TICKS; known += 50) {
		int to = (int)unit_random_below(&seed, (uint64_t)known),
		    from = (int)unit_random_below(&seed, (uint64_t)to + 1);
		int64_t counted[MOMENT_SAMPLE] = { 0 };
		json_t *profile;

		add_states(&timeline, states, known - 50, known);
		profile = profile_of(&timeline, stacks, 1, from, to);
		for (int t = from; t < to; t++)
			counted[states[t]]++;
		ck_assert_int_eq(time_in(profile, "preempted"), counted[MOMENT_PREEMPTED]);
		ck_assert_int_eq(time_in(profile, "blocked"), counted[MOMENT_BLOCKED]);
		json_decref(profile);
	}
	timeline_done(&timeline);
	stacks_free(stacks);
}
END_TEST

START_TEST(a_span_that_reaches_a_loss_or_the_forgotten_is_not_whole)
{
	const int64_t hour = 3600 * NS_PER_SECOND;
	struct timeline timeline;

	timeline_init(&timeline, 0);
	timeline_add(&timeline, 1, (struct moment){ 5, MOMENT_RUNS, NULL });
	timeline_lose(&timeline, 10, 20);
	ck_assert(timeline_is_whole(&timeline, 0, 9) && !timeline_is_whole(&timeline, 0, 10));
	timeline_trim(&timeline, hour);
	ck_assert(!timeline_is_whole(&timeline, 30, hour));
	ck_assert(timeline_is_whole(&timeline, hour - 30 * NS_PER_SECOND, hour));
	ck_assert_uint_eq(timeline.size, 0);
	timeline_done(&timeline);
}
END_TEST

/* Most of its own time in user mode is inside libc, which has no frame pointers. */
static __attribute__((noinline)) void slow_function(void)
{
	char text[32];

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < 60 * NS_PER_MS)
		for (int i = 0; i < 1000; i++)
			(void)snprintf(text, sizeof(text), "%f", i * 1.5);
}

static json_int_t samples_in(const json_t *profile, const char *function)
{
	const json_t *stack, *frame;
	json_int_t samples = 0;
	size_t i, j;

	json_array_foreach(json_object_get(profile, "stacks"), i, stack)
		json_array_foreach(json_object_get(stack, "frames"), j, frame)
			if (strncmp(json_string_value(frame), function, strlen(function)) == 0)
				samples += json_integer_value(json_object_get(stack, "samples"));
	return samples;
}

START_TEST(a_real_process_sleeps_and_computes)
{
	struct stacks *stacks = stacks_new();
	struct timeline timeline;
	struct perf *perf;
	int64_t start;
	json_t *profile;
	pid_t child = fork();
	char *why;

	if (child == 0) {
		(void)raise(SIGSTOP);
		(void)usleep(20000);
		slow_function();
		_exit(0);
	}
	ck_assert_int_eq(waitpid(child, NULL, WUNTRACED), child);
	ck_assert_msg(perf_open(child, &perf, &why) == 0, "%s", why);
	timeline_init(&timeline, start = monotonic_ns());
	stacks_read_maps(stacks, child);
	ck_assert_int_eq(kill(child, SIGCONT), 0);
	ck_assert_int_eq(waitpid(child, NULL, 0), child);
	perf_read(perf, &timeline, stacks);
	profile = profile_of(&timeline, stacks, child, start, monotonic_ns());
	ck_assert(json_is_true(json_object_get(profile, "complete")));
	ck_assert_int_ge(time_in(profile, "blocked"), 19 * NS_PER_MS);
	ck_assert_int_gt(samples_in(profile, SAMPLED), 5);
	json_decref(profile);
	perf_close(perf);
	timeline_done(&timeline);
	stacks_free(stacks);
}
END_TEST

static bool may_profile(void)
{
	struct perf_event_attr attributes = { .size = sizeof(attributes),
					      .type = PERF_TYPE_SOFTWARE,
					      .exclude_kernel = 1 };
	int fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);

	return fd >= 0 && close(fd) == 0;
}

void unit_add(TCase *tests)
{
	tcase_add_loop_test(tests, waits_are_those_of_a_count_by_ticks, 0, 20);
	tcase_add_test(tests, a_span_that_reaches_a_loss_or_the_forgotten_is_not_whole);
	if (may_profile())
		tcase_add_test(tests, a_real_process_sleeps_and_computes);
	else
		unit_skip("a_real_process_sleeps_and_computes", "needs perf_event_open");
}
