/* Limits, expiry, and requests that outlast what they list. */
#include "tests/model/expect.h"

#include "daemon/model/app.h"

#include <errno.h>
#include <stdio.h>

static void set_up(void)
{
	rig_tick(rig, TICK);
}

static void count(uint32_t handle, unsigned label, bool released)
{
	char labels[32];

	(void)snprintf(labels, sizeof(labels), "n=%05u", label);
	ANNOUNCE(labels, .handle = handle, .kind = SHM_COUNTER, .name = "c", .released = released);
	THREAD(.serial = 1);
	rig_add(rig, handle, 1);
}

static int64_t status(const char *path)
{
	return json_integer_value(json_at(rig_status(rig), path));
}

static int64_t total(const char *keys)
{
	json_t *rows = rig_ask(rig, "{'op':'get','match':'c','without':'n'%s}", keys), *row;
	int64_t sum = 0;
	size_t i;

	json_array_foreach(rows, i, row)
		sum += json_integer_value(json_at(row, "over/total/sum"));
	return sum;
}

START_TEST(series_past_the_limit_share_an_overflow_series)
{
	rig->core.config.limits.series_per_user = 10;
	CLIENT(.id = 1);
	for (unsigned i = 1; i <= 25; i++)
		count(i, i, false);
	EXPECT(GET("'match':'c{overflow=true}'"), "", "[{'over':{'total':{'sum':15}}}]");
	EXPECT(rig_status(rig), "", "{'series':11,'apps':[{'dropped':{'series_overflowed':15}}]}");
	rig_series(rig, 30, SHM_COUNTER, "d", NULL);
	rig_series(rig, 31, SHM_COUNTER, "e", NULL);
	THREAD(.serial = 1);
	rig_add(rig, 31, 1);
	EXPECT(rig_status(rig), "dropped", "{'series_refused':1,'writes_refused':1}");
}
END_TEST

START_TEST(a_user_who_fills_the_daemon_leaves_room_for_another)
{
	rig->core.config.limits.series = 640;
	CLIENT(.id = 1, .uid = 60001);
	for (unsigned i = 1; i <= 700; i++)
		count(i, i, false);
	CLIENT(.id = 2, .uid = 60002);
	for (unsigned i = 1; i <= 10; i++)
		count(i, i, false);
	EXPECT(rig_status(rig), "apps", "[{'series':641},{'series':10}]");
}
END_TEST

START_TEST(with_memory_tight_threads_lose_their_rows_but_totals_hold)
{
	rig->core.config.limits.memory_per_user = 1 << 20;
	CLIENT(.id = 1);
	count(1, 0, false);
	for (uint64_t serial = 2; serial <= 2000; serial++) {
		THREAD(.serial = serial);
		rig_add(rig, 1, 1);
	}
	ck_assert_int_eq(total(""), 2000);
	ck_assert_int_eq(total(",'by':'thread'"), 2000);
	ck_assert_int_gt(status("dropped/thread_rows"), 1000);
	ck_assert_int_le(status("reserved_bytes"), 1 << 20);
	CLIENT(.id = 2, .uid = 60001);
	count(1, 0, false);
	EXPECT(GET("'user':'60001','by':'thread'"), "", "[{'tid':1}]");
}
END_TEST

START_TEST(with_memory_full_every_write_is_in_a_total_or_in_a_count)
{
	rig->core.config.limits.memory_per_user = 1 << 20;
	for (uint64_t id = 1; id <= 500; id++) {
		CLIENT(.id = id);
		for (unsigned i = 1; i <= 4; i++)
			count(i, (unsigned)id * 4 + i, false);
	}
	ck_assert_int_gt(status("dropped/writes_refused"), 0);
	ck_assert_int_eq(total("") + status("dropped/writes_refused"), 2000);
	ck_assert_int_le(status("reserved_bytes"), (1 << 20) + 20000);
}
END_TEST

static void write_from_many_threads(uint64_t n_threads)
{
	for (uint64_t serial = 1; serial <= n_threads; serial++) {
		THREAD(.serial = serial);
		for (uint32_t handle = 1; handle <= 50; handle++)
			rig_add(rig, handle, 1);
	}
}

static void sample_with_labels(unsigned n)
{
	char labels[32];

	for (unsigned i = 1; i <= n; i++) {
		(void)snprintf(labels, sizeof(labels), "n=%u", i);
		rig_series(rig, i, SHM_SAMPLER, "s", labels);
		THREAD(.serial = 1);
		rig_sample(rig, i, i, 1);
	}
}

