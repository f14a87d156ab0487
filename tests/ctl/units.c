/* tests/ctl/units.c: numbers as people read and type them. */
#include "base/units.h"
#include "base/digits.h"
#include "base/suggest.h"
#include "tests/unit.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

struct shown {
	double value;
	const char *text;
};

struct parsed {
	const char *text;
	int64_t value; /* Or a negative errno. */
};

static void expect_shown(char *(*format)(char *out, double value), const struct shown *cases,
			 size_t n)
{
	char text[UNITS_SIZE];

	for (size_t i = 0; i < n; i++)
		ck_assert_str_eq(format(text, cases[i].value), cases[i].text);
	ck_assert_str_eq(format(text, NAN), "-");
	ck_assert_str_eq(format(text, -INFINITY), "-");
}

static void expect_parsed(int (*parse)(const char *text, int64_t *ret), const struct parsed *cases,
			  size_t n)
{
	for (size_t i = 0; i < n; i++) {
		int64_t value = 0;
		int r = parse(cases[i].text, &value);

		ck_assert_msg((r < 0 ? r : value) == cases[i].value, "'%s' gave %d, %" PRId64,
			      cases[i].text, r, value);
	}
}

START_TEST(numbers_are_grouped_and_keep_three_digits)
{
	static const struct shown cases[] = {
		{ 0, "0" },
		{ -0.0, "0" },
		{ 8.25, "8.25" },
		{ 99.96, "100" },
		{ 999.5, "1,000" },
		{ -1204877, "-1,204,877" },
		{ 0.003124, "0.00312" },
		{ 1e-9, "1e-09" },
		{ 0x1p53 - 1, "9,007,199,254,740,991" },
		{ 0x1p64, "1.84e+19" },
		{ 3.5e21, "3.5e+21" },
	};
	char text[UNITS_SIZE];

	expect_shown(units_number, cases, COUNT(cases));
	ck_assert_str_eq(units_integer(text, INT64_MIN), "-9,223,372,036,854,775,808");
	ck_assert_str_eq(units_exact(text, INT64_MAX, "rows"), "9,223,372,036,854,775,807 rows");
}
END_TEST

START_TEST(rounding_moves_on_to_the_next_unit)
{
	static const struct shown durations[] = {
		{ 0, "0 ns" },		 { 999, "999 ns" },	{ 999.6, "1 us" },
		{ 1.2e6, "1.2 ms" },	 { -1.2e6, "-1.2 ms" }, { 999999999, "1 s" },
		{ 59.94e9, "59.9 s" },	 { 59.96e9, "1m 00s" }, { 125e9, "2m 05s" },
		{ 3599.6e9, "1h 00m" },	 { 36e12, "10h 00m" },	{ 273.6e12, "3d 04h" },
		{ 0x1p63, "106,752 d" },
	};
	static const struct shown sizes[] = {
		{ 512, "512 B" },     { 1023, "1,023 B" },
		{ 1048575, "1 MiB" }, { 3.4 * 1048576, "3.4 MiB" },
		{ -2048, "-2 KiB" },  { 0x1p75, "32,768 EiB" },
	};

	expect_shown(units_duration, durations, COUNT(durations));
	expect_shown(units_bytes, sizes, COUNT(sizes));
}
END_TEST

START_TEST(a_share_is_never_rounded_to_all_or_nothing)
{
	static const struct shown cases[] = {
		{ 0, "0.0 %" },	  { 1e-7, "<0.1 %" },  { 0.122, "12.2 %" }, { 0.99999, ">99.9 %" },
		{ 1, "100.0 %" }, { 25, "2,500.0 %" }, { 1e30, "1e+32 %" },
	};

	expect_shown(units_percent, cases, COUNT(cases));
}
END_TEST

START_TEST(rates_follow_the_unit)
{
	char text[UNITS_SIZE];

	ck_assert_str_eq(units_rate(text, 3.4 * 1048576, "bytes"), "3.4 MiB/s");
	ck_assert_str_eq(units_rate(text, 64e9, "ns"), "64 s/s");
	ck_assert_str_eq(units_rate(text, 1204, NULL), "1,204/s");
	ck_assert_str_eq(units_rate(text, 40, "rows"), "40 rows/s");
	ck_assert_str_eq(units_rate(text, NAN, "rows"), "-");
}
END_TEST

static char *plain(char out[UNITS_SIZE], double value)
{
	*digits_general(out, value) = '\0';
	return out;
}

START_TEST(plain_numbers_read_back_exactly)
{
	char text[UNITS_SIZE];
	uint64_t seed = 1;

	ck_assert_str_eq(plain(text, 0.1), "0.1");
	ck_assert_str_eq(plain(text, 1e-5), "1e-05"); /* It may be a Prometheus label. */
	for (int i = 0; i < 5000; i++) {
		uint64_t bits = unit_random(&seed);
		double value;

		memcpy(&value, &bits, sizeof(value));
		if (isfinite(value) && strtod(plain(text, value), NULL) != value)
			ck_abort_msg("%a became %s", value, text);
	}
}
END_TEST

