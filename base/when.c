/* base/when.c: reads a point in time, and finds the instant that a local time stands for. */
#include "base/when.h"

#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>

#define DAY 86400
#define TEXT_MAX 127
#define ZONE_DIR "/usr/share/zoneinfo"

/* What the text says. Days count from 1970-01-01 on the zone's own calendar. */
struct civil_time {
	bool has_date, has_time;
	int64_t day; /* With no date, from today. */
	int weekday; /* From Sunday; or -1. */
	double second;
	const char *zone; /* "" for the local one. */
};

__attribute__((format(printf, 2, 3))) static int refuse(char *why, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	(void)vsnprintf(why, WHEN_WHY_SIZE, format, args);
	va_end(args);
	return -EINVAL;
}

static const char *past_blanks(const char *text)
{
	return text + strspn(text, " ,");
}

static bool take_word(const char **text, const char *word)
{
	size_t length = strspn(*text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");

	if (length != strlen(word) || strncasecmp(*text, word, length) != 0)
		return false;
	*text = past_blanks(*text + length);
	return true;
}

static bool take_format(const char **text, const char *format, struct tm *parts)
{
	const char *end = strptime(*text, format, parts);

	if (end)
		*text = end;
	return end != NULL;
}

static bool take_day(const char **text, struct civil_time *time)
{
	static const char *const near[] = { "yesterday", "today", "tomorrow" };
	struct tm parts = { 0 };
	bool last = take_word(text, "last");
	int day_of_month;

	if (take_format(text, "%a", &parts))
		time->weekday = parts.tm_wday;
	*text = past_blanks(*text);
	for (int i = 0; i < 3 && time->weekday < 0; i++)
		if (take_word(text, near[i]))
			time->day = i - 1;
	if (strspn(*text, "0123456789") == 4 && time->day == 0)
		time->has_date = take_format(text, "%Y-%m-%d", &parts);
	if (!time->has_date)
		return !last || time->weekday >= 0;
	day_of_month = parts.tm_mday;
	time->day = timegm(&parts) / DAY;
	*text = past_blanks(*text + (toupper((unsigned char)**text) == 'T'));
	return !last && parts.tm_mday == day_of_month;
}

static void take_time(const char **text, struct civil_time *time)
{
	struct tm parts = { 0 };
	char *end;

	time->has_time = take_format(text, "%H:%M", &parts);
	if (time->has_time && take_format(text, ":%S", &parts) && **text == '.') {
		time->second = strtod(*text, &end);
		*text = end;
	}
	if (time->has_time)
		time->second += parts.tm_hour * 3600 + parts.tm_min * 60 + parts.tm_sec;
}

/* Z, UTC, or such as +01:00. */
static bool read_offset(const char *zone, long *ret)
{
	struct tm parts = { 0 };
	const char *rest = zone;

	if (!take_word(&rest, "utc") && !take_word(&rest, "gmt") && !take_word(&rest, "z") &&
	    !take_format(&rest, "%z", &parts))
		return false;
	*ret = parts.tm_gmtoff;
	return !*rest;
}

static struct tm local_at(int64_t second)
{
	struct tm parts = { 0 };

	(void)localtime_r(&(time_t){ (time_t)second }, &parts);
	return parts;
}

static int weekday_of(int64_t day)
{
	return (int)((day % 7 + 11) % 7); /* 1970 began on a Thursday. */
}

/* The time as if its zone were UTC. `offset` is that of the zone now. */
static int naive_second(const struct civil_time *time, double now, long offset, int64_t *ret,
			char *why)
{
	int64_t today = (int64_t)floor((now + (double)offset) / DAY);
	int64_t day = time->has_date ? time->day : today + time->day;

	if (time->has_date && time->weekday >= 0 && time->weekday != weekday_of(day))
		return refuse(why, "that date is not on that day of the week");
	if (!time->has_date && time->weekday >= 0)
		day -= (weekday_of(today) - time->weekday + 6) % 7 + 1;
	*ret = day * DAY + (int64_t)time->second;
	return 0;
}

/* Around a change of the clocks, the offsets of the day before and the day after may fit both, or
 * neither. `name` is that of one of them, such as "CEST", or "". */
static int local_second(const struct civil_time *time, double now, const char *name, int64_t *ret,
			char *why)
{
	struct tm sides[2];
	bool fits[2];
	int64_t naive = 0;

	if (naive_second(time, now, local_at((int64_t)now).tm_gmtoff, &naive, why) < 0)
		return -EINVAL;
	for (int i = 0; i < 2; i++) {
		sides[i] = local_at(naive + (i ? DAY : -DAY));
		fits[i] = *name ? strcasecmp(name, sides[i].tm_zone) == 0
				: local_at(naive - sides[i].tm_gmtoff).tm_gmtoff ==
					  sides[i].tm_gmtoff;
	}
	if (*name && !fits[0] && !fits[1])
		return refuse(why,
			      "the zone here was %s then; for another, give its offset, such as "
			      "+01:00, or its place, such as Europe/Berlin",
			      sides[0].tm_zone);
	/* A day begins with its first second, whatever the clock says then. */
	if (time->has_time && !fits[0] && !fits[1])
		return refuse(why, "the clocks skipped that time, from %s to %s", sides[0].tm_zone,
			      sides[1].tm_zone);
	if (time->has_time && fits[0] && fits[1] && sides[0].tm_gmtoff != sides[1].tm_gmtoff)
		return refuse(why,
			      "that time came twice; add %s for the first, or %s for the second",
			      sides[0].tm_zone, sides[1].tm_zone);
	*ret = naive - sides[!fits[0] && fits[1]].tm_gmtoff;
	return 0;
}

/* The C library takes a zone that it does not know for UTC, so this looks for its file. */
static int second_in_place(const struct civil_time *time, double now, int64_t *ret, char *why)
{
	const char *dir = getenv("TZDIR"), *variable = getenv("TZ");
	char path[PATH_MAX], before[PATH_MAX];
	struct stat file;
	int r;

	(void)snprintf(path, sizeof(path), "%s/%s", dir ? dir : ZONE_DIR, time->zone);
	(void)snprintf(before, sizeof(before), "%s", variable ? variable : "");
	if (stat(path, &file) < 0 || !S_ISREG(file.st_mode) || setenv("TZ", time->zone, 1) < 0)
		return refuse(why, "this machine knows no such zone");
	tzset();
	r = local_second(time, now, "", ret, why);
	(void)(variable ? setenv("TZ", before, 1) : unsetenv("TZ"));
	tzset();
	return r;
}

static int parse_civil(const char *text, double now, double *ret, char *why)
{
	struct civil_time time = { .weekday = -1 };
	const char *rest = text;
	int64_t second = 0;
	long offset;
	int r;

	if (!take_day(&rest, &time))
		return refuse(why, "there is no such date");
	take_time(&rest, &time);
	time.zone = past_blanks(rest);
	tzset();
	if (rest > text && read_offset(time.zone, &offset)) {
		r = naive_second(&time, now, offset, &second, why);
		second -= offset;
	} else if (rest == text || (*time.zone && !isalpha((unsigned char)*time.zone))) {
		return refuse(why,
			      "give a time such as -15m, 03:12, yesterday, 'last tuesday 03:12', "
			      "'2026-03-14 03:12:05' or @1773457925");
	} else if (strchr(time.zone, '/')) {
		r = second_in_place(&time, now, &second, why);
	} else {
		r = local_second(&time, now, time.zone, &second, why);
	}
	if (r == 0)
		*ret = (double)second + fmod(time.second, 1);
	return r;
}

/* "-15m", "+1h", "15m ago", or just "15m". A bare number could be a time since 1970. */
static bool read_relative(char *text, double *ret)
{
	size_t length = strlen(text);
	bool ago = length > 4 && strcasecmp(text + length - 4, " ago") == 0;
	bool has_sign = *text == '-' || *text == '+';
	double bare;
	int64_t ns;

	if (ago)
		text[length - 4] = '\0';
	if ((has_sign ? ago : units_parse_number(text, NULL, &bare) == 0) ||
	    units_parse_duration(text + has_sign, &ns) < 0)
		return false;
	*ret = (double)(*text == '+' ? ns : -ns) / NS_PER_SECOND;
	return true;
}

int when_parse(const char *text, double now, double *ret, char why[WHEN_WHY_SIZE])
{
	char trimmed[TEXT_MAX + 1], copy[TEXT_MAX + 1];
	size_t length = strlen(text = past_blanks(text));
	double seconds = 0;
	const char *month;

	while (length > 0 && text[length - 1] == ' ')
		length--;
	if (length > TEXT_MAX)
		return refuse(why, "it is too long for a time");
	*(char *)mempcpy(trimmed, text, length) = '\0';
	if (*trimmed == '@' && units_parse_number(trimmed + 1, NULL, ret) == 0)
		return 0;
	if (strcasecmp(trimmed, "now") != 0 &&
	    !read_relative(memcpy(copy, trimmed, length + 1), &seconds))
		return parse_civil(trimmed, now, ret, why);
	month = strchr(trimmed, 'M');
	if (month && !isalpha((unsigned char)month[1]))
		return refuse(why, "M could be minutes or months: write min or month");
	*ret = now + seconds;
	return 0;
}
