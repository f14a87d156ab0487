/* runtimes/scan_date.c: reads dates, as logs write them and as spreadsheets save them. */
#include "runtimes/scan.h"

#include <errno.h>
#include <strings.h>
#include <time.h>

#define FIRST_YEAR 1970
#define LAST_YEAR 2095

/* At most `width` digits, whose value is at most `max`, after one of `marks` unless that is "". */
static bool scan_field(const char **text, const char *marks, int width, int max, int *ret)
{
	const char *next = *text;
	int value = 0;

	if ((*marks && (!*next || !strchr(marks, *next++))) || !scan_is_digit(*next))
		return false;
	for (int i = 0; i < width && scan_is_digit(*next); i++)
		value = value * 10 + (*next++ - '0');
	if (value > max)
		return false;
	*text = next;
	*ret = value;
	return true;
}

static bool scan_any_case(const char **text, const char *word)
{
	const char *next = scan_past_blanks(*text);

	if (strncasecmp(next, word, strlen(word)) != 0)
		return false;
	*text = next + strlen(word);
	return true;
}

/* Seconds east of UTC; 0 if no zone is given. */
static int scan_zone(const char **text)
{
	int sign = **text == '-' ? -1 : 1, hours, minutes = 0;

	if (scan_word(text, "Z") || !scan_field(text, "+-", 2, 23, &hours))
		return 0;
	if (!scan_field(text, ":", 2, 59, &minutes))
		(void)scan_field(text, "", 2, 59, &minutes);
	return sign * (hours * 3600 + minutes * 60);
}

/* H:MM:SS.fff, in ns. */
static bool scan_time_of_day(const char **text, int64_t *ret)
{
	int hours, minutes;
	int64_t ns;

	if (!scan_field(text, "", 2, 23, &hours) || !scan_field(text, ":", 2, 59, &minutes) ||
	    !scan_word(text, ":") || !scan_time(text, NS_PER_SECOND, "", &ns) ||
	    ns >= 61 * NS_PER_SECOND)
		return false;
	*ret = (hours * 3600 + minutes * 60) * NS_PER_SECOND + ns;
	return true;
}

/* timegm() would do, but takes a lock and longer than all the rest of a line. */
static bool day_to_ns(int year, int month, int day, int64_t *ret)
{
	static const int before_month[] = { 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334 };
	/* Every fourth year is a leap year, throughout the years that are taken. */
	int leap_days = (year - (month <= 2) - 1968) / 4;

	if (year < FIRST_YEAR || year > LAST_YEAR || month < 1 || month > 12 || day < 1 || day > 31)
		return false;
	*ret = 86400 * NS_PER_SECOND *
	       ((year - 1970) * 365 + leap_days + before_month[month - 1] + day - 1);
	return true;
}

bool scan_date(const char **text, int64_t *ret)
{
	const char *next = *text;
	int year, month, day;
	int64_t midnight, time;

	if (!scan_field(&next, "", 4, LAST_YEAR, &year) ||
	    !scan_field(&next, "-/", 2, 12, &month) || !scan_field(&next, "-/", 2, 31, &day) ||
	    !*next || !strchr("Tt ", *next++) || !scan_time_of_day(&next, &time) ||
	    !day_to_ns(year, month, day, &midnight))
		return false;
	*ret = midnight + time - scan_zone(&next) * NS_PER_SECOND;
	*text = next;
	return true;
}

/* Three fields, of which one may be a month's name. Returns which, or 3; or -1. */
static int scan_day_fields(const char **text, int ret[3])
{
	struct tm named = { 0 };
	const char *next = strptime(*text, "%a", &named);
	int month_at = 3;

	if (next)
		*text = next + strspn(next, ", ");
	for (int i = 0; i < 3; i++) {
		if (month_at == 3 && i < 2 && (next = strptime(*text, "%b", &named))) {
			ret[month_at = i] = named.tm_mon + 1;
			*text = next;
		} else if (!scan_field(text, "", 4, LAST_YEAR, &ret[i])) {
			return -1;
		}
		*text += strspn(*text, i < 2 ? "-/., " : "Tt:, ");
	}
	return month_at;
}

static bool scan_rest_of_day(const char *text, int64_t *ret)
{
	const int64_t half_day = NS_PER_SECOND * 12 * 3600;

	if (!scan_time_of_day(&text, ret))
		return false;
	if (scan_any_case(&text, "AM"))
		*ret %= half_day;
	else if (scan_any_case(&text, "PM"))
		*ret = *ret % half_day + half_day;
	if (!scan_any_case(&text, "UTC"))
		(void)scan_any_case(&text, "GMT");
	text = scan_past_blanks(text);
	*ret -= scan_zone(&text) * NS_PER_SECOND;
	return !*text;
}

int scan_any_date(const char *text, enum date_order *order, int64_t *ret)
{
	bool has_points = text[strspn(text, "0123456789")] == '.';
	int fields[3], month_at = scan_day_fields(&text, fields), year_at = 2;
	int64_t midnight, time;

	if (month_at < 0 || !scan_rest_of_day(text, &time))
		return -EINVAL;
	if (fields[0] >= FIRST_YEAR) {
		year_at = 0;
		month_at = 1;
	} else if (month_at == 3) {
		if (!*order && (has_points || fields[0] > 12 || fields[1] > 12))
			*order = fields[1] > 12 ? DATE_MONTH_FIRST : DATE_DAY_FIRST;
		if (!*order && fields[0] != fields[1])
			return -EAGAIN;
		month_at = *order == DATE_DAY_FIRST;
	}
	if (!day_to_ns(fields[year_at] + (fields[year_at] < 100 ? 2000 : 0), fields[month_at],
		       fields[3 - year_at - month_at], &midnight))
		return -EINVAL;
	*ret = midnight + time;
	return 0;
}