START_TEST(a_shown_duration_is_within_a_percent)
{
	uint64_t seed = 2;

	for (int i = 0; i < 5000; i++) {
		int64_t ns = (int64_t)(unit_random(&seed) >> (8 + unit_random_below(&seed, 56))),
			back;
		char text[UNITS_SIZE];

		if (units_parse_duration(units_duration(text, (double)ns), &back) < 0 ||
		    fabs((double)(back - ns)) > 0.011 * (double)ns)
			ck_abort_msg("%" PRId64 " became %s", ns, text);
	}
}
END_TEST

START_TEST(durations_and_sizes_are_parsed_exactly)
{
	static const struct parsed durations[] = {
		{ "250ms", 250000000 },
		{ " 1.5 s ", 1500000000 },
		{ "5", 5000000000 },
		{ ".001", 1000000 },
		{ "1h30m", 5400000000000 },
		{ "2 Minutes", 120000000000 },
		{ "3\xc2\xb5s", 3000 },
		{ "1e3us", 1000000 },
		{ "9223372036854775807ns", INT64_MAX },
		{ "9007199254.740993001s", 9007199254740993001 },
		{ "9223372036854775808ns", -ERANGE },
		{ "300000d", -ERANGE },
		{ "1e999", -ERANGE },
		{ "", -EINVAL },
		{ "ms", -EINVAL },
		{ "-1s", -EINVAL },
		{ "1h30", -EINVAL },
		{ "1,5s", -EINVAL },
		{ "5 5", -EINVAL },
		{ "nan", -EINVAL },
		{ "0x10", -EINVAL },
		{ "5 sec secs", -EINVAL },
		{ "1.2.3", -EINVAL },
	};
	static const struct parsed sizes[] = {
		{ "4096", 4096 },   { "64K", 65536 },	 { "1.5 GiB", 1610612736 },
		{ "2MB", 2000000 }, { "2mib", 2097152 }, { "9000000T", -ERANGE },
		{ "1K2", -EINVAL }, { "-1", -EINVAL },	 { "5ms", -EINVAL },
	};
	static const struct parsed integers[] = {
		{ " 12 ", 12 },
		{ "010", 10 },
		{ "1.5", -EINVAL },
		{ "", -EINVAL },
		{ "9223372036854775808", -ERANGE },
	};

	expect_parsed(units_parse_duration, durations, COUNT(durations));
	expect_parsed(units_parse_size, sizes, COUNT(sizes));
	expect_parsed(units_parse_integer, integers, COUNT(integers));
}
END_TEST

START_TEST(a_unit_is_known_by_any_of_its_spellings)
{
	ck_assert_int_eq(units_time_factor("us"), 1000);
	ck_assert_int_eq(units_time_factor("Micros"), 1000);
	ck_assert_int_eq(units_time_factor("days"), 86400 * NS_PER_SECOND);
	ck_assert_int_eq(units_size_factor("k"), 1024);
	ck_assert_int_eq(units_size_factor("KB"), 1000);
	ck_assert_int_eq(units_time_factor("mi"), 0);
	ck_assert_int_eq(units_time_factor("sec secs"), 0);
	ck_assert_int_eq(units_size_factor(""), 0);
}
END_TEST

static const char *suggest(const char *typed)
{
	static const char *const words[] = { "status", "states", "get", "history", "exclude" };
	struct suggestion suggestion = { .typed = typed };

	for (size_t i = 0; i < COUNT(words); i++)
		suggestion_offer(&suggestion, words[i]);
	return suggestion.best;
}

START_TEST(only_a_close_word_is_suggested)
{
	ck_assert_pstr_eq(suggest("gte"), "get");
	ck_assert_pstr_eq(suggest("stauts"), "status");
	ck_assert_pstr_eq(suggest("state"), "states");
	ck_assert_pstr_eq(suggest("HIST"), "history");
	ck_assert_pstr_eq(suggest("frobnicate"), NULL);
	ck_assert_pstr_eq(suggest(""), NULL);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, numbers_are_grouped_and_keep_three_digits);
	tcase_add_test(tests, rounding_moves_on_to_the_next_unit);
	tcase_add_test(tests, a_share_is_never_rounded_to_all_or_nothing);
	tcase_add_test(tests, rates_follow_the_unit);
	tcase_add_test(tests, plain_numbers_read_back_exactly);
	tcase_add_test(tests, a_shown_duration_is_within_a_percent);
	tcase_add_test(tests, durations_and_sizes_are_parsed_exactly);
	tcase_add_test(tests, a_unit_is_known_by_any_of_its_spellings);
	tcase_add_test(tests, only_a_close_word_is_suggested);
}
