/* Patterns, and the rules file as a client reads it. */
#include "base/pattern.h"
#include "proto/rules.h"
#include "tests/unit.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

static const struct shm_label labels[] = {
	{ "kind", "young" },
	{ "odd", "a \"b\",\\ }\n" },
	{ "raw", "\\xff" },
};

static const struct {
	const char *pattern, *name;
	bool matches;
} cases[] = {
	{ "gc", "gc", true },
	{ "gc", "gc.pause.young", true },
	{ "gc", "gcc", false },
	{ "gc.pause", "gc", false },
	{ "gc.", "gc.pause", true },
	{ "gc.", "gc", false },
	{ "gc.*", "gc.pause.young", true },
	{ "gc.*", "gc", false },
	{ "*.pause", "gc.pause.young", false },
	{ "GC", "gc", false },
	{ "caf?", "caf\xc3\xa9", true },
	{ "caf??", "caf\xc3\xa9", false },
	{ "caf[\xc3\xa0-\xc3\xbf]", "caf\xc3\xa9", true },
	{ "a[x-]", "a-", true },
	{ "a[^x]", "ax", false },
	{ "gc{kind=\"young\"}", "gc.pause", true },
	{ "gc{kind=young}", "gc", true },
	{ "gc{ kind = young , raw != x, }", "gc", true },
	{ "gc{kind=youn}", "gc", false },
	{ "gc{kind!=young}", "gc", false },
	{ "gc{kind=young,raw=x}", "gc", false },
	{ "gc{absent=\"\"}", "gc", true },
	{ "gc{absent!=x}", "gc", true },
	{ "gc{}", "gc", true },
	{ "{kind=young}", "anything", true },
	{ "*{odd=\"a \\\"b\\\",\\\\ }\\n\"}", "gc", true },
	{ "*{raw=\"\\xff\"}", "gc", true },
	{ "*{raw=\"\\\\xff\"}", "gc", true },
};

START_TEST(a_pattern_selects_by_name_and_labels)
{
	ck_assert_ptr_null(pattern_fault(cases[_i].pattern));
	ck_assert_int_eq(pattern_match(cases[_i].pattern, cases[_i].name, labels, COUNT(labels)),
			 cases[_i].matches);
}
END_TEST

static const struct {
	const char *pattern, *fault;
} faults[] = {
	{ "", "empty" },
	{ "gc pause", "space" },
	{ "gc[a", "no ]" },
	{ "gc*[]", "empty []" },
	{ "gc[[:digit:]]", "range" },
	{ "gc}", "no {" },
	{ "gc{kind=young", "no }" },
	{ "gc{kind}", "key=" },
	{ "gc{=a}", "key=" },
	{ "gc{kind=\"young}", "quote" },
	{ "gc{kind=\"young\\", "quote" },
	{ "gc{kind=~\"y.*\"}", "~" },
	{ "gc{kind=young x=y}", "comma" },
	{ "gc{kind=young}x", "after" },
};

START_TEST(a_bad_pattern_is_explained_and_matches_nothing)
{
	const char *fault = pattern_fault(faults[_i].pattern);

	ck_assert_ptr_nonnull(fault);
	ck_assert_ptr_nonnull(strstr(fault, faults[_i].fault));
	ck_assert(!pattern_match(faults[_i].pattern, "gc", labels, COUNT(labels)));
}
END_TEST

START_TEST(equalities_are_given_unescaped)
{
	const char *pattern = "gc{ a!=1, b = x\\n , c=\"\\\"y\\n\", }";
	char key[SHM_NAME_MAX + 1], value[SHM_VALUE_MAX + 1];

	ck_assert(pattern_equality(pattern, 0, key, value));
	ck_assert_str_eq(key, "b");
	ck_assert_str_eq(value, "x\\n");
	ck_assert(pattern_equality(pattern, 1, key, value));
	ck_assert_str_eq(key, "c");
	ck_assert_str_eq(value, "\"y\n");
	ck_assert(!pattern_equality(pattern, 2, key, value));
	ck_assert(!pattern_equality("gc", 0, key, value));
}
END_TEST

static void join_random(char *out, const char *const *parts, int n_parts, uint64_t *seed)
{
	for (uint64_t n = 1 + unit_random_below(seed, 7); n > 0; n--)
		out = stpcpy(out, parts[unit_random_below(seed, (uint64_t)n_parts)]);
}

