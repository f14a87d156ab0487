#include "daemon/serve/prometheus/name.h"
#include "tests/unit.h"

#include <event2/buffer.h>
#include <string.h>

static const struct {
	const char *name, *unit;
	enum prom_type type;
	const char *expected;
} names[] = {
	{ "gc.pause", "ns", PROM_HISTOGRAM, "gc_pause_seconds" },
	{ "requests", NULL, PROM_COUNTER, "requests_total" },
	{ "requests.total", "", PROM_COUNTER, "requests_total" },
	{ "total", NULL, PROM_COUNTER, "total_total" },
	{ "rows.read", "rows", PROM_COUNTER, "rows_read_total" },
	{ "gc.alloc", "bytes", PROM_COUNTER, "gc_alloc_bytes_total" },
	{ "alloc.bytes.total", "bytes", PROM_COUNTER, "alloc_bytes_total" },
	{ "wait.ns", "ns", PROM_COUNTER, "wait_seconds_total" },
	{ "wait_ms", "ms", PROM_GAUGE, "wait_seconds" },
	{ "wait", "ns nanoseconds", PROM_GAUGE, "wait" },
	{ "heapSize", "MiB", PROM_GAUGE, "heap_size_bytes" },
	{ "cache.fill", "%", PROM_GAUGE, "cache_fill_ratio" },
	{ "thread.count", NULL, PROM_GAUGE, "thread_count_value" },
	{ "batch.total", NULL, PROM_HISTOGRAM, "batch_total_value" },
	{ "__a--b/c__", NULL, PROM_GAUGE, "a_b_c" },
	{ "5xx", NULL, PROM_COUNTER, "_5xx_total" },
	{ "caf\u00e9.\u5ef6x", NULL, PROM_GAUGE, "caf_ue9_u5ef6_x" },
	{ "<>", NULL, PROM_GAUGE, "unnamed" },
	{ "up", NULL, PROM_GAUGE, "exported_up" },
	{ "statd.clients", NULL, PROM_GAUGE, "exported_statd_clients" },
	{ "statd", NULL, PROM_COUNTER, "exported_statd_total" },
};

START_TEST(names_follow_the_conventions)
{
	char name[PROM_NAME_SIZE];

	prom_name(name, names[_i].name, prom_unit(names[_i].unit), names[_i].type, false);
	ck_assert_str_eq(name, names[_i].expected);
}
END_TEST

START_TEST(the_longest_name_keeps_its_suffix)
{
	static const char *const pieces[] = { "\u07ff", "\u07ffa", "aB", "\U0010ffff", "1\uffff" };
	char given[SHM_NAME_MAX + 1], name[PROM_NAME_SIZE];
	size_t size = strlen(pieces[_i]), length = 0;

	for (; length + size <= SHM_NAME_MAX; length += size)
		memcpy(given + length, pieces[_i], size);
	given[length] = '\0';
	prom_name(name, given, prom_unit("ns"), PROM_COUNTER, false);
	ck_assert_str_eq(name + strlen(name) - strlen("_seconds_total"), "_seconds_total");
}
END_TEST

static const struct {
	const char *json, *expected;
} labels[] = {
	{ "{\"b\":\"1\",\"a\":\"2\"}", "a=\"2\",b=\"1\"" },
	{ "{\"k\":\"\\\"\\\\\\n\"}", "k=\"\\\"\\\\\\n\"" },
	{ "{\"empty\":\"\",\"k\":\"v\"}", "k=\"v\"" },
	{ "{\"a_b\":\"2\",\"a.b\":\"1\",\"a_b_2\":\"3\"}", "a_b=\"1\",a_b_2=\"2\",a_b_2_2=\"3\"" },
	{ "{\"le\":\"1\",\"exported_le\":\"2\"}", "exported_le=\"2\",exported_le_2=\"1\"" },
	{ "{\"__name__\":\"x\",\"App\":\"y\",\"statd_id\":\"z\"}",
	  "exported_app=\"y\",exported_statd_id=\"z\",name=\"x\"" },
};

START_TEST(labels_are_distinct_and_not_reserved)
{
	json_t *object = json_loads(labels[_i].json, 0, NULL);
	struct evbuffer *out = evbuffer_new();

	ck_assert_int_eq(prom_put_labels(out, object), 0);
	evbuffer_add(out, "", 1);
	ck_assert_str_eq((const char *)evbuffer_pullup(out, -1), labels[_i].expected);
	evbuffer_free(out);
	json_decref(object);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_loop_test(tests, names_follow_the_conventions, 0,
			    sizeof(names) / sizeof(names[0]));
	tcase_add_loop_test(tests, the_longest_name_keeps_its_suffix, 0, 5);
	tcase_add_loop_test(tests, labels_are_distinct_and_not_reserved, 0,
			    sizeof(labels) / sizeof(labels[0]));
}
