/* tests/history/durability.c: the history through replays, damage, a full disk and a full budget.
 */
#include "daemon/core/drops.h"
#include "daemon/history/block.h"
#include "tests/history/rig.h"
#include "tests/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAGE 16384
#define EVER (RIG_START + 1000 * DAY)

static struct past *past;
static struct history_series counter;
static char path[PATH_MAX];

static void set_up(void)
{
	past = past_new();
	counter = past_series(1, "counter", STEP_COUNT);
	(void)past_path(past, HISTORY_FILE, path);
}

static void tear_down(void)
{
	past_free(past);
}

static void count_ones(int seconds)
{
	for (int i = 0; i < seconds; i++, past_pass(past, 1)) {
		past_add(past, &counter, (struct step){ .count.sum.lo = 1 });
		past_live(past, 1, 1);
	}
}

static off_t size_of(const char *name)
{
	struct stat status;

	ck_assert_int_eq(stat(name, &status), 0);
	return status.st_size;
}

/* The state is saved, the daemon goes on and is killed, and the next replays none, some or all. */
START_TEST(a_replay_counts_nothing_twice)
{
	const int replayed = _i * 100;
	struct buffer saved = { 0 };
	struct past then;

	count_ones(90);
	history_save(past->history, &saved);
	then = *past;
	count_ones(200);
	past_restart(past, &saved);
	past->now = then.now;
	past->clock_ms = then.clock_ms;
	count_ones(replayed);
	past_start(past);
	past_pass(past, 1000);
	count_ones(7);
	/* Without the whole journal, the last minute's 50 seconds are lost. */
	ck_assert_uint_eq(past_sum(past, &counter, 0, EVER), (replayed == 200 ? 290 : 240) + 7);
	buffer_done(&saved);
}
END_TEST

START_TEST(steps_wait_while_the_disk_is_full)
{
	struct buffer saved = { 0 };
	struct rlimit usual;

	count_ones(100);
	(void)signal(SIGXFSZ, SIG_IGN);
	ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
	ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ PAGE, usual.rlim_max }), 0);
	count_ones(200);
	(void)setrlimit(RLIMIT_FSIZE, &usual);
	ck_assert_uint_eq(drops_count_warnings(past->core.drops), 1);
	ck_assert_uint_eq(past_sum(past, &counter, 0, EVER), 300);
	history_save(past->history, &saved);
	past_restart(past, &saved);
	past_start(past);
	ck_assert_uint_eq(drops_count_warnings(past->core.drops), 0);
	past_restart(past, NULL);
	ck_assert_uint_eq(past_sum(past, &counter, 0, EVER), 300);
	buffer_done(&saved);
}
END_TEST

/* Each call brings some kilobytes that do not compress. */
static void write_noise(uid_t uid, int n_series, uint64_t *seed)
{
	for (int i = 0; i < n_series; i++) {
		char name[32];
		struct history_series series = past_series(uid, name, STEP_COUNT);

		(void)snprintf(name, sizeof(name), "noise%d", i);
		past_add(past, &series, (struct step){ .count.sum.lo = unit_random(seed) >> 12 });
	}
	past_live(past, uid, 1);
}

static bool has_seconds_at(uid_t uid, int64_t second)
{
	struct history_series series = past_series(uid, "noise0", STEP_COUNT);
	struct history_read read = { .since = second, .until = second + 1 };
	bool has;

	past_read(past, &series, &read);
	has = read.n_points == 1 && read.points[0].to - read.points[0].from == 1 &&
	      read.sums[0].any;
	history_read_done(&read);
	return has;
}

/* Of the size that is allowed. The history must be closed. */
static double share_of(int resolution)
{
	sqlite3_stmt *query;
	double bytes;
	sqlite3 *db;

	ck_assert_int_eq(sqlite3_open(path, &db), SQLITE_OK);
	ck_assert_int_eq(sqlite3_prepare_v2(db,
					    "SELECT sum(bytes) FROM bundles WHERE resolution = ?",
					    -1, &query, NULL),
			 SQLITE_OK);
	(void)sqlite3_bind_int(query, 1, resolution);
	ck_assert_int_eq(sqlite3_step(query), SQLITE_ROW);
	bytes = sqlite3_column_double(query, 0);
	(void)sqlite3_finalize(query);
	(void)sqlite3_close(db);
	return bytes / (double)past->core.config.history.size;
}

/* With one step an hour, each resolution would take as much as the others. */
START_TEST(seconds_minutes_and_hours_share_the_size)
{
	struct history_series series = past_series(1, "noise", STEP_WORST);
	struct buffer list = { 0 };
	uint64_t seed = 3, noise[1500];

	past->core.config.history.size = 4 << 20;
	past->core.config.history.seconds = past->core.config.history.minutes;
	for (int i = 0; i < 250; i++, past_pass(past, HOUR)) {
		for (size_t k = 0; k < sizeof(noise) / sizeof(*noise); k++)
			noise[k] = unit_random(&seed);
		list.size = 0;
		worst_append(&list, &(struct worst_sample){ .details = (const uint8_t *)noise,
							    .size = sizeof(noise) });
		past_add(past, &series,
			 (struct step){ .bytes = (const uint8_t *)list.data, .size = list.size });
	}
	past_restart(past, NULL);
	/* Steps go in bundles of up to a tenth, and a sixteenth is kept free. */
	ck_assert_double_eq_tol(share_of(0), 0.44, 0.07);
	ck_assert_double_eq_tol(share_of(1), 0.25, 0.07);
	ck_assert_double_eq_tol(share_of(2), 0.15, 0.07);
	buffer_done(&list);
}
END_TEST

