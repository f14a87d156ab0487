/* stats/mmu*.c against the oracle, on a clock so coarse that every window can be tried. */
#include "proto/mmu_curve.h"
#include "stats/mmu.h"
#include "stats/mmu_phases.h"
#include "tests/mmu/oracle.h"
#include "tests/unit.h"

#include <stdio.h>

#define PHASES 20 /* More than the search has room for on its stack. */

struct pause_case {
	uint64_t random;
	int64_t length;
	struct mmu_log pauses, stalls;
	struct oracle process, thread;
};

static int64_t below(struct pause_case *world, int64_t bound)
{
	return (int64_t)unit_random_below(&world->random, (uint64_t)bound);
}

/* Often next to or inside the one before, sometimes empty, now and then very long. */
static struct mmu_pause random_pause(struct pause_case *world, struct mmu_pause before,
				     uint32_t phases)
{
	int64_t start = below(world, 5) == 0   ? before.end
			: below(world, 5) == 0 ? before.start + below(world, 3)
					       : below(world, world->length) - 50;
	int64_t length = below(world, 60) == 0 ? below(world, world->length / 8) : below(world, 5);

	return (struct mmu_pause){ start, start + length, (uint32_t)below(world, phases) };
}

static void fill(struct pause_case *world, struct mmu_log *log, int64_t n, uint32_t first_phase)
{
	uint32_t phases = below(world, 2) ? 3 : PHASES;
	struct mmu_pause pause = { 0 };

	while (n--) {
		pause = random_pause(world, pause, phases);
		pause.phase += first_phase;
		ck_assert_int_eq(mmu_log_add(log, pause), 0);
		if (below(world, 10) == 0)
			mmu_log_settle(log);
		if (below(world, 10) == 0) {
			mmu_log_remove(log, pause);
			continue;
		}
		oracle_add(&world->thread, pause.start, pause.end, pause.phase);
		if (log == &world->pauses)
			oracle_add(&world->process, pause.start, pause.end, pause.phase);
	}
	mmu_log_settle(log);
}

static void make_world(struct pause_case *world, int seed)
{
	*world = (struct pause_case){ .random = (uint64_t)seed };
	world->length = seed % 8 ? 300 : 2500;
	fill(world, &world->pauses, below(world, world->length / 8), 0);
	fill(world, &world->stalls, below(world, 12), PHASES);
}

static void check_search(struct pause_case *world, const struct mmu_index *index, bool with_stalls,
			 int64_t from, int64_t to)
{
	const struct oracle *oracle = with_stalls ? &world->thread : &world->process;
	struct mmu_timeline timeline = { &world->pauses, with_stalls ? &world->stalls : NULL };
	int64_t most = oracle_most_by_steps(oracle, index->window, from, to), start;
	struct mmu_worst worst = { 0 };

	ck_assert_int_eq(oracle_most(oracle, index->window, from, to), most);
	ck_assert_int_eq(mmu_search(timeline, index, from, to, &worst), most > 0);
	ck_assert_int_eq(worst.paused, most);
	if (!most)
		return;
	start = worst.end - index->window;
	worst.phase = mmu_main_phase(timeline, start, worst.end);
	ck_assert(worst.end >= from && worst.end <= to);
	ck_assert_int_eq(oracle_paused(oracle, start, worst.end, ORACLE_ANY_PHASE), most);
	for (uint32_t phase = 0; phase < 2 * PHASES; phase++)
		ck_assert_int_le(oracle_paused(oracle, start, worst.end, phase),
				 oracle_paused(oracle, start, worst.end, worst.phase));
}

START_TEST(worst_window_is_the_oracles)
{
	static struct pause_case world;
	struct mmu_index index = { 0 };

	for (int seed = 0; seed < 400; seed++) {
		make_world(&world, seed);
		for (int i = 0; i < 4; i++) {
			int64_t window = 1 + below(&world, i < 2 ? 20 : 2 * world.length / (4 - i));
			int64_t from = below(&world, world.length) - 100;
			int64_t to = from + below(&world, world.length);

			ck_assert_int_eq(mmu_index_build(&index, &world.pauses, window, from, to),
					 0);
			check_search(&world, &index, false, from, to);
			check_search(&world, &index, true, from, to);
			from += below(&world, to - from + 1);
			check_search(&world, &index, true, from,
				     from + below(&world, to - from + 1));
		}
		mmu_log_done(&world.pauses);
		mmu_log_done(&world.stalls);
	}
	mmu_index_done(&index);
}
END_TEST

