#include "ctl/check/verdict.h"
#include "tests/ctl/literal.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

static const char pauses[] =
	"{'rows':[{'app':'db','name':'gc.a','kind':'phase','over':{'total':{'p99':1000000,'count':"
	"3}}},"
	"{'app':'db','name':'gc.b','kind':'phase','over':{'total':{'p99':7200000,'count':1}}},"
	"{'app':'db','name':'gc.c','kind':'phase','over':{'total':{'p99':null,'count':0}}},"
	"{'app':'db','name':'gc.n','kind':'counter','over':{'total':{'sum':9007199254740993}}}]}";

static void expect(const char *expression, const char *reply_text, enum level level,
		   const char *text)
{
	json_t *reply = literal(reply_text);
	char why[CONDITION_WHY_SIZE];
	struct condition condition;
	struct verdict verdict;

	ck_assert_msg(condition_parse(expression, &condition, why) == 0, "%s: %s", expression, why);
	verdict = verdict_of_reply(&condition, LEVEL_CRITICAL, reply);
	ck_assert_msg(verdict.level == level, "%s: %s: %s", expression, level_name(verdict.level),
		      verdict.text);
	if (text)
		ck_assert_str_eq(verdict.text, text);
	verdict_done(&verdict);
	condition_done(&condition);
	json_decref(reply);
}

