/*
 * Random lives of processes and threads, over more than ten hours. The test keeps every pause for
 * ever, and each figure that the model calls exact must be the oracle's.
 */
#include "daemon/model/app.h"
#include "tests/mmu/oracle.h"
#include "tests/mmu/rig.h"
#include "tests/unit.h"

#define SEEDS 24
#define STEPS 700
#define PROCESSES 3 /* Alive at once; so too for the threads of each. */
#define THREADS 3
#define FIRST_TYPE 2
#define TYPES 2
#define EVER_MAX 512

struct true_pause {
	uint64_t process, thread;
	const char *phase;
	int64_t start;
	int64_t end; /* 0 while it is open. */
	int64_t cut; /* When its thread or process ended, if it was open then. */
	bool is_cancelled;
	bool owes_open; /* Its second step has overtaken its first. */
};

struct true_thread {
	uint64_t process, type;
};

struct mmu_world {
	struct mmu_rig rig;
	uint64_t random;
	bool is_tight; /* Few pauses are kept, so figures may be inexact. */
	bool has_little_room;
	struct true_pause pauses[STEPS * 2];
	size_t n_pauses;
	struct true_thread threads[EVER_MAX]; /* By number; as are processes, which share them. */
	bool is_process[EVER_MAX];
	uint64_t n_numbers;
	uint64_t process[PROCESSES], thread[PROCESSES][THREADS];
	int64_t reset;
	struct mmu_interval interval;
	bool has_interval;
	unsigned n_exact, n_asked;
};

static int64_t below(struct mmu_world *world, int64_t bound)
{
	return (int64_t)unit_random_below(&world->random, (uint64_t)bound);
}

static void begin_thread(struct mmu_world *world, size_t p, size_t t)
{
	uint64_t id = world->thread[p][t] = world->n_numbers++;

	ck_assert_uint_lt(id, EVER_MAX);
	world->threads[id] = (struct true_thread){ world->process[p],
						   FIRST_TYPE + (uint64_t)below(world, TYPES) };
	rig_thread(&world->rig, world->process[p], id, (uint32_t)world->threads[id].type, 0);
}

static void begin_process(struct mmu_world *world, size_t p)
{
	world->process[p] = world->n_numbers++;
	world->is_process[world->process[p]] = true;
	rig_process(&world->rig, world->process[p]);
	for (size_t t = 0; t < THREADS; t++)
		begin_thread(world, p, t);
}

static bool is_stall(const struct true_pause *pause)
{
	return *pause->phase == 's';
}

static bool is_open(const struct true_pause *pause)
{
	return !pause->end && !pause->is_cancelled;
}

static void send(struct mmu_world *world, const struct true_pause *pause,
		 enum batch_pause_step step)
{
	int r = rig_step(&world->rig, pause->process, pause->thread, pause->phase, step,
			 pause->start, pause->end);

	ck_assert(r == 0 || world->is_tight);
}

/* Mostly in a cluster just before now, so that they overlap; some late, and some very long. */
static void add_pause(struct mmu_world *world, size_t p, size_t t)
{
	static const char *const phases[] = { "pause.a", "pause.b", "stall.a", "stall.b" };
	static const int64_t lengths[] = { 1, MS, MS, 4 * MS, 4 * MS, 4 * MS, 30 * MS };
	struct true_pause *pause = &world->pauses[world->n_pauses++];
	int64_t late = below(world, below(world, 4) ? 30 * MS : 10 * SECOND);
	int64_t length = below(world, below(world, 150) ? lengths[below(world, 7)] : 40 * SECOND);
	int64_t kind = below(world, 40);

	*pause = (struct true_pause){ world->process[p],
				      world->thread[p][t],
				      phases[below(world, 4)],
				      world->rig.now - late - length,
				      world->rig.now - late,
				      0,
				      false,
				      false };
	if (kind == 0) {
		pause->start = world->rig.now - below(world, MS);
		pause->end = 0;
		send(world, pause, BATCH_PAUSE_OPEN);
	} else if (kind <= 3) {
		pause->owes_open = true;
		pause->is_cancelled = kind == 1;
		send(world, pause, kind == 1 ? BATCH_PAUSE_CANCEL : BATCH_PAUSE_CLOSE);
	} else {
		send(world, pause, BATCH_PAUSE_WHOLE);
	}
}

static bool is_alive(const struct mmu_world *world, uint64_t process)
{
	for (size_t p = 0; p < PROCESSES; p++)
		if (world->process[p] == process)
			return true;
	return false;
}

static void send_second_steps(struct mmu_world *world)
{
	for (size_t i = 0; i < world->n_pauses; i++) {
		struct true_pause *pause = &world->pauses[i];

		if (pause->owes_open)
			send(world, pause, BATCH_PAUSE_OPEN);
		pause->owes_open = false;
		if (!is_open(pause) || pause->cut || !is_alive(world, pause->process) ||
		    below(world, 3))
			continue;
		pause->is_cancelled = below(world, 4);
		pause->end = world->rig.now;
		send(world, pause, pause->is_cancelled ? BATCH_PAUSE_CANCEL : BATCH_PAUSE_CLOSE);
	}
}