START_TEST(globs_agree_with_fnmatch)
{
	static const char *const letters[] = { "a", "b", "c", "." };
	static const char *const parts[] = {
		"a", "b", ".", "*", "*", "?", "[ab]", "[!a]", "[b-c]"
	};
	uint64_t seed = 1, matched = 0;
	char pattern[64], name[64];

	for (int i = 0; i < 200000; i++) {
		bool matches;

		join_random(pattern, parts, COUNT(parts), &seed);
		join_random(name, letters, COUNT(letters), &seed);
		if (!strpbrk(pattern, "*?["))
			continue;
		matches = pattern_match(pattern, name, NULL, 0);
		if (matches != (fnmatch(pattern, name, 0) == 0) ||
		    (matches && strncmp(pattern, name, pattern_prefix_length(pattern)) != 0))
			ck_abort_msg("%s on %s", pattern, name);
		matched += matches;
	}
	ck_assert_uint_gt(matched, 5000);
}
END_TEST

START_TEST(many_stars_take_no_exponential_time)
{
	char pattern[202] = "", name[SHM_NAME_MAX + 1] = "";

	for (size_t i = 0; i < 200; i++)
		pattern[i] = i % 2 ? 'a' : '*';
	memset(name, 'a', SHM_NAME_MAX);
	ck_assert(pattern_match(pattern, name, NULL, 0));
	pattern[200] = 'b';
	ck_assert(!pattern_match(pattern, name, NULL, 0));
}
END_TEST

static const struct shm_subject subject = {
	.uid = 1000,
	.pid = 7,
	.app = "my\tapp",
	.kind = SHM_PHASE,
	.name = "gc.pause",
	.labels = labels,
	.n_labels = COUNT(labels),
};

/* Spelled out, and not by SHM_RULES_HEAD: clients that are out there read just this. */
#define V1 "statd-rules\t1\n"

static const struct {
	const char *text;
	struct shm_switches expected;
} files[] = {
	{ "", { true, false } },
	{ V1, { true, false } },
	{ V1 "disable\n", { false, false } },
	{ V1 "disable\tmatch=gc\ntrace\tmatch=io\tmatch=gc.*\n", { false, true } },
	{ V1 "disable\tmatch=*\nenable\tmatch=gc\n", { true, false } },
	{ V1 "enable\tmatch=gc\ndisable\tmatch=*\n", { false, false } },
	{ V1 "trace\nuntrace\tmatch=gc{kind=young}\n", { true, false } },
	{ V1 "disable\tmatch=gc\texclude=*.pause\n", { true, false } },
	{ V1 "disable\tuid=1000\tpid=7\tapp=my\\tapp\tmatch=gc\n", { false, false } },
	{ V1 "disable\tuid=1001\ntrace\tuid=100\n", { true, false } },
	{ V1 "disable\tuid=4294968296\ntrace\tuid=\n", { true, false } },
	{ V1 "disable\tpid=8\ntrace\tapp=my\n", { true, false } },
	{ V1 "sample\tmatch=gc\ndisabled\n\ndisable\tcgroup=x\ntrace\n", { true, true } },
	{ V1 "disable\tmatch=gc", { true, false } },
	{ "statd-rules\t2\ndisable\n", { true, false } },
};

/* With no NUL, and so that a sanitizer sees any read past the end. */
static struct shm_switches apply_copy(const char *text, size_t size)
{
	char *copy = malloc(size ? size : 1);
	struct shm_switches switches = shm_rules_apply(memcpy(copy, text, size), size, &subject);

	free(copy);
	return switches;
}

START_TEST(the_last_rule_that_selects_holds)
{
	struct shm_switches switches = apply_copy(files[_i].text, strlen(files[_i].text));

	ck_assert_int_eq(switches.enabled, files[_i].expected.enabled);
	ck_assert_int_eq(switches.traced, files[_i].expected.traced);
}
END_TEST

START_TEST(nothing_after_another_users_uid_touches_us)
{
	static const char *const parts[] = { "\tmatch=", "\texclude=", "\tuid=1000", "\tapp=",
					     "*",	 "gc",	       "{",	     "}",
					     "[",	 "\"",	       "\\",	     "k=" };
	uint64_t seed = 2;

	for (int i = 0; i < 50000; i++) {
		char tail[128], text[512];
		struct shm_switches switches;

		join_random(tail, parts, COUNT(parts), &seed);
		switches = apply_copy(
			text, (size_t)sprintf(text, V1 "disable\tuid=1%s\ntrace%s\n", tail, tail));
		if (!switches.enabled)
			ck_abort_msg("%s", text);
	}
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_loop_test(tests, a_pattern_selects_by_name_and_labels, 0, COUNT(cases));
	tcase_add_loop_test(tests, a_bad_pattern_is_explained_and_matches_nothing, 0,
			    COUNT(faults));
	tcase_add_test(tests, equalities_are_given_unescaped);
	tcase_add_test(tests, globs_agree_with_fnmatch);
	tcase_add_test(tests, many_stars_take_no_exponential_time);
	tcase_add_loop_test(tests, the_last_rule_that_selects_holds, 0, COUNT(files));
	tcase_add_test(tests, nothing_after_another_users_uid_touches_us);
}
