/* The expressions of check, and their verdicts on replies that are given. */
#include "ctl/check/verdict.h"
#include "tests/ctl/literal.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

static const char pauses[] =
	"{'rows':[{'app':'db','name':'gc.a','kind':'phase','over':{'total':{'p99':1000000,'count':"
	"3}}},"
	"{'app':'db','name':'gc.b','kind':'phase','over':{'total':{'p99':7200000,'count':1}}},"
	"{'app':'db','name':'gc.c','kind':'phase','over':{'total':{'p99':null,'count':0}}},"
	"{'app':'db','name':'gc.n','kind':'counter','over':{'total':{'sum':9007199254740993}}}]}";

static void answer(void *reply, const json_t *request, struct buffer *out)
{
	char *text = json_dumps(reply, JSON_COMPACT | JSON_EMBED);

	(void)request;
	buffer_add_format(out, "{\"ok\":true,%s}\n", text);
	free(text);
}

static void expect(const char *expression, const char *reply_text, enum level level,
		   const char *text)
{
	json_t *reply = literal(reply_text);
	struct connection *connection =
		connection_open_local(&(struct responder){ answer, NULL, reply });
	char why[CONDITION_WHY_SIZE];
	struct condition condition;
	struct verdict verdict;

	ck_assert_msg(condition_parse(expression, &condition, why) == 0, "%s: %s", expression, why);
	verdict = verdict_ask(connection, &condition, LEVEL_CRITICAL, &(struct scope){ 0 });
	ck_assert_msg(verdict.level == level, "%s: %s: %s", expression, level_name(verdict.level),
		      verdict.text);
	if (text)
		ck_assert_msg(strstr(verdict.text, text), "%s: %s", expression, verdict.text);
	verdict_done(&verdict);
	condition_done(&condition);
	connection_close(connection);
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
		ck_assert_pstr_eq(*condition.field.name ? condition.field.name : NULL,
				  cases[i].field);
		ck_assert_str_eq(horizon_name(condition.horizon), cases[i].horizon);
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
		{ "a:p101x < 5", "not 'p101x'" },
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
	static const char large[] =
		"{'rows':[{'kind':'counter','over':{'total':{'sum':9007199254740993}}}]}";

	expect("gc.n:sum > 9007199254740992", large, LEVEL_OK, NULL);
	expect("gc.n:sum != 9007199254740993", large, LEVEL_CRITICAL, NULL);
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
	static const char lag[] = "{'rows':[{'app':'db','name':'lag','kind':'gauge','unit':'ms','"
				  "value':1500,'over':{'total':{}}}]}";

	expect("lag < 2s", lag, LEVEL_OK, "lag is 1,500 ms (db)");
	expect("lag < 1.5s", lag, LEVEL_CRITICAL, NULL);
	expect("lag < 1501", lag, LEVEL_OK, NULL);
	expect("lag < 2GiB", lag, LEVEL_UNKNOWN,
	       "lag: the limit 2GiB does not fit the value of lag, which is in ms");
}
END_TEST

START_TEST(what_is_not_known_is_never_ok)
{
	static const char missed[] =
		"{'rows':[{'app':'db','over':{'total':{'seconds':1,"
		"'mmu':[{'window_ns':10000000,'value':0.8,'exact':false}]}}}]}";

	expect("gone:sum < 1", "{'rows':[]}", LEVEL_UNKNOWN, "gone:sum: no series matches");
	expect("p:p99 < 1", "{'rows':[{'kind':'phase','over':{'total':{'p99':null,'count':0}}}]}",
	       LEVEL_UNKNOWN, "p:p99: it has no value over total");
	expect("gc:numerator < 1", pauses, LEVEL_UNKNOWN, NULL);
	expect("mmu:10ms > 0.7", missed, LEVEL_UNKNOWN,
	       "mmu:10ms is 80.0 % (db; not exact, as pauses were missed)");
	expect("mmu:10ms > 0.9", missed, LEVEL_CRITICAL, NULL);
	expect("mmu:20ms > 0.1", missed, LEVEL_UNKNOWN, NULL);
}
END_TEST

