/* Tests of an app that several services run, or processes with different STATD_LABELS. */
#include "daemon/serve/export.h"
#include "tests/model/expect.h"

#include <stdio.h>

#define CLIENTS 5
#define NAMES 12

static const char *const units[] = { "a.service", "b.service", "session-1.scope" };

/* Gives each client some of the names, and writes to them. */
static void run_clients(uint64_t seed, bool as_services)
{
	static const enum shm_kind kinds[] = { SHM_COUNTER, SHM_SAMPLER, SHM_STATE };

	rig_tick(rig, TICK);
	for (uint64_t id = 1; id <= CLIENTS; id++) {
		const char *unit = units[unit_random_below(&seed, 3)];
		uint64_t has = unit_random(&seed);

		CLIENT(.id = id, .systemd_unit = as_services ? unit : NULL);
		rig_series(rig, NAMES + 1, SHM_TAG, id % 2 ? "odd" : "even", NULL);
		ANNOUNCE(NULL, .handle = NAMES + 2, .kind = SHM_RATIO, .name = "r",
			 .numerator = "n.0", .denominator = "n.3");
		for (uint32_t n = 0; n < NAMES; n++) {
			char name[16], label[16];

			(void)snprintf(name, sizeof(name), "n.%u", n);
			(void)snprintf(label, sizeof(label), "k=%u", (unsigned)(id % 2));
			if (has >> n & 1)
				rig_series(rig, n + 1, kinds[n % 3], name,
					   n % 3 == 2 ? NULL : label);
		}
		THREAD(.serial = 1, .type = NAMES + 1);
		for (uint32_t n = 0; n < NAMES; n++) {
			uint64_t value = 1 + unit_random_below(&seed, 1000);

			if ((has >> n & 1) && kinds[n % 3] == SHM_COUNTER)
				rig_add(rig, n + 1, (int64_t)value);
			else if ((has >> n & 1) && kinds[n % 3] == SHM_SAMPLER)
				rig_sample(rig, n + 1, value, 2);
			else if (has >> n & 1)
				rig_stay(rig, n + 1, value, 1);
		}
	}
	rig_idle(rig, SECONDS);
	rig_end(rig, 1, 0);
}

/* Each row as text, less what may rightly differ, in an object so that their order is free. */
static json_t *rows_of(const char *request)
{
	json_t *set = json_object(), *row;
	size_t i;

	json_array_foreach(rig_ask(rig, "%s", request), i, row) {
		char *text;

		json_object_del(row, "systemd_unit");
		json_object_del(json_at(row, "over/total"), "rate_max");
		text = json_dumps(row, JSON_REAL_PRECISION(9));
		ck_assert_ptr_null(json_object_get(set, text));
		json_object_set_new(set, text, json_true());
		free(text);
	}
	ck_assert_uint_gt(json_object_size(set), 0);
	return set;
}

START_TEST(an_apps_rows_are_the_same_whatever_services_run_it)
{
	static const char *const requests[] = {
		"{'op':'get','over':'total'}",
		"{'op':'get','over':'total','match':['n.1','n.3','n.10','r'],'without':'k'}",
		"{'op':'get','over':'total','by':'type'}",
		"{'op':'get','over':'total','by':'process'}",
		"{'op':'get','over':'total','type':'odd'}",
		"{'op':'states','over':'total','by':'type'}",
		"{'op':'states','over':'total','by':'app'}",
		"{'op':'list'}",
	};
	json_t *wanted[sizeof(requests) / sizeof(*requests)];

	run_clients((uint64_t)_i, false);
	for (size_t i = 0; i < sizeof(requests) / sizeof(*requests); i++)
		wanted[i] = rows_of(requests[i]);
	rig_free(rig);
	rig = rig_new();
	run_clients((uint64_t)_i, true);
	for (size_t i = 0; i < sizeof(requests) / sizeof(*requests); i++) {
		json_t *rows = rows_of(requests[i]);
		const char *row;
		json_t *value;

		json_object_foreach(rows, row, value)
			ck_assert_msg(json_object_get(wanted[i], row), "%s gave %s", requests[i],
				      row);
		ck_assert_uint_eq(json_object_size(rows), json_object_size(wanted[i]));
		json_decref(rows);
		json_decref(wanted[i]);
	}
}
END_TEST