START_TEST(a_large_app_gives_up_its_own_detail_first)
{
	unsigned n = _i ? 150 : 5;

	rig->core.config.limits.memory_per_user = 8 << 20;
	CLIENT(.id = 1, .app = "large");
	for (unsigned i = 1; i <= 50; i++)
		count(i, i, false);
	write_from_many_threads(200);
	ck_assert_int_gt(status("dropped/thread_rows"), 0);
	CLIENT(.id = 2, .app = "small");
	sample_with_labels(n);
	rig_idle(rig, SECONDS);
	ck_assert_int_le(status("reserved_bytes"), (8 << 20) / 32 * 26);
	rig_as(rig, 1);
	write_from_many_threads(200);
	ck_assert_int_eq(total(""), 50 + 2 * 200 * 50);
	ck_assert_uint_eq(json_array_size(GET("'match':'s','by':'thread'")), n);
	EXPECT(rig_status(rig), "apps/1/dropped", "{}");
	EXPECT(rig_status(rig), "dropped", "{'series_overflowed':0,'writes_refused':0}");
}
END_TEST

START_TEST(an_app_with_few_series_passes_the_limit_that_another_has_reached)
{
	rig->core.config.limits.series_per_user = 640;
	CLIENT(.id = 1, .app = "large");
	for (unsigned i = 1; i <= 700; i++)
		count(i, i, false);
	CLIENT(.id = 2, .app = "small");
	sample_with_labels(5);
	EXPECT(rig_status(rig), "apps", "[{'series':641},{'series':5}]");
	EXPECT(GET("'match':'s{overflow=true}'"), "", "[]");
}
END_TEST

START_TEST(series_that_found_no_room_get_it_when_it_comes_back)
{
	rig->core.config.limits.series_per_user = 10;
	CLIENT(.id = 1, .app = "first");
	for (unsigned i = 1; i <= 10; i++)
		count(i, i, false);
	CLIENT(.id = 2, .app = "second");
	sample_with_labels(3);
	rig_series(rig, 4, SHM_COUNTER, "a", NULL);
	ANNOUNCE(NULL, .handle = 5, .kind = SHM_COUNTER, .name = "refused", .help = "Helps.");
	rig_end(rig, 1, 0);
	rig_reload(rig);
	rig_idle(rig, 62 * SECONDS);
	THREAD(.serial = 1);
	rig_sample(rig, 2, 7, 4);
	rig_add(rig, 5, 9);
	EXPECT(GET("'match':'s{n=2}'"), "", "[{'over':{'total':{'count':4}}}]");
	EXPECT(GET("'match':'s{overflow=true}'"), "", "[{'over':{'total':{'count':3}}}]");
	EXPECT(GET("'match':'refused'"), "", "[{'help':'Helps.','over':{'total':{'sum':9}}}]");
}
END_TEST

START_TEST(a_label_for_each_connection_evicts_the_oldest_released)
{
	rig->core.config.limits.series_per_user = 100;
	CLIENT(.id = 1);
	for (unsigned i = 0; i < 300; i++, rig_idle(rig, SECONDS))
		count(1 + i * SHM_INDEXES, i, true);
	EXPECT(rig_status(rig), "",
	       "{'series':100,'dropped':{'series_evicted':200,'series_overflowed':0}}");
	EXPECT(GET("'limit':1"), "0/labels/n", "'00200'");
}
END_TEST

START_TEST(only_series_that_nobody_holds_expire)
{
	rig->core.config.retention.series = 100 * SECONDS;
	CLIENT(.id = 1);
	count(1, 1, false);
	count(2, 2, true);
	count(3, 3, true);
	CLIENT(.id = 2, .app = "gone");
	count(1, 1, false);
	rig_end(rig, 2, 0);
	rig_idle(rig, 99 * SECONDS);
	rig_as(rig, 1);
	count(3, 3, false);
	ck_assert_int_eq(status("series"), 4);
	rig_idle(rig, 2 * SECONDS);
	EXPECT(GET("'by':'app'"), "",
	       "[{'labels':{'n':'00001'}},{'labels':{'n':'00003'},'over':{'total':{'sum':2}}}]");
	EXPECT(rig_status(rig), "apps", "[{'app':'app'}]");
	count(2, 2, false);
	EXPECT(GET("'match':'c{n=00002}'"), "0/over/total/sum", "1");
}
END_TEST