START_TEST(an_expression_is_split_outside_labels_and_classes)
{
	static const struct {
		const char *text;
		enum subject subject;
		const char *name, *field, *horizon, *limit;
	} cases[] = {
		{ "gc.pause:p99:1m < 5ms", SUBJECT_SERIES, "gc.pause", "p99", "1m", "5ms" },
		{ " gc : P99.9 : TOTAL<=5 ms ", SUBJECT_SERIES, "gc", "p999", "total", "5 ms" },
		{ "depth<-3", SUBJECT_SERIES, "depth", "value", "total", "-3" },
		{ "hit.ratio:1m>90%", SUBJECT_SERIES, "hit.ratio", "value", "1m", "90%" },
		{ "io{k=\"a:}<\\\"\",n!=3}:rate != 1MiB/s", SUBJECT_SERIES,
		  "io{k=\"a:}<\\\"\",n!=3}", "rate", "total", "1MiB" },
		{ "q[!:]<a>:sum == 0", SUBJECT_SERIES, "q[!:]<a>", "sum", "total", "0" },
		{ "mmu:1s > 0.7", SUBJECT_MMU, NULL, NULL, "total", "0.7" },
		{ "mmu:10ms:1m > 70%", SUBJECT_MMU, NULL, NULL, "1m", "70%" },
		{ "mmu:sum > 7", SUBJECT_SERIES, "mmu", "sum", "total", "7" },
		{ "state:idle:10s < 0.2", SUBJECT_STATE, "idle", NULL, "10s", "0.2" },
		{ "state:10s < 2", SUBJECT_SERIES, "state", "value", "10s", "2" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		char why[CONDITION_WHY_SIZE];
		struct condition condition;

		ck_assert_msg(condition_parse(cases[i].text, &condition, why) == 0, "%s: %s",
			      cases[i].text, why);
		ck_assert_int_eq(condition.subject, cases[i].subject);
		ck_assert_pstr_eq(condition.name, cases[i].name);
		ck_assert_pstr_eq(condition.field ? condition.field->name : NULL, cases[i].field);
		ck_assert_str_eq(condition.horizon, cases[i].horizon);
		ck_assert_str_eq(condition.limit, cases[i].limit);
		condition_done(&condition);
	}
}
END_TEST

START_TEST(a_refusal_names_the_cause)
{
	static const char *const cases[][2] = {
		{ "gc.pause:p99", "expected a comparison" },
		{ "< 5", "nothing to check" },
		{ "a => 5", "not '=>'" },
		{ "a:p95 < 5", "not 'p95'" },
		{ "a:sum:2m < 5", "not '2m'" },
		{ "a:sum:1m:x < 5", "too many colons" },
		{ "a:sum <", "expected a limit" },
		{ "a:sum < 1,000", "not '1,000'" },
		{ "a:sum < nan", "not 'nan'" },
		{ "a:sum < 5/s", "no rate" },
		{ "mmu > 0.7", "needs a window" },
		{ "mmu:10ms > 70", "0.7 or 70%" },
		{ ":sum < 1", "bad pattern" },
		{ "\xff < 1", "UTF-8" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		char why[CONDITION_WHY_SIZE] = "";
		struct condition condition;

		ck_assert_msg(condition_parse(cases[i][0], &condition, why) < 0 &&
				      strstr(why, cases[i][1]),
			      "%s: %s", cases[i][0], why);
		condition_done(&condition);
	}
}
END_TEST

START_TEST(the_worst_match_counts)
{
	expect("gc:p99 < 5ms", pauses, LEVEL_CRITICAL,
	       "gc:p99 is 7.2 ms, not < 5ms (gc.b of db; the worst of 2; 1 with no value)");
	expect("gc:p99 > 1us", pauses, LEVEL_OK,
	       "gc:p99 is 1 ms (gc.a of db; the worst of 2; 1 with no value)");
	expect("gc:count == 3", pauses, LEVEL_CRITICAL,
	       "gc:count is 0, not == 3 (gc.c of db; 2 of 3 fail)");
	expect("gc:p99 < 7.2ms", pauses, LEVEL_CRITICAL, NULL);
	expect("gc:p99 <= 7.2ms", pauses, LEVEL_OK, NULL);
}
END_TEST

START_TEST(integers_are_compared_exactly)
{
	expect("gc:sum > 9007199254740992", pauses, LEVEL_OK, NULL);
	expect("gc:sum != 9007199254740993", pauses, LEVEL_CRITICAL, NULL);
}
END_TEST

START_TEST(a_percentage_equals_its_fraction)
{
	for (int percent = 1; percent < 100; percent++) {
		char expression[32], reply[128];

		(void)snprintf(expression, sizeof(expression), "r == %d.1%%", percent);
		(void)snprintf(reply, sizeof(reply),
			       "{'rows':[{'kind':'ratio','over':{'total':{'value':0.%02d1}}}]}",
			       percent);
		expect(expression, reply, LEVEL_OK, NULL);
	}
}
END_TEST

START_TEST(a_limit_is_converted_to_the_series_unit)
{
	static const char lag[] =
		"{'rows':[{'app':'db','name':'lag','kind':'gauge','unit':'ms','value':1500}]}";

	expect("lag < 2s", lag, LEVEL_OK, "lag is 1,500 ms (db)");
	expect("lag < 1.5s", lag, LEVEL_CRITICAL, NULL);
	expect("lag < 1501", lag, LEVEL_OK, NULL);
	expect("lag < 2GiB", lag, LEVEL_UNKNOWN,
	       "lag: the limit 2GiB does not fit the value of lag, which is in ms");
}
END_TEST

START_TEST(what_is_not_known_is_never_ok)
{
	static const char missed[] = "{'rows':[{'app':'db','over':{'total':{'exact':false,"
				     "'mmu':[{'window_ns':10000000,'value':0.8}]}}}]}";

	expect("gone:sum < 1", "{'rows':[]}", LEVEL_UNKNOWN, "gone:sum: no series matches");
	expect("p:p99 < 1", "{'rows':[{'kind':'phase','over':{'total':{'p99':null}}}]}",
	       LEVEL_UNKNOWN, "p:p99: it has no value over total");
	expect("gc:numerator < 1", pauses, LEVEL_UNKNOWN, NULL);
	expect("mmu:10ms > 0.7", missed, LEVEL_UNKNOWN,
	       "mmu:10ms is 80.0 % (db; not exact, as pauses were missed)");
	expect("mmu:10ms > 0.9", missed, LEVEL_CRITICAL, NULL);
	expect("mmu:20ms > 0.1", missed, LEVEL_UNKNOWN, NULL);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, an_expression_is_split_outside_labels_and_classes);
	tcase_add_test(tests, a_refusal_names_the_cause);
	tcase_add_test(tests, the_worst_match_counts);
	tcase_add_test(tests, integers_are_compared_exactly);
	tcase_add_test(tests, a_percentage_equals_its_fraction);
	tcase_add_test(tests, a_limit_is_converted_to_the_series_unit);
	tcase_add_test(tests, what_is_not_known_is_never_ok);
}
