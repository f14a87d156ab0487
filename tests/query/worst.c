/* Tests of the tags and parts of worst samples, and of open timers, on an injected clock. */
#include "tests/model/expect.h"

#include <string.h>

enum {
	REQUEST = 1,
	QUEUE,
	BUSY,
	GC,
	LOCK,
	WORKER
};

#define WORST(keys) rig_ask(rig, "{'op':'worst','match':'request'," keys "}")

/* The instant that many ms before the last tick. */
static uint64_t ago(uint64_t ms)
{
	return rig->now - ms * MS;
}

static void set_up(void)
{
	rig_idle(rig, SECONDS);
	CLIENT(.id = 1);
	rig_series(rig, REQUEST, SHM_PHASE, "request", NULL);
	rig_series(rig, QUEUE, SHM_PHASE, "queue", "k=v");
	rig_series(rig, BUSY, SHM_STATE, "busy", NULL);
	ANNOUNCE(NULL, .handle = GC, .kind = SHM_PHASE, .phase_kind = SHM_PAUSE, .name = "gc");
	ANNOUNCE(NULL, .handle = LOCK, .kind = SHM_PHASE, .phase_kind = SHM_STALL, .name = "lock");
	rig_series(rig, WORKER, SHM_TAG, "worker", NULL);
	THREAD(.serial = 1, .name = "main");
	THREAD(.serial = 2, .name = "helper", .type = WORKER);
	rig_idle(rig, SECONDS);
}

/* Describes a request that ended 10 ms before the last tick. */
static void describe(uint64_t ms, uint64_t tag, const struct batch_part *parts, size_t n)
{
	struct batch_worst head = { .value = ms * MS,
				    .end = ago(10),
				    .tag = tag,
				    .has_tag = true,
				    .is_complete = true,
				    .n_parts = n };
	uint64_t item[64];

	memcpy(item, &head, sizeof(head));
	if (n > 0)
		memcpy((char *)item + sizeof(head), parts, n * sizeof(*parts));
	rig_item(rig, BATCH_WORST, REQUEST, item, sizeof(head) + n * sizeof(*parts));
}

static void request(uint64_t ms, uint64_t tag, const struct batch_part *parts, size_t n)
{
	THREAD(.serial = 1);
	describe(ms, tag, parts, n);
	rig_sample(rig, REQUEST, ms * MS, 1);
}

static void stand_still(uint32_t phase, uint64_t start, uint64_t end)
{
	struct batch_pause item = {
		.step = BATCH_PAUSE_WHOLE, .thread = 1, .start = start, .end = end
	};

	THREAD(.serial = 1);
	rig_item(rig, BATCH_PAUSE, phase, &item, sizeof(item));
}

START_TEST(a_sample_has_its_parts_through_a_restart_and_a_reboot)
{
	const struct batch_part parts[] = { { BUSY, 0, 1, ago(500), ago(70) },
					    { QUEUE, 0, 2, ago(85), ago(60) } };

	request(80, 7, parts, 2);
	stand_still(GC, ago(20), ago(5));
	stand_still(LOCK, ago(50), ago(40));
	rig_reload(rig);
	rig_end(rig, 1, 0);
	if (_i == 1) {
		model_rebooted(rig->model);
		rig->wall_at_boot += 2000 * SECONDS;
		rig->now = 5 * SECONDS;
	}
	rig_idle(rig, 70 * SECONDS);
	EXPECT(WORST("'explain':true"), "",
	       "[{'value':80000000,'tag':7,'pid':1,'tid':1,'thread':'main','time':1700001001.99,"
	       "'complete':true,'parts':["
	       "{'kind':'state','name':'busy','start_ns':0,'ns':20000000,'tid':1},"
	       "{'kind':'phase','name':'queue','labels':{'k':'v'},'start_ns':5000000,"
	       "'ns':25000000,'tid':2,'thread':'helper'},"
	       "{'kind':'pause','name':'gc','start_ns':70000000,'ns':10000000,'tid':null},"
	       "{'kind':'stall','name':'lock','start_ns':40000000,'ns':10000000,'tid':1}]}]");
	EXPECT(WORST("'limit':1"), "0/end_ns", _i == 1 ? "null" : "1001990000000");
}
END_TEST

START_TEST(a_pause_that_is_recorded_late_is_a_part)
{
	uint64_t start = ago(30);

	request(80, 7, NULL, 0);
	rig_idle(rig, 3 * SECONDS);
	stand_still(GC, start, start + MS);
	EXPECT(WORST("'explain':true"), "0/parts", "[{'kind':'pause','ns':1000000}]");
}
END_TEST