/* Of the thread's stalls, or with `thread` 0 of all. */
static void cut_open_pauses(struct mmu_world *world, uint64_t process, uint64_t thread)
{
	for (size_t i = 0; i < world->n_pauses; i++) {
		struct true_pause *pause = &world->pauses[i];

		if (is_open(pause) && !pause->cut && pause->process == process &&
		    (!thread || (is_stall(pause) && pause->thread == thread)))
			pause->cut = world->rig.now;
	}
}

static void replace_thread(struct mmu_world *world, size_t p, size_t t)
{
	cut_open_pauses(world, world->process[p], world->thread[p][t]);
	rig_expire_thread(&world->rig, world->process[p], world->thread[p][t]);
	begin_thread(world, p, t);
}

static void replace_process(struct mmu_world *world, size_t p)
{
	cut_open_pauses(world, world->process[p], 0);
	rig_expire_process(&world->rig, world->process[p]);
	begin_process(world, p);
}

/* The pauses of a process, with the stalls of `thread` unless that is 0. */
static void fill_oracle(const struct mmu_world *world, uint64_t process, uint64_t thread,
			struct oracle *oracle)
{
	oracle->n = 0;
	for (size_t i = 0; i < world->n_pauses; i++) {
		const struct true_pause *pause = &world->pauses[i];
		int64_t end = pause->end   ? pause->end
			      : pause->cut ? pause->cut
					   : world->rig.now + 1;

		if (pause->process == process && !pause->is_cancelled && end >= world->reset &&
		    (!is_stall(pause) || pause->thread == thread))
			oracle_add(oracle, mmu_max(pause->start, world->reset), end, 0);
	}
}

static struct mmu_answer expect_of(const struct mmu_world *world, uint64_t process, uint64_t thread,
				   struct mmu_range range, int64_t window)
{
	static struct oracle oracle;

	fill_oracle(world, process, thread, &oracle);
	return (struct mmu_answer){
		.pauses = oracle_count(&oracle, range.from, range.to),
		.paused = oracle_paused(&oracle, range.from, range.to, ORACLE_ANY_PHASE),
		.worst.paused = oracle_most(&oracle, window, range.from, range.to),
	};
}

static void add_answer(struct mmu_answer *sum, struct mmu_answer part, struct mmu_answer less)
{
	sum->pauses += part.pauses - less.pauses;
	sum->paused += part.paused - less.paused;
	sum->worst.paused = mmu_max(sum->worst.paused, part.worst.paused);
}

static struct mmu_answer expect(const struct mmu_world *world, struct mmu_subject subject,
				struct mmu_range range, int64_t window)
{
	struct mmu_answer sum = { 0 };

	for (uint64_t process = 0; process < world->n_numbers; process++) {
		bool is_in = subject.tier == TIER_APP || subject.tier == TIER_PROCESS;
		struct mmu_answer own;

		if (!world->is_process[process] || (subject.process && subject.process != process))
			continue;
		own = expect_of(world, process, 0, range, window);
		for (uint64_t id = 0; id < world->n_numbers; id++) {
			const struct true_thread *thread = &world->threads[id];

			if (thread->process != process ||
			    (id != subject.id && thread->type != subject.id))
				continue;
			add_answer(&sum, expect_of(world, process, id, range, window), own);
			is_in = true;
		}
		if (is_in)
			add_answer(&sum, own, (struct mmu_answer){ 0 });
	}
	return sum;
}

static int64_t expect_any_thread(const struct mmu_world *world, struct mmu_subject subject,
				 struct mmu_range range, int64_t window)
{
	int64_t most = 0;

	for (uint64_t id = 0; id < world->n_numbers; id++) {
		uint64_t process = world->threads[id].process;

		if (process && (!subject.process || subject.process == process))
			most = mmu_max(most,
				       expect_of(world, process, id, range, window).worst.paused);
	}
	return most;
}

static struct mmu_subject random_subject(struct mmu_world *world)
{
	size_t p = (size_t)below(world, PROCESSES);
	uint64_t process = world->process[p], thread = world->thread[p][below(world, THREADS)];
	const struct mmu_subject subjects[] = {
		{ TIER_APP, RIG_APP, 0 },
		{ TIER_PROCESS, process, process },
		{ TIER_THREAD, thread, process },
		{ TIER_TYPE, world->threads[thread].type, 0 },
		{ TIER_TYPE, world->threads[thread].type, process },
	};

	return subjects[below(world, 5)];
}

