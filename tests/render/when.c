/* tests/render/when.c: points in time as people type them. */
#include "base/when.h"
#include "tests/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Saturday, 14 March 2026, 04:12:05 in central Europe. */
#define NOW 1773457925.0
#define MIDNIGHT (NOW - 4 * 3600 - 12 * 60 - 5)
#define DAY 86400.0

/* A rule needs no file of zones. */
static void live_in(const char *rule)
{
	ck_assert_int_eq(setenv("TZ", rule, 1), 0);
	tzset();
}

static void expect_time(const char *text, double expected)
{
	char why[WHEN_WHY_SIZE];
	double time;

	ck_assert_msg(when_parse(text, NOW, &time, why) == 0, "%s: %s", text, why);
	ck_assert_msg(time == expected, "%s is %.1f s off", text, time - expected);
}

static void expect_refusal(const char *text, const char *cause)
{
	char why[WHEN_WHY_SIZE];
	double time;

	ck_assert_msg(when_parse(text, NOW, &time, why) < 0, "%s was read", text);
	ck_assert_msg(strstr(why, cause), "%s: %s", text, why);
}

START_TEST(the_forms_of_journalctl_are_read)
{
	live_in("CET-1CEST,M3.5.0,M10.5.0/3");
	expect_time(" Now ", NOW);
	expect_time("-15m", NOW - 900);
	expect_time("15m", NOW - 900);
	expect_time("1h 30min ago", NOW - 5400);
	expect_time("2 weeks ago", NOW - 14 * DAY);
	expect_time("+5", NOW + 5);
	expect_time("@1773457925.5", NOW + 0.5);
	expect_time("03:12", NOW - 3605);
	expect_time("4:12:05.25", NOW + 0.25);
	expect_time("today", MIDNIGHT);
	expect_time("Yesterday 04:12:05", NOW - DAY);
	expect_time("tomorrow", MIDNIGHT + DAY);
	expect_time("yesterday UTC", MIDNIGHT - DAY + 3600);
	expect_time("last Tuesday 04:12:05", NOW - 4 * DAY);
	expect_time("sat", MIDNIGHT - 7 * DAY);
	expect_time("2026-03-14", MIDNIGHT);
	expect_time("Sat 2026-03-14 04:12:05 CET", NOW);
	expect_time("2026-03-14T03:12:05Z", NOW);
	expect_time("2026-03-13 22:12:05-05:00", NOW);
	expect_time("2026-03-14 16:57:05 +1345", NOW);
	expect_time("23:00 -05", NOW + 2875); /* There, it is still the 13th. */
}
END_TEST

START_TEST(what_is_unclear_is_refused)
{
	static const char *const no_times[] = { "",	 "soon",  "1773457925", "3/14/2026",
						"25:00", "03:61", "03:12:99",	"-5m ago",
						"@x",	 "UTC" };

	live_in("CET-1CEST,M3.5.0,M10.5.0/3");
	for (size_t i = 0; i < sizeof(no_times) / sizeof(*no_times); i++)
		expect_refusal(no_times[i], "give a time such as");
	expect_refusal("2026-02-30", "no such date");
	expect_refusal("Mon 2026-03-14", "day of the week");
	expect_refusal("-1M", "minutes or months");
	expect_refusal("03:12 PST", "the zone here was CET");
	expect_refusal("03:12 Mars/Olympus", "no such zone");
	expect_refusal("2026-03-29 02:30", "skipped");
	expect_refusal("2025-10-26 02:30", "add CEST for the first, or CET for the second");
	expect_time("2025-10-26 02:30 CEST", 1761438600);
	expect_time("2025-10-26 02:30 CET", 1761438600 + 3600);
}
END_TEST

START_TEST(a_day_with_no_midnight_has_a_start)
{
	live_in("<-03>3<-02>,M10.3.0/0,M2.3.0/0");
	expect_time("2025-10-19", 1760842800);
}
END_TEST

START_TEST(a_time_with_its_zone_reads_back)
{
	static const char *const rules[] = { "CET-1CEST,M3.5.0,M10.5.0/3", "EST5EDT,M3.2.0,M11.1.0",
					     "<+1245>-12:45<+1345>,M9.5.0/2:45,M4.1.0/3:45" };

	for (size_t i = 0; i < sizeof(rules) / sizeof(*rules); i++) {
		live_in(rules[i]);
		for (time_t second = (time_t)NOW - 366 * 86400; second < (time_t)NOW;
		     second += 3001) {
			char text[64], why[WHEN_WHY_SIZE];
			struct tm parts;
			double time;

			(void)strftime(text, sizeof(text), "%F %T %Z",
				       localtime_r(&second, &parts));
			if (when_parse(text, NOW, &time, why) < 0 || time != (double)second)
				ck_abort_msg("%s is not read back", text);
		}
	}
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, the_forms_of_journalctl_are_read);
	tcase_add_test(tests, what_is_unclear_is_refused);
	tcase_add_test(tests, a_day_with_no_midnight_has_a_start);
	tcase_add_test(tests, a_time_with_its_zone_reads_back);
}