START_TEST(a_sample_that_lacks_parts_is_not_complete)
{
	const struct batch_part unknown = { 99, 0, 1, ago(30), ago(20) };

	request(80, 7, &unknown, 1);
	rig_tick(rig, TICK);
	THREAD(.serial = 1);
	rig_sample(rig, REQUEST, 50 * MS, 1);
	EXPECT(WORST("'explain':true"), "",
	       "[{'tag':7,'complete':false},{'tag':null,'end_ns':null,'complete':false}]");
}
END_TEST

START_TEST(a_description_counts_only_with_its_sample)
{
	THREAD(.serial = 1);
	describe(80, 7, NULL, 0);
	EXPECT(WORST("'over':'total'"), "", "[]");
	rig_tick(rig, TICK);
	THREAD(.serial = 1);
	rig_sample(rig, REQUEST, 80 * MS, 1);
	EXPECT(WORST("'over':'total'"), "", "[{'value':80000000,'tag':7}]");
}
END_TEST

START_TEST(a_tag_selects_and_is_exact)
{
	const uint64_t tags[] = { 0, INT64_MAX, UINT64_MAX };

	for (size_t i = 0; i < 3; i++) {
		rig_tick(rig, TICK);
		request(10 + i, tags[i], NULL, 0);
	}
	EXPECT(WORST("'over':'1m'"), "",
	       "[{'tag':'18446744073709551615'},{'tag':9223372036854775807},{'tag':0}]");
	EXPECT(WORST("'tag':0"), "", "[{'value':10000000}]");
	EXPECT(WORST("'tag':'18446744073709551615'"), "", "[{'value':12000000}]");
}
END_TEST

static void set_open(uint64_t serial, uint32_t count, uint64_t oldest)
{
	struct batch_open head = { .n_phases = count > 0 };
	struct batch_open_phase phase = { REQUEST, count, oldest };
	uint64_t item[(sizeof(head) + sizeof(phase)) / 8];

	memcpy(item, &head, sizeof(head));
	memcpy((char *)item + sizeof(head), &phase, sizeof(phase));
	THREAD(.serial = serial, .type = serial == 2 ? WORKER : 0);
	rig_item(rig, BATCH_OPEN, 0, item, count > 0 ? sizeof(item) : sizeof(head));
}

static void add_untracked(int64_t n)
{
	struct batch_add item = { .value = n };

	THREAD(.serial = 1);
	rig_item(rig, BATCH_UNTRACKED, REQUEST, &item, sizeof(item));
}

START_TEST(open_timers_add_up_and_age)
{
	EXPECT(GET("'match':'request'"), "0", "{'open':0,'oldest_open_ns':null}");
	set_open(1, 2, ago(10));
	set_open(2, 1, ago(30));
	rig_reload(rig);
	rig_idle(rig, 4 * SECONDS);
	EXPECT(GET("'match':'request','no_zeros':true"), "0",
	       "{'open':3,'oldest_open_ns':4030000000}");
	EXPECT(GET("'match':'request','by':'thread'"), "",
	       "[{'open':2,'oldest_open_ns':4010000000},{'open':1,'oldest_open_ns':4030000000}]");
	EXPECT(GET("'match':'request','type':'worker'"), "0/open", "1");
	EXPECT(GET("'match':'request','since':0"), "0/open", "3");
	EXPECT(GET("'match':'request','since':0,'until':1700001003"), "0/open", "null");
	THREAD(.serial = 2, .type = WORKER, .end = rig->now);
	EXPECT(GET("'match':'request'"), "0", "{'open':2,'oldest_open_ns':4010000000}");
	rig_end(rig, 1, 0);
	EXPECT(GET("'match':'request'"), "0", "{'open':0,'oldest_open_ns':null}");
}
END_TEST

START_TEST(timers_that_no_thread_tracks_count_but_have_no_age)
{
	set_open(1, 2, ago(10));
	add_untracked(5);
	EXPECT(GET("'match':'request'"), "0", "{'open':7,'oldest_open_ns':null}");
	EXPECT(GET("'match':'request','by':'thread'"), "0/open", "null");
	add_untracked(-5);
	EXPECT(GET("'match':'request'"), "0", "{'open':2,'oldest_open_ns':10000000}");
	set_open(1, 0, 0);
	EXPECT(GET("'match':'request'"), "0/open", "0");
}
END_TEST

void unit_add(TCase *tests)
{
	expect_add_rig_with_history(tests);
	tcase_add_checked_fixture(tests, set_up, NULL);
	tcase_add_loop_test(tests, a_sample_has_its_parts_through_a_restart_and_a_reboot, 0, 2);
	tcase_add_test(tests, a_pause_that_is_recorded_late_is_a_part);
	tcase_add_test(tests, a_sample_that_lacks_parts_is_not_complete);
	tcase_add_test(tests, a_description_counts_only_with_its_sample);
	tcase_add_test(tests, a_tag_selects_and_is_exact);
	tcase_add_test(tests, open_timers_add_up_and_age);
	tcase_add_test(tests, timers_that_no_thread_tracks_count_but_have_no_age);
}