/* Each reply has one sound row, and one of another app with these members. */
START_TEST(one_doubtful_row_keeps_a_check_from_being_ok)
{
	static const char *const cases[][3] = {
		{ "c:sum < 9", "'kind':'counter','alive':false,'over':{'total':{'sum':1}}",
		  "b has ended" },
		{ "c:sum < 9", "'kind':'counter','enabled':false,'over':{'total':{'sum':1}}",
		  "disabled" },
		{ "c:sum < 9", "'kind':'counter','over':{'total':{'sum':1,'missing':'disabled'}}",
		  "for a part" },
		{ "c:sum < 9", "'kind':'counter','over':{'total':{'sum':1,'missing':'stray'}}",
		  "missing: stray" },
		{ "c:sum < 9", "'kind':'counter','tid':null,'over':{'total':{'sum':1}}",
		  "threads are merged" },
		{ "c:sum < 9",
		  "'kind':'counter','labels':{'overflow':'true'},'over':{'total':{'sum':1}}",
		  "past the limit" },
		{ "c:sum:1s < 9", "'kind':'counter','over':{'1s':{'sum':1,'seconds':5}}",
		  "1s holds 5 s" },
		{ "c:sum:1s < 9", "'kind':'counter','over':{}", "not kept" },
		{ "c:rate_max < 9", "'kind':'counter','over':{'total':{'rate_max':1,'gap':true}}",
		  "was away" },
		{ "c:rate_max < 9", "'kind':'counter','over':{'total':{'rate_max':null}}",
		  "not known for b" },
		{ "c:p99 < 9", "'kind':'phase','over':{'total':{'p99':null,'count':5}}",
		  "not known for b" },
		{ "c:p99 < 1005",
		  "'kind':'phase','over':{'total':{'p99':1003,'count':500,'min':1,'max':2000}}",
		  "anywhere from" },
		{ "c:max < 9",
		  "'kind':'phase','phase_kind':'stall','open':1,'oldest_open_ns':null,'over':{'"
		  "total':{'max':1}}",
		  "of unknown age" },
		{ "c:value:1s < 9", "'kind':'gauge','value':1,'over':{'1s':{}}", "of the present" },
		{ "c < 9", "'kind':'gauge','value':null,'over':{'total':{}}", "not known for b" },
		{ "c < 9",
		  "'kind':'ratio','over':{'total':{'value':null,'numerator':3,'denominator':0}}",
		  "not known for b" },
		{ "mmu:1s > 0.5",
		  "'over':{'total':{'seconds':0.2,'mmu':[{'window_ns':1000000000,'value':0.8}]}}",
		  "less than the window" },
		{ "mmu:1s > 0.5",
		  "'worst_thread':{},'over':{'total':{'seconds':2,'mmu':[{'window_ns':1000000000,'"
		  "value':1}]}}",
		  "threads stalled" },
	};
	static const char sound[] =
		"{'app':'a','name':'c','kind':'counter','over':{'1s':{'sum':1},'total':{'sum':1,"
		"'rate_max':1,'seconds':2,'mmu':[{'window_ns':1000000000,'value':1}]}}},"
		"{'app':'a','name':'c.p','kind':'phase','over':{'1s':{'sum':1},'total':{'sum':1,'"
		"p99':1,"
		"'max':1,'count':1,'mmu':[{'window_ns':1000000000,'value':1}]}}},"
		"{'app':'a','name':'c.r','kind':'ratio','over':{'1s':{'value':1},'total':{'value':"
		"1,"
		"'mmu':[{'window_ns':1000000000,'value':1}]}}}";
	char reply[1024];

	for (size_t i = 0; i < COUNT(cases); i++) {
		(void)snprintf(reply, sizeof(reply), "{'rows':[%s]}", sound);
		expect(cases[i][0], reply, LEVEL_OK, NULL);
		(void)snprintf(reply, sizeof(reply), "{'stale':1,'rows':[%s]}", sound);
		expect(cases[i][0], reply, LEVEL_UNKNOWN, "stale");
		(void)snprintf(reply, sizeof(reply), "{'rows':[%s,{'app':'b','name':'c',%s}]}",
			       sound, cases[i][1]);
		expect(cases[i][0], reply, LEVEL_UNKNOWN, cases[i][2]);
	}
}
END_TEST

START_TEST(an_open_pause_counts_towards_the_max)
{
	static const char phases[] =
		"{'rows':[{'name':'a','kind':'phase','phase_kind':'pause','open':1,'oldest_open_ns'"
		":50,"
		"'over':{'total':{'count':0,'max':null}}},"
		"{'name':'b','kind':'phase','phase_kind':'concurrent','open':1,'oldest_open_ns':99,"
		"'over':{'total':{'count':1,'max':2}}}]}";

	expect("*:max < 50", phases, LEVEL_CRITICAL, "is 50 ns");
	expect("*:max < 51", phases, LEVEL_OK, NULL);
}
END_TEST

START_TEST(a_thread_that_was_never_in_a_state_has_none_of_it)
{
	static const char threads[] =
		"{'rows':[{'app':'a','tid':1,'over':{'total':{'thread_seconds':1,'counters':{}}}},"
		"{'app':'a','tid':2,'over':{'total':{'thread_seconds':1,'counters':{'busy':{'share'"
		":1}}}}},"
		"{'app':'b','tid':3,'over':{'total':{'thread_seconds':1,'counters':{}}}}]}";

	expect("state:busy > 50%", threads, LEVEL_CRITICAL, "tid 1; the worst of 2)");
	expect("state:bussy < 50%", threads, LEVEL_UNKNOWN, "no thread has been in that state");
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
	tcase_add_test(tests, one_doubtful_row_keeps_a_check_from_being_ok);
	tcase_add_test(tests, an_open_pause_counts_towards_the_max);
	tcase_add_test(tests, a_thread_that_was_never_in_a_state_has_none_of_it);
}
