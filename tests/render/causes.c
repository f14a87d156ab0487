/* tests/render/causes.c: which part of a slow phase is named, and how the phase is drawn. */
#include "ctl/client/row.h"
#include "ctl/render/cause.h"
#include "ctl/render/worst.h"
#include "ctl/trace/parts.h"
#include "tests/ctl/literal.h"

/* Times are in us. */
#define PART(kind, name, start, length)                                                            \
	"{'kind':'" kind "','name':'" name "','tid':9,'start_ns':" #start "e3,'ns':" #length "e3}" \
	","
#define MEDIAN(name, p50) "{'app':'db','name':'" name "','over':{'total':{'p50':" #p50 "e3}}},"

/* `items` has a comma after each. */
static json_t *list_of(const char *items)
{
	char *text;
	json_t *list;

	ck_assert_int_gt(asprintf(&text, "[%snull]", items), 0);
	list = literal(text);
	json_array_remove(list, json_array_size(list) - 1);
	free(text);
	return list;
}

static json_t *request_with(const char *parts)
{
	json_t *row =
		literal("{'name':'req','kind':'phase','app':'db','pid':7,'tid':9,'thread':'w',"
			"'value':100000,'time':1773457925,'tag':'18446744073709551615',"
			"'complete':true}");

	json_object_set_new(row, "parts", list_of(parts));
	return row;
}

static void expect_cause(json_t *row, const char *expected)
{
	json_t *medians = json_pack("{s:o}", "rows",
				    list_of(MEDIAN("exec", 60) MEDIAN("queue", 2) MEDIAN("gc", 10)
						    MEDIAN("parse", 4) MEDIAN("quick", 5)
							    MEDIAN("slow", 70)));
	struct cause cause = cause_find(row, medians);
	char *text = cause_text(&cause, row, true);

	ck_assert_str_eq(text, expected);
	free(text);
	json_decref(medians);
	json_decref(row);
}

START_TEST(each_planted_cause_is_named)
{
	expect_cause(request_with(PART("phase", "exec", 0, 100) PART("pause", "gc", 20, 40)),
		     "the pause gc, 40 us of 100 us, 4 times its median of 10 us");
	expect_cause(request_with(PART("phase", "queue", 0, 38) PART("phase", "exec", 38, 62)),
		     "the phase queue, 38 us of 100 us, 19 times its median of 2 us");
	expect_cause(request_with(PART("phase", "exec", 0, 100) PART("state", "run", 0, 10) PART(
			     "state", "lock", 10, 90) PART("blocked", "", 11, 88)),
		     "the phase exec, 100 us of 100 us, 1.67 times its median of 60 us, mostly "
		     "blocked in "
		     "the state lock");
	expect_cause(request_with(PART("phase", "exec", 0, 100) PART("phase", "parse", 0, 40)
					  PART("phase", "parse", 50, 40)),
		     "the phase parse, 80 us of 100 us in 2 parts, on average 10 times its median "
		     "of 4 us");
	expect_cause(request_with(PART("state", "run", 0, 100) PART("preempted", "", 10, 70)),
		     "being preempted, 70 us of 100 us");
	expect_cause(request_with(PART("state", "other", 0, 100) PART("phase", "parse", 0, 30)),
		     "time that no part explains, 70 us of 100 us");
}
END_TEST

static json_t *named(const char *name, json_t *row)
{
	json_object_set_new(row, "name", json_string(name));
	return row;
}

START_TEST(what_is_usual_is_not_the_cause)
{
	/* Time outside its phases is usual for this one. */
	expect_cause(named("slow", request_with(PART("phase", "queue", 0, 34)
							PART("state", "run", 0, 100))),
		     "the phase queue, 34 us of 100 us, 17 times its median of 2 us, mostly in the "
		     "state run");
	/* A part that took its usual time, but is not usually there. */
	expect_cause(named("quick",
			   request_with(PART("phase", "exec", 0, 60) PART("state", "run", 60, 40))),
		     "the phase exec, 60 us of 100 us, as long as its median of 60 us");
	/* The same inside a phase, which is then the slow one. */
	expect_cause(named("quick", request_with(PART("phase", "queue", 0, 62)
							 PART("phase", "exec", 1, 60))),
		     "the phase queue, 62 us of 100 us, 31 times its median of 2 us, mostly in the "
		     "phase exec");
	/* Nothing stands out. */
	expect_cause(request_with(PART("phase", "slow", 0, 70) PART("phase", "gc", 70, 12)
					  PART("phase", "quick", 82, 10)),
		     "the phase slow, 70 us of 100 us, as long as its median of 70 us");
}
END_TEST

START_TEST(the_hot_function_is_named_beside_the_state)
{
	json_t *row = request_with(PART("phase", "parse", 0, 100) PART("state", "run", 0, 100));

	json_object_set_new(
		row, "stacks",
		literal("[{'frames':['a'],'samples':1},{'frames':['lex','main'],'samples':7}]"));
	expect_cause(row, "the phase parse, 100 us of 100 us, 25 times its median of 4 us, mostly "
			  "in the state run; 7 of 8 stack samples are in lex");
}
END_TEST