START_TEST(series_that_a_scraper_sums_are_hidden_until_all_go_at_once)
{
	struct user *user;

	rig->core.config.retention.series = 10 * SECONDS;
	CLIENT(.id = 1);
	count(1, 0, false);
	app_seek(rig->model, "")->user->keeps_expired = true;
	for (unsigned i = 2; i <= 1001; i++)
		count(i, i, true);
	rig_idle(rig, 11 * SECONDS);
	rig_reload(rig);
	user = app_seek(rig->model, "")->user;
	ck_assert_int_eq(total(""), 1);
	ck_assert_uint_eq(user->n_expired, 1000);
	count(2, 2, false);
	ck_assert_int_eq(total(""), 2);
	ck_assert_int_eq(total(",'lifetime':true"), 3);
	ck_assert_uint_eq(user->summed_since, 0);
	for (unsigned i = 2000; i < 2002; i++)
		count(i, i, true);
	rig_idle(rig, 11 * SECONDS);
	ck_assert_uint_eq(user->n_expired, 1);
	ck_assert_uint_gt(user->summed_since, 0);
}
END_TEST

START_TEST(a_time_keeps_its_wall_clock_when_that_is_stepped)
{
	uint64_t early = rig->now;

	rig->wall_at_boot -= 3600 * SECONDS;
	rig_idle(rig, SECONDS);
	rig_reload(rig);
	ck_assert_uint_eq(model_wall_at(rig->model, early), RIG_WALL + early);
	ck_assert_uint_eq(model_wall_at(rig->model, rig->now), rig->wall_at_boot + rig->now);
}
END_TEST

static void live_briefly(uint64_t id)
{
	CLIENT(.id = id);
	count(1, 1, false);
	rig_series(rig, 2, SHM_SAMPLER, "s", NULL);
	rig_series(rig, 3, SHM_GAUGE, "g", NULL);
	rig_series(rig, 4, SHM_TAG, "worker", NULL);
	THREAD(.serial = 2, .type = 4, .name = "name");
	rig_add(rig, 1, 1);
	rig_sample(rig, 2, id, 1);
	SET(3, .real = 1);
	rig_end(rig, id, 0);
}

START_TEST(short_lived_processes_leave_their_totals_and_nothing_else)
{
	int64_t bytes;

	rig->core.config.retention.series = 200 * SECONDS;
	CLIENT(.id = 1);
	THREAD(.serial = 1);
	bytes = status("reserved_bytes");
	for (uint64_t id = 2; id < 3002; id++) {
		live_briefly(id);
		if (id % 100 == 0)
			rig_tick(rig, TICK);
	}
	rig_idle(rig, 61 * SECONDS);
	EXPECT(GET("'by':'process'"), "", "[]");
	EXPECT(GET("'match':'c','by':'type'"), "",
	       "[{'type':null,'over':{'total':{'sum':3000}}},{'type':'worker','over':{'total':{'"
	       "sum':3000}}}]");
	EXPECT(GET("'match':'s'"), "0/over/total", "{'count':3000,'min':2,'max':3001}");
	rig_idle(rig, 150 * SECONDS);
	/* What remains is the types' sum of the time in "other". */
	ck_assert_int_lt(status("reserved_bytes") - bytes, 16000);
	EXPECT(rig_status(rig), "series", "0");
}
END_TEST

START_TEST(an_app_keeps_what_it_shared_with_a_process_that_has_gone)
{
	for (uint64_t id = 1; id <= 2; id++) {
		CLIENT(.id = id);
		rig_series(rig, 1, SHM_SAMPLER, "size", NULL);
		rig_series(rig, 2, SHM_LEVEL, "waiting", NULL);
		for (uint64_t serial = 1; serial <= (uint64_t)_i; serial++) {
			THREAD(.serial = serial);
			rig_sample(rig, 1, 10 * id, 6 / (uint64_t)_i);
			rig_add(rig, 2, 6 / _i);
		}
		rig_tick(rig, TICK);
		rig_end(rig, id, 0);
		EXPECT(GET("'match':'waiting','by':'process'"), "", "[{'value':6}]");
		EXPECT(GET("'match':'waiting'"), "0", "{'value':0,'over':{'total':{'max':6}}}");
		rig_idle(rig, 61 * SECONDS);
	}
	EXPECT(GET("'match':'size'"), "0/over/10m", "{'count':12,'p50':10,'p90':20}");
	EXPECT(GET("'match':'size','by':'group'"), "0/over/total", "{'count':12,'sum':180}");
}
END_TEST