START_TEST(sums_are_the_oracles_also_after_a_trim)
{
	static struct pause_case world;

	for (int seed = 0; seed < 400; seed++) {
		int64_t cut = -100;

		make_world(&world, seed);
		if (seed % 2)
			cut = mmu_max(cut,
				      mmu_log_trim(&world.pauses, below(&world, world.length)));
		for (int i = 0; i < 10; i++) {
			struct mmu_timeline timeline = { &world.pauses, &world.stalls };
			int64_t from = cut + below(&world, 100),
				to = from + below(&world, world.length);
			int64_t paused = oracle_paused(&world.process, from, to, ORACLE_ANY_PHASE);

			ck_assert_int_eq(mmu_log_paused(&world.pauses, from, to), paused);
			ck_assert_int_eq(paused + mmu_stalled(timeline, from, to),
					 oracle_paused(&world.thread, from, to, ORACLE_ANY_PHASE));
			ck_assert_uint_eq(mmu_log_count(&world.pauses, from, to, true),
					  oracle_count(&world.process, from, to));
			ck_assert_uint_eq(mmu_log_count(&world.pauses, from, to, false),
					  oracle_count(&world.process, from, to) -
						  oracle_count(&world.process, to, to));
		}
		mmu_log_done(&world.pauses);
		mmu_log_done(&world.stalls);
	}
}
END_TEST

START_TEST(of_nested_phases_that_fill_a_window_the_outer_is_named)
{
	struct mmu_index index = { 0 };
	struct mmu_worst worst = { 0 };
	struct mmu_log log = { 0 };

	ck_assert_int_eq(mmu_log_add(&log, (struct mmu_pause){ 110, 200, 1 }), 0);
	ck_assert_int_eq(mmu_log_add(&log, (struct mmu_pause){ 100, 200, 2 }), 0);
	mmu_log_settle(&log);
	ck_assert_int_eq(mmu_index_build(&index, &log, 10, 0, 300), 0);
	ck_assert_int_eq(mmu_search((struct mmu_timeline){ &log, NULL }, &index, 0, 300, &worst),
			 1);
	ck_assert_int_eq(worst.end, 200);
	ck_assert_uint_eq(mmu_main_phase((struct mmu_timeline){ &log, NULL }, 190, 200), 2);
	mmu_index_done(&index);
	mmu_log_done(&log);
}
END_TEST

START_TEST(bmu_is_the_least_mmu_from_each_window_on)
{
	const double values[] = { 0, 0.5, 0.25, 0.75, 0.6, 0.9 };
	const double expected[] = { 0, 0.25, 0.25, 0.6, 0.6, 0.9 };
	double bounded[6];

	mmu_envelope(values, 6, bounded);
	for (size_t i = 0; i < 6; i++)
		ck_assert_double_eq(bounded[i], expected[i]);
}
END_TEST

START_TEST(a_curve_holds_the_usual_windows_and_always_fits)
{
	uint64_t windows[MMU_WINDOWS_MAX];
	size_t n = mmu_curve_windows(1, UINT64_MAX, windows);

	ck_assert_uint_le(n + MMU_USUAL_WINDOWS, MMU_WINDOWS_MAX);
	for (size_t i = 0; i < MMU_USUAL_WINDOWS; i++)
		windows[n + i] = mmu_usual_windows[i];
	ck_assert_uint_eq(mmu_windows_sort(windows, n + MMU_USUAL_WINDOWS), n);
}
END_TEST

START_TEST(phases_past_the_limit_have_no_name)
{
	struct mmu_phases phases;
	char name[16];

	mmu_phases_init(&phases);
	for (uint32_t i = 1; i <= MMU_PHASES_MAX + 1; i++) {
		(void)snprintf(name, sizeof(name), "p%u", i);
		ck_assert_uint_eq(mmu_phases_number(&phases, name), i <= MMU_PHASES_MAX ? i : 0);
	}
	ck_assert_uint_eq(mmu_phases_number(&phases, "p7"), 7);
	ck_assert_str_eq(mmu_phases_name(&phases, 7), "p7");
	ck_assert_ptr_null(mmu_phases_name(&phases, 0));
	mmu_phases_done(&phases);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, worst_window_is_the_oracles);
	tcase_add_test(tests, sums_are_the_oracles_also_after_a_trim);
	tcase_add_test(tests, of_nested_phases_that_fill_a_window_the_outer_is_named);
	tcase_add_test(tests, bmu_is_the_least_mmu_from_each_window_on);
	tcase_add_test(tests, a_curve_holds_the_usual_windows_and_always_fits);
	tcase_add_test(tests, phases_past_the_limit_have_no_name);
}