static int keep_piece(void *text, const struct op_call *call, const void *piece)
{
	(void)call;
	buffer_add_text(text, ((const struct export_piece *)piece)->data);
	return 0;
}

static void expect_scraped(const char *without, const char *const *lines)
{
	struct request request = { .app = "app", .without = { &without, without != NULL } };
	struct buffer text = { 0 };
	struct op_call call = { &rig->backend, &request, rig->caller,
				.sink = { keep_piece, &text } };

	rig_settle(rig);
	ck_assert_int_eq(op_open(&call, &op_prometheus), 0);
	while (op_next(&call) > 0)
		continue;
	op_close(&call);
	for (; *lines; lines++)
		ck_assert_msg(strstr(text.data, *lines), "no %s", *lines);
	buffer_done(&text);
}

/* It has no name, so that the lines are the same on every machine. */
#define UID 60009
#define OF "{app=\"app\",user=\"60009\",systemd_unit="

START_TEST(services_and_process_labels_are_on_all_series)
{
	rig_tick(rig, TICK);
	for (uint64_t id = 1; id <= 3; id++) {
		const char *labels = id == 2 ? "pod=x" : "pod=y";

		CLIENT(.id = id, .uid = UID, .systemd_unit = units[id > 1], .labels = labels);
		rig_series(rig, 1, SHM_COUNTER, "jobs", labels);
		rig_series(rig, 2, SHM_STATE, "run", NULL);
		ANNOUNCE(labels, .handle = 3, .kind = SHM_PHASE, .phase_kind = SHM_PAUSE,
			 .name = "gc");
		THREAD(.serial = 1);
		rig_add(rig, 1, (int64_t)id);
		rig_stay(rig, 2, MS, id);
	}
	rig_idle(rig, SECONDS);
	EXPECT(GET("'match':'jobs','without':'pod'"), "",
	       "[{'systemd_unit':null,'over':{'total':{'sum':6}}}]");
	EXPECT(GET("'match':'jobs','without':'pod','by':'service'"), "",
	       "[{'systemd_unit':'a.service','over':{'total':{'sum':1}}},"
	       "{'systemd_unit':'b.service','over':{'total':{'sum':5}}}]");
	expect_scraped(NULL, (const char *const[]){
				     "jobs_total" OF "\"a.service\",pod=\"y\"} 1\n",
				     "jobs_total" OF "\"b.service\",pod=\"y\"} 3\n",
				     "statd_state_entries_total" OF
				     "\"b.service\",pod=\"x\",state=\"run\"} 2\n",
				     "statd_app_processes" OF "\"b.service\",pod=\"x\"} 1\n",
				     "statd_mmu_ratio" OF
				     "\"b.service\",horizon=\"1m\",pod=\"x\",window=\"0.01\"} 1\n",
				     NULL });
	expect_scraped("pod",
		       (const char *const[]){ "jobs_total" OF "\"b.service\"} 5\n",
					      "statd_state_entries_total" OF
					      "\"b.service\",state=\"run\"} 5\n",
					      "statd_app_processes" OF "\"b.service\"} 2\n",
					      "statd_mmu_ratio" OF
					      "\"b.service\",horizon=\"1m\",window=\"0.01\"} 1\n",
					      NULL });
}
END_TEST

void unit_add(TCase *tests)
{
	expect_add_rig(tests);
	tcase_add_loop_test(tests, an_apps_rows_are_the_same_whatever_services_run_it, 1, 21);
	tcase_add_test(tests, services_and_process_labels_are_on_all_series);
}