START_TEST(a_pause_is_explained_by_its_own_phases)
{
	json_t *row = request_with(PART("pause", "gc", 0, 100) PART("pause", "gc.mark", 0, 80)
					   PART("phase", "gc.mark.roots", 5, 70));

	json_object_set_new(row, "phase_kind", json_string("pause"));
	expect_cause(row, "the phase gc.mark.roots, 70 us of 100 us");
}
END_TEST

START_TEST(what_is_unexplained_is_what_no_part_covers)
{
	uint64_t seed = 3;

	for (int round = 0; round < 300; round++) {
		json_t *row = request_with("");
		bool covered[100] = { false };
		int uncovered = 0;

		for (uint64_t n = unit_random_below(&seed, 8); n > 0; n--) {
			int start = (int)unit_random_below(&seed, 100);
			int length = (int)unit_random_below(&seed, (uint64_t)(101 - start));

			json_array_append_new(json_object_get(row, "parts"),
					      json_pack("{ss ss si si}", "kind",
							n % 2 ? "phase" : "stall", "name", "a",
							"start_ns", start * 1000, "ns",
							length * 1000));
			memset(covered + start, true, (size_t)length);
		}
		for (int i = 0; i < 100; i++)
			uncovered += !covered[i];
		ck_assert_double_eq(cause_find(row, NULL).unexplained_ns, uncovered * 1000);
		json_decref(row);
	}
}
END_TEST

#define HANDED_OVER "{'kind':'phase','name':'queue','tid':8,'thread':'io','start_ns':0,'ns':3e4},"
#define MANY_PARTS                   \
	PART("pause", "gc", 50, 40)  \
	PART("state", "run", 30, 70) \
	PART("phase", "parse", 30, 1) PART("phase", "exec", 30, 60) HANDED_OVER

START_TEST(the_waterfall_nests_phases_and_ends_with_the_cause)
{
	json_t *row = request_with(MANY_PARTS);
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);

	ck_assert_int_eq(setenv("TZ", "CET-1", 1), 0);
	json_object_set_new(row, "complete", json_false());
	json_object_set_new(
		row, "stacks",
		literal("[{'frames':['a'],'samples':1},{'frames':['mark','main'],'samples':7}]"));
	json_object_set_new(row, "throttled", literal("{'ns':8e7,'from':5,'to':7}"));
	worst_print_parts(out, row, NULL, 60);
	ck_assert_int_eq(fclose(out), 0);
	/* clang-format off */
	ck_assert_msg(strcmp(text,
		"req of db pid 7 tid 9 (w): 100 us, ended 2026-03-14 04:12:05.0 CET, tag 18446744073709551615\n"
		"\n"
		"KIND   NAME     ON THREAD  START   TIME   SHARE\n"
		"phase  queue    io (8)      0 ns  30 us  30.0 %  ###\n"
		"phase  exec                30 us  60 us  60.0 %     ######\n"
		"phase    parse             30 us   1 us   1.0 %     #\n"
		"state  run                 30 us  70 us  70.0 %     =======\n"
		"pause  gc                  50 us  40 us  40.0 %       !!!!\n"
		"\n"
		"SAMPLES  STACK, INNERMOST FIRST\n"
		"      7  mark\n"
		"         main\n"
		"      1  a\n"
		"\n"
		"Unexplained: 0 ns (0.0 %).\n"
		"Its cgroup was throttled for 80 ms of the 2 s that it lies in.\n"
		"Incomplete: some of its parts were not recorded.\n"
		"Main cause: the pause gc, 40 us of 100 us.\n") == 0, "it printed:\n%s", text);
	/* clang-format on */
	free(text);
	json_decref(row);
}
END_TEST

START_TEST(the_trace_has_a_slice_for_each_part)
{
	json_t *row = request_with(MANY_PARTS), *trace = parts_trace(row), *event;
	struct buffer slices = { 0 };
	size_t i;

	json_array_foreach(json_object_get(trace, "traceEvents"), i, event)
		if (strcmp(row_text(event, "ph"), "M") != 0)
			buffer_add_format(&slices, "%s %s %.0f @%g; ", row_text(event, "ph"),
					  row_text(event, "name"), row_number(event, "tid"),
					  row_number(event, "ts"));
	ck_assert_str_eq(slices.data,
			 "b queue 9 @0; e queue 9 @30; X parse 9 @30; b gc 9 @50; e gc 9 @90; "
			 "X exec 9 @30; X run 100000009 @30; X req 9 @0; ");
	buffer_done(&slices);
	json_decref(trace);
	json_decref(row);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, each_planted_cause_is_named);
	tcase_add_test(tests, what_is_usual_is_not_the_cause);
	tcase_add_test(tests, the_hot_function_is_named_beside_the_state);
	tcase_add_test(tests, a_pause_is_explained_by_its_own_phases);
	tcase_add_test(tests, what_is_unexplained_is_what_no_part_covers);
	tcase_add_test(tests, the_waterfall_nests_phases_and_ends_with_the_cause);
	tcase_add_test(tests, the_trace_has_a_slice_for_each_part);
}
