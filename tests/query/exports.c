/* Whatever happens, a scraper that takes a fall for a restart never sees a false increase. */
#include "base/buffer.h"
#include "daemon/model/structures.h"
#include "daemon/query/metrics.h"
#include "tests/model/expect.h"

#include <stdio.h>

#define CLIENTS 6
#define PODS 12
#define TICKS 800

enum {
	JOBS = 1,
	SIZE,
	RUN
};

static uint64_t seed;
static bool has_own_labels; /* The pod is in STATD_LABELS. */
static json_int_t writes;   /* To each of the three names. */
static unsigned restarts, overflows;

/* One of the daemon's own may come in several parts, which a format adds up. */
static int add_metric(void *values, const struct op_call *call, const void *row)
{
	const struct metric *metric = row;
	struct buffer key = { 0 };

	(void)call;
	buffer_add_format(&key, "%s %s", metric->name,
			  metric->owner->service ? metric->owner->service : "");
	for (size_t i = 0; i < metric->n_labels; i++)
		buffer_add_format(&key, " %s=%s", metric->labels[i].key, metric->labels[i].value);
	json_object_set_new(values, key.data,
			    json_integer(json_integer_value(json_object_get(values, key.data)) +
					 metric->value.integer));
	buffer_done(&key);
	return 0;
}

/* `seen` has, for each series, its last value and the writes up to then. */
static void check_value(json_t *seen, const char *key, json_int_t value)
{
	json_int_t before, then;

	if (json_unpack(json_object_get(seen, key), "[II]", &before, &then) == 0) {
		ck_assert_msg((value >= before ? value - before : value) <= writes - then,
			      "%s went from %lld to %lld with %lld writes", key, before, value,
			      writes - then);
		restarts += value < before;
	}
	overflows += strstr(key, "overflow") != NULL;
	json_object_set_new(seen, key, json_pack("[II]", value, writes));
}

/* By name, service and labels. */
static json_t *values_of(const char **names, size_t n_names, const char *without)
{
	struct request request = { .app = "app",
				   .match = { names, n_names },
				   .without = { &without, without != NULL } };
	json_t *values = json_object();
	struct op_call call = { &rig->backend, &request, rig->caller,
				.sink = { add_metric, values } };

	rig_settle(rig);
	ck_assert_int_eq(op_open(&call, &op_metrics), 0);
	while (op_next(&call) > 0)
		continue;
	op_close(&call);
	return values;
}

static void scrape(const char *without, json_t *seen)
{
	const char *names[] = { "jobs", "size", "statd.state.entries" }, *key;
	json_t *values = values_of(names, 3, without), *value;

	json_object_foreach(values, key, value)
		check_value(seen, key, json_integer_value(value));
	json_decref(values);
}

static void start_client(uint64_t id)
{
	char pod[16];

	(void)snprintf(pod, sizeof(pod), "pod=%u", (unsigned)unit_random_below(&seed, PODS));
	CLIENT(.id = id, .systemd_unit = id % 5 ? NULL : "b.service",
	       .labels = has_own_labels ? pod : NULL);
	rig_series(rig, JOBS, SHM_COUNTER, "jobs", pod);
	rig_series(rig, SIZE, SHM_SAMPLER, "size", pod);
	rig_series(rig, RUN, SHM_STATE, "run", NULL);
}

static void cause_mishap(void)
{
	uint64_t mishap = unit_random_below(&seed, 200);

	if (mishap < 3)
		(void)rig_ask(rig, "{'op':'forget','match':'*{pod=\\\"%u\\\"}'}",
			      (unsigned)unit_random_below(&seed, PODS));
	else if (mishap == 3)
		(void)rig_ask(rig, "{'op':'forget','match':'run'}");
	else if (mishap == 4)
		(void)rig_ask(rig, "{'op':'reset'}");
	else if (mishap == 5)
		rig_reload(rig);
}

START_TEST(no_counter_falls_part_of_the_way)
{
	json_t *apart = json_object(), *summed = json_object();
	uint64_t ids[CLIENTS] = { 0 }, last_id = 0;
	bool has_limit = _i & 2;

	seed = (uint64_t)_i + 1;
	has_own_labels = _i & 1;
	rig->core.config.retention.ended = SECONDS;
	rig->core.config.retention.series = 3 * SECONDS;
	if (has_limit)
		rig->core.config.limits.series_per_user = has_own_labels ? 16 : 10;
	for (int tick = 0; tick < TICKS; tick++) {
		rig_tick(rig, TICK);
		for (uint64_t *id = ids; id < ids + CLIENTS; id++) {
			if (*id == 0)
				start_client(*id = ++last_id);
			rig_as(rig, *id);
			THREAD(.serial = 1);
			rig_add(rig, JOBS, 1);
			rig_sample(rig, SIZE, 1, 1);
			rig_stay(rig, RUN, 1, 1);
			writes++;
			if (unit_random_below(&seed, 60) == 0) {
				rig_end(rig, *id, 0);
				*id = 0;
			}
		}
		rig_settle(rig);
		cause_mishap();
		scrape(NULL, apart);
		scrape("pod", summed);
	}
	ck_assert(has_limit == (restarts > 0) && has_limit == (overflows > 0));
	json_decref(apart);
	json_decref(summed);
}
END_TEST

static json_int_t exported_time(void)
{
	const char *name = "statd.state";
	json_t *values = values_of(&name, 1, NULL);
	json_int_t ns = json_integer_value(json_object_get(values, "statd.state  state=run"));

	json_decref(values);
	return ns;
}

START_TEST(time_that_is_taken_back_stays_exported)
{
	uint64_t start = rig->now;

	rig_tick(rig, TICK);
	CLIENT(.id = 1);
	rig_series(rig, RUN, SHM_STATE, "run", NULL);
	THREAD(.serial = 1, .state = RUN, .since = start);
	rig_idle(rig, 900 * MS);
	ck_assert_int_eq(exported_time(), SECONDS);
	rig_tick(rig, TICK);
	rig_end(rig, 1, start + 950 * MS);
	EXPECT(rig_ask(rig, "{'op':'states','by':'app'}"), "0/over/total/counters/run/ns",
	       "950000000");
	rig_reload(rig);
	ck_assert_int_eq(exported_time(), SECONDS);
}
END_TEST

void unit_add(TCase *tests)
{
	expect_add_rig(tests);
	tcase_add_loop_test(tests, no_counter_falls_part_of_the_way, 0, 4);
	tcase_add_test(tests, time_that_is_taken_back_stays_exported);
}