START_TEST(a_slow_reader_gets_each_lasting_row_once_and_in_order)
{
	struct rig_call call;
	json_t *rows, *row;
	int64_t last = 0;
	size_t i, lasting = 0;

	for (uint64_t id = 1; id <= 900; id++) {
		CLIENT(.id = id);
		count(1, 1, false);
		if (id % 3)
			rig_end(rig, id, 0);
	}
	ck_assert_int_eq(rig_open(rig, &call, "{'op':'get','by':'thread','over':'total'}"), 0);
	ck_assert(rig_step(&call));
	rig_idle(rig, 61 * SECONDS);
	rows = rig_close(&call);
	json_array_foreach(rows, i, row) {
		ck_assert_int_gt(json_integer_value(json_at(row, "pid")), last);
		last = json_integer_value(json_at(row, "pid"));
		lasting += last % 3 == 0;
	}
	ck_assert_uint_eq(lasting, 300);
	ck_assert_uint_lt(json_array_size(rows), 900);
}
END_TEST

START_TEST(a_reader_outlives_the_series_and_the_app_that_it_stands_on)
{
	static const char *const requests[] = { "{'op':'get'}", "{'op':'list'}",
						"{'op':'history','without':'n'}" };
	struct rig_call call;

	rig->core.config.retention.series = rig->core.config.retention.ended = 0;
	CLIENT(.id = 1);
	for (unsigned i = 1; i <= 3000; i++)
		count(i, i, false);
	ck_assert_int_eq(rig_open(rig, &call, requests[_i]), 0);
	ck_assert(rig_step(&call));
	rig_end(rig, 1, 0);
	(void)rig_ask(rig, "{'op':'forget'}");
	rig_idle(rig, SECONDS);
	ck_assert_uint_gt(json_array_size(rig_close(&call)), 0);
	rig_idle(rig, SECONDS);
	EXPECT(rig_status(rig), "", "{'series':0,'apps':[],'reserved_bytes':0}");
}
END_TEST

START_TEST(many_forgotten_series_are_hidden_at_once_and_freed_in_parts)
{
	CLIENT(.id = 1);
	for (unsigned i = 1; i <= 6000; i++)
		count(i, i, true);
	ck_assert_uint_eq(json_array_size(rig_ask(rig, "{'op':'forget','match':'c'}")), 6000);
	EXPECT(GET("'match':'c'"), "", "[]");
	ck_assert_int_gt(status("series"), 0);
	rig_idle(rig, SECONDS);
	ck_assert_int_eq(status("series"), 0);
}
END_TEST

START_TEST(one_user_cannot_take_every_interval)
{
	static struct rig_call calls[66];
	size_t n = 0;

	while (rig_open(rig, &calls[n], "{'op':'get','for':1}") == 0 && n < 64)
		n++;
	ck_assert_uint_eq(n, 64);
	ck_assert_ptr_nonnull(strstr(calls[n].call.why, "one user"));
	rig->caller.uid = 60001;
	ck_assert_int_eq(rig_open(rig, &calls[n++], "{'op':'states','for':1}"), 0);
	while (n > 0)
		(void)rig_close(&calls[--n]);
}
END_TEST

void unit_add(TCase *tests)
{
	expect_add_rig(tests);
	tcase_add_checked_fixture(tests, set_up, NULL);
	tcase_add_test(tests, series_past_the_limit_share_an_overflow_series);
	tcase_add_test(tests, a_user_who_fills_the_daemon_leaves_room_for_another);
	tcase_add_test(tests, with_memory_tight_threads_lose_their_rows_but_totals_hold);
	tcase_add_test(tests, with_memory_full_every_write_is_in_a_total_or_in_a_count);
	tcase_add_loop_test(tests, a_large_app_gives_up_its_own_detail_first, 0, 2);
	tcase_add_test(tests, an_app_with_few_series_passes_the_limit_that_another_has_reached);
	tcase_add_test(tests, series_that_found_no_room_get_it_when_it_comes_back);
	tcase_add_test(tests, a_label_for_each_connection_evicts_the_oldest_released);
	tcase_add_test(tests, series_that_a_scraper_sums_are_hidden_until_all_go_at_once);
	tcase_add_test(tests, a_time_keeps_its_wall_clock_when_that_is_stepped);
	tcase_add_test(tests, only_series_that_nobody_holds_expire);
	tcase_add_test(tests, short_lived_processes_leave_their_totals_and_nothing_else);
	tcase_add_loop_test(tests, an_app_keeps_what_it_shared_with_a_process_that_has_gone, 1, 4);
	tcase_add_test(tests, a_slow_reader_gets_each_lasting_row_once_and_in_order);
	tcase_add_loop_test(tests, a_reader_outlives_the_series_and_the_app_that_it_stands_on, 0,
			    3);
	tcase_add_test(tests, many_forgotten_series_are_hidden_at_once_and_freed_in_parts);
	tcase_add_test(tests, one_user_cannot_take_every_interval);
}