START_TEST(the_size_holds_and_no_user_crowds_out_another)
{
	struct history_series large = past_series(2, "counter", STEP_COUNT);
	uint64_t seed = 1;

	past->core.config.history.size = 2 << 20;
	for (int i = 0; i < 3000; i++, past_pass(past, 3)) {
		write_noise(1, 1, &seed);
		write_noise(2, 200, &seed);
		past_add(past, &large, (struct step){ .count.sum.lo = 1 });
	}
	ck_assert(has_seconds_at(1, RIG_START));
	ck_assert(!has_seconds_at(2, RIG_START + 3000));
	ck_assert(has_seconds_at(2, past->now - 300));
	ck_assert_uint_eq(past_sum(past, &large, 0, EVER), 3000);
	past_restart(past, NULL);
	ck_assert_int_le(size_of(path), 2 << 20);
	ck_assert_double_gt(share_of(0), 0.5); /* They borrow what the others do not use. */
}
END_TEST

static int count_seconds_read(void)
{
	struct history_series series = past_series(1, "noise7", STEP_COUNT);
	struct history_read read = { .until = EVER, .step = 1 };
	int n = 0;

	past_read(past, &series, &read);
	for (size_t i = 0; i < read.n_points; i++)
		n += read.sums[i].any;
	history_read_done(&read);
	return n;
}

/* The first pages hold the tables' roots. */
START_TEST(a_damaged_page_costs_only_its_own_steps)
{
	static const char junk[PAGE] = "junk";
	uint64_t seed = 2;
	int fd, left;

	for (int i = 0; i < 2000; i++, past_pass(past, 6))
		write_noise(1, 40, &seed);
	past_restart(past, NULL);
	fd = open(path, O_WRONLY | O_CLOEXEC);
	ck_assert_int_eq(pwrite(fd, junk, PAGE, size_of(path) / PAGE * (4 + _i) / 8 * PAGE), PAGE);
	(void)close(fd);
	past_start(past);
	past_pass(past, 0);
	left = count_seconds_read();
	ck_assert_int_ge(left, 1650);
	count_ones(1000);
	ck_assert_uint_eq(past_sum(past, &counter, 0, EVER), 1000);
	ck_assert_int_eq(count_seconds_read(), left);
}
END_TEST

START_TEST(a_file_that_is_no_database_is_set_aside)
{
	struct caller root = { .sees_all = true };
	FILE *file;

	past_restart(past, NULL);
	file = fopen(path, "we");
	ck_assert(file && fputs("a letter, saved in the wrong place", file) >= 0 && !fclose(file));
	past_start(past);
	past_pass(past, 0);
	count_ones(100);
	ck_assert_uint_eq(past_sum(past, &counter, 0, EVER), 100);
	ck_assert_uint_eq(drops_count_problems(past->core.drops, &root), 1);
}
END_TEST

static void on_copied(struct history_job *job)
{
	ck_assert_int_eq(job->error, 0);
}

START_TEST(a_copy_can_be_restored)
{
	char other[PATH_MAX];
	struct history_copy copy = { .job.done = on_copied,
				     .path = past_path(past, "copy", other) };

	count_ones(1200);
	history_copy(past->history, &copy);
	history_finish(past->history);
	count_ones(120);
	past_restart(past, NULL);
	ck_assert_int_eq(history_restore(past->history, "/nonexistent"), -ENOENT);
	ck_assert_uint_eq(past_sum(past, &counter, 0, EVER), 1320);
	ck_assert_int_eq(history_restore(past->history, other), 0);
	past_start(past);
	past_pass(past, 0);
	count_ones(70);
	ck_assert_uint_eq(past_sum(past, &counter, 0, EVER), 1270);
}
END_TEST

static void add_to_total(void *total, const struct step *step)
{
	*(uint64_t *)total += step->count.sum.lo;
}

START_TEST(any_changed_byte_of_a_block_is_noticed)
{
	struct block_coder *coder = block_coder_new();
	struct buffer block = { 0 };
	struct step_list list = { 0 };
	const struct buffer *encoded;
	uint64_t total = 0;

	for (uint64_t i = 1; i <= 300; i++)
		step_list_add(&list, STEP_COUNT,
			      &(struct step){ .second = (int64_t)i, .count.sum.lo = i * i });
	encoded = block_encode(coder, 5, STEP_COUNT, &list.bytes, _i);
	buffer_add(&block, encoded->data, encoded->size);
	ck_assert_int_eq(block.size < list.bytes.size, _i);
	for (size_t i = 0; i < block.size; i++) {
		block.data[i] ^= 4;
		ck_assert_int_eq(block_each(coder, 5, STEP_COUNT, block.data, block.size,
					    add_to_total, &total),
				 -EBADMSG);
		block.data[i] ^= 4;
	}
	ck_assert_int_eq(
		block_each(coder, 5, STEP_COUNT, block.data, block.size, add_to_total, &total), 0);
	ck_assert_uint_eq(total, 300 * 301 * 601 / 6);
	buffer_done(&block);
	buffer_done(&list.bytes);
	block_coder_free(coder);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_loop_test(tests, a_replay_counts_nothing_twice, 0, 3);
	tcase_add_test(tests, steps_wait_while_the_disk_is_full);
	tcase_add_test(tests, seconds_minutes_and_hours_share_the_size);
	tcase_add_test(tests, the_size_holds_and_no_user_crowds_out_another);
	tcase_add_loop_test(tests, a_damaged_page_costs_only_its_own_steps, 0, 4);
	tcase_add_test(tests, a_file_that_is_no_database_is_set_aside);
	tcase_add_test(tests, a_copy_can_be_restored);
	tcase_add_loop_test(tests, any_changed_byte_of_a_block_is_noticed, 0, 2);
}