static void check_range(struct mmu_world *world, struct mmu_subject subject, struct mmu_range range)
{
	static const int64_t windows[] = { 2 * MS,     10 * MS, 50 * MS,    SECOND,
					   3 * SECOND, 7 * MS,	90 * SECOND };
	int64_t window = windows[below(world, 7)];
	struct mmu_answer got = range.horizon == MMU_INTERVAL || below(world, 2)
					? rig_ask_range(&world->rig, subject, range, window)
					: rig_ask(&world->rig, subject, range.horizon, window);
	struct mmu_answer expected = expect(world, subject, range, window);

	ck_assert(got.has_row);
	world->n_asked++;
	world->n_exact += got.exact;
	if (subject.tier >= TIER_PROCESS && got.any_thread.exact)
		ck_assert_int_eq(got.any_thread.worst.paused,
				 expect_any_thread(world, subject, range, window));
	else if (subject.tier >= TIER_PROCESS)
		ck_assert(world->is_tight || !got.exact);
	if (!got.exact) {
		ck_assert(world->is_tight ||
			  (range.horizon == MMU_INTERVAL && world->reset > range.from));
		return;
	}
	ck_assert_int_eq(got.worst.paused, expected.worst.paused);
	ck_assert_int_eq(got.paused, expected.paused);
	ck_assert_uint_eq(got.pauses, expected.pauses);
}

static void check_something(struct mmu_world *world)
{
	static const enum horizon below_app[] = { HORIZON_1S, HORIZON_10S, HORIZON_TOTAL };
	struct mmu_subject subject = random_subject(world);
	enum horizon horizon = subject.tier >= TIER_PROCESS ? (enum horizon)below(world, HORIZONS)
							    : below_app[below(world, 3)];
	struct mmu_range range = mmu_history_range(horizon, world->rig.now);

	if (horizon != HORIZON_TOTAL && range.from) {
		ck_assert_uint_ge((uint64_t)(range.to - range.from), horizon_ns(horizon));
		ck_assert_uint_le((uint64_t)(range.to - range.from), horizon_ns(horizon) / 10 * 11);
	}
	check_range(world, subject, range);
}

static void toggle_interval(struct mmu_world *world)
{
	world->has_interval = !world->has_interval;
	if (world->has_interval) {
		mmu_interval_open(&world->rig.model->mmu, &world->interval, world->rig.now);
		return;
	}
	mmu_interval_end(&world->rig.model->mmu, &world->interval);
	for (int i = 0; i < 4; i++)
		check_range(world, random_subject(world), world->interval.range);
	mmu_interval_close(&world->interval);
}

static void reset(struct mmu_world *world)
{
	world->reset = world->rig.now;
	mmu_reset(&world->rig.model->mmu, app_seek(world->rig.model, ""));
	for (size_t i = 0; i < world->n_pauses; i++)
		world->pauses[i].is_cancelled |= world->pauses[i].end || world->pauses[i].cut;
}

static void step(struct mmu_world *world)
{
	static const int64_t gaps[] = { 5 * MS, 5 * MS, 100 * MS, 100 * MS, SECOND, 5 * SECOND };
	size_t p = (size_t)below(world, PROCESSES), t = (size_t)below(world, THREADS);
	int64_t event = below(world, 200);

	/* Only for the tick, which then halves the pauses: processes and threads need their room.
	 */
	if (world->has_little_room)
		world->rig.config.limits.memory_per_user = 16000;
	rig_advance(&world->rig,
		    1 + below(world, below(world, 25) ? gaps[below(world, 6)] : 8000 * SECOND));
	world->rig.config.limits.memory_per_user = UINT32_MAX;
	for (int64_t n = below(world, 3); n; n--)
		add_pause(world, p, t);
	send_second_steps(world);
	if (event < 6)
		replace_thread(world, p, t);
	else if (event < 8)
		replace_process(world, p);
	else if (event < 16)
		toggle_interval(world);
	else if (event < 22 && !world->has_interval)
		rig_restart(&world->rig);
	else if (event == 22 && below(world, 4) == 0)
		reset(world);
	check_something(world);
}

static void live(struct mmu_world *world, int seed, bool is_tight)
{
	*world = (struct mmu_world){ .random = (uint64_t)seed,
				     .is_tight = is_tight,
				     .has_little_room = is_tight && seed % 2,
				     .n_numbers = FIRST_TYPE + TYPES };
	rig_init(&world->rig);
	rig_set(&world->rig, "mmu", "windows", "3s");
	if (is_tight)
		world->rig.config.mmu.pauses = world->rig.model->mmu.pauses_kept = 4;
	for (size_t p = 0; p < PROCESSES; p++)
		begin_process(world, p);
	for (int i = 0; i < STEPS; i++)
		step(world);
	if (world->has_interval)
		toggle_interval(world);
	ck_assert_int_gt(world->rig.now - RIG_START, 11 * 3600 * SECOND);
	rig_done(&world->rig);
}

START_TEST(every_figure_is_exact_and_the_oracles)
{
	static struct mmu_world world;

	live(&world, _i, false);
}
END_TEST

START_TEST(with_little_memory_what_is_called_exact_is_the_oracles)
{
	static struct mmu_world world;

	live(&world, _i, true);
	ck_assert_uint_gt(world.n_exact, world.n_asked / 3);
	ck_assert_uint_lt(world.n_exact, world.n_asked);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_loop_test(tests, every_figure_is_exact_and_the_oracles, 0, SEEDS);
	tcase_add_loop_test(tests, with_little_memory_what_is_called_exact_is_the_oracles, 0,
			    SEEDS);
}
