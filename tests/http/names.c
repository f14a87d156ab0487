/* Tests how names and labels are spelled for Prometheus. */
#include "daemon/serve/prometheus/name.h"
#include "tests/unit.h"

#include <stdlib.h>
#include <string.h>

static const struct {
	const char *name, *unit;
	enum metric_type type;
	const char *expected;
} names[] = {
	{ "gc.pause", "ns", METRIC_HISTOGRAM, "gc_pause_seconds" },
	{ "requests", NULL, METRIC_COUNTER, "requests_total" },
	{ "requests.total", "", METRIC_COUNTER, "requests_total" },
	{ "total", NULL, METRIC_COUNTER, "total_total" },
	{ "rows.read", "rows", METRIC_COUNTER, "rows_read_total" },
	{ "gc.alloc", "bytes", METRIC_COUNTER, "gc_alloc_bytes_total" },
	{ "alloc.bytes.total", "bytes", METRIC_COUNTER, "alloc_bytes_total" },
	{ "wait.ns", "ns", METRIC_COUNTER, "wait_seconds_total" },
	{ "wait_ms", "ms", METRIC_GAUGE, "wait_seconds" },
	{ "wait", "ns nanoseconds", METRIC_GAUGE, "wait" },
	{ "heapSize", "MiB", METRIC_GAUGE, "heap_size_bytes" },
	{ "cache.fill", "%", METRIC_GAUGE, "cache_fill_ratio" },
	{ "thread.count", NULL, METRIC_GAUGE, "thread_count_value" },
	{ "batch.total", NULL, METRIC_HISTOGRAM, "batch_total_value" },
	{ "__a--b/c__", NULL, METRIC_GAUGE, "a_b_c" },
	{ "5xx", NULL, METRIC_COUNTER, "_5xx_total" },
	{ "caf\u00e9.\u5ef6x", NULL, METRIC_GAUGE, "caf_ue9_u5ef6_x" },
	{ "<>", NULL, METRIC_GAUGE, "unnamed" },
	{ "up", NULL, METRIC_GAUGE, "exported_up" },
	{ "statd.clients", NULL, METRIC_GAUGE, "exported_statd_clients" },
	{ "statd", NULL, METRIC_COUNTER, "exported_statd_total" },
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
	prom_name(name, given, prom_unit("ns"), METRIC_COUNTER, false);
	ck_assert_str_eq(name + strlen(name) - strlen("_seconds_total"), "_seconds_total");
}
END_TEST

static const struct {
	struct shm_label given[4];
	const char *expected;
} labels[] = {
	{ { { "b", "1" }, { "a", "2" } }, "a 2 b 1 " },
	{ { { "empty", "" }, { "k", "v" } }, "k v " },
	{ { { "a_b", "2" }, { "a.b", "1" }, { "a_b_2", "3" } }, "a_b 1 a_b_2 2 a_b_2_2 3 " },
	{ { { "le", "1" }, { "exported_le", "2" } }, "exported_le 2 exported_le_2 1 " },
	{ { { "__name__", "x" }, { "App", "y" }, { "statd_id", "z" } },
	  "exported_app y exported_statd_id z name x " },
};

/* One after another, as in a scrape, where each may reuse the keys of the one before. */
START_TEST(labels_are_distinct_and_not_reserved)
{
	struct prom_keys *keys = calloc(1, sizeof(*keys));

	for (size_t n = 0; n < 2 * sizeof(labels) / sizeof(*labels); n++) {
		struct metric metric = { .labels = labels[n / 2].given };
		struct buffer out = { 0 };

		while (metric.labels[metric.n_labels].key)
			metric.n_labels++;
		prom_put_labels(&out, keys, &metric);
		for (char *nul; (nul = memchr(out.data, 0, out.size));)
			*nul = ' ';
		ck_assert_str_eq(out.data, labels[n / 2].expected);
		buffer_done(&out);
	}
	free(keys);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_loop_test(tests, names_follow_the_conventions, 0,
			    sizeof(names) / sizeof(names[0]));
	tcase_add_loop_test(tests, the_longest_name_keeps_its_suffix, 0, 5);
	tcase_add_test(tests, labels_are_distinct_and_not_reserved);
}
