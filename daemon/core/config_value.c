/* daemon/core/config_value.c: parses each kind of value. */
#include "daemon/core/config_value.h"

#include "base/buffer.h"
#include "base/pattern.h"
#include "base/units.h"
#include "daemon/core/log.h"
#include "proto/request.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WINDOWS_MAX 9
#define BOUNDS_MAX 30
#define SEPARATORS " \t,;"

int config_refuse(char why[CONFIG_WHY_SIZE], const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(why, CONFIG_WHY_SIZE, format, arguments);
	va_end(arguments);
	return -EINVAL;
}

char *config_unquote(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || !strchr("\"'", text[0]) || strchr(text + 1, text[0]) != text + length - 1)
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

/* Cuts off the next item of a list. A separator within a pattern's brackets is part of it. */
static char *next_item(char **rest)
{
	char *item = *rest + strspn(*rest, SEPARATORS), *end = item;
	bool in_quotes = false;
	int depth = 0;

	for (; *end && (depth > 0 || !strchr(SEPARATORS, *end)); end++) {
		if (in_quotes && *end == '\\' && end[1])
			end++;
		else if (*end == '"' && depth > 0)
			in_quotes = !in_quotes;
		else if (!in_quotes)
			depth += (*end == '{' || *end == '[') - (*end == '}' || *end == ']');
	}
	*rest = *end ? end + 1 : end;
	*end = '\0';
	return *item ? config_unquote(item) : NULL;
}

/* Numbers. */

struct number_format {
	int (*parse)(const char *text, int64_t *ret);
	const char *unit;
	const char *example;
};

int config_parse_time(const char *text, int64_t *ret)
{
	double bare;

	if (units_parse_number(text, NULL, &bare) == 0 && bare != 0)
		return -EINVAL;
	return units_parse_duration(text, ret);
}

static const struct number_format counts = { units_parse_integer, NULL,
					     "a whole number such as 4096" };
static const struct number_format sizes = { units_parse_size, "bytes", "a size such as 64MiB" };
static const struct number_format times = { config_parse_time, "ns",
					    "a time with its unit, such as 100ms or 1h" };

static int parse_in_range(const struct config_key *key, const struct number_format *format,
			  const char *text, uint64_t *ret, char why[CONFIG_WHY_SIZE])
{
	char min[UNITS_SIZE], max[UNITS_SIZE];
	const char *word = key->zero ? key->zero : key->infinity;
	int64_t value = 0;
	int r;

	if (word && strcasecmp(text, word) == 0) {
		*ret = key->zero ? 0 : UINT64_MAX;
		return 0;
	}
	r = format->parse(text, &value);
	if (r == -EINVAL)
		return config_refuse(why, "expected %s%s%s, not \"%.80s\"", format->example,
				     word ? ", or " : "", word ? word : "", text);
	if (r < 0 || value < 0 || (uint64_t)value > key->max ||
	    ((uint64_t)value < key->min && !(value == 0 && key->zero)))
		return config_refuse(why, "%.80s is not between %s and %s", text,
				     units_exact(min, (int64_t)key->min, format->unit),
				     units_exact(max, (int64_t)key->max, format->unit));
	*ret = (uint64_t)value;
	return 0;
}

static int parse_count(const struct config_key *key, char *text, void *value,
		       char why[CONFIG_WHY_SIZE])
{
	return parse_in_range(key, &counts, text, value, why);
}

static int parse_size(const struct config_key *key, char *text, void *value,
		      char why[CONFIG_WHY_SIZE])
{
	return parse_in_range(key, &sizes, text, value, why);
}

static int parse_duration(const struct config_key *key, char *text, void *value,
			  char why[CONFIG_WHY_SIZE])
{
	return parse_in_range(key, &times, text, value, why);
}

const struct config_type config_count = { .parse = parse_count };
const struct config_type config_size = { .parse = parse_size };
const struct config_type config_duration = { .parse = parse_duration };

/* Words. */

static int find_word(const char *const *words, int n, const char *text)
{
	for (int i = 0; i < n; i++)
		if (words[i] && strcasecmp(words[i], text) == 0)
			return i;
	return -1;
}

static int parse_bool(const struct config_key *key, char *text, void *value,
		      char why[CONFIG_WHY_SIZE])
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };
	int i = find_word(words, sizeof(words) / sizeof(*words), text);

	(void)key;
	if (i < 0)
		return config_refuse(why, "expected yes or no, not \"%.80s\"", text);
	*(bool *)value = i % 2;
	return 0;
}

static int parse_log_level(const struct config_key *key, char *text, void *value,
			   char why[CONFIG_WHY_SIZE])
{
	static const char *const words[] = {
		[LOG_LEVEL_ERROR] = "error",
		[LOG_LEVEL_WARNING] = "warning",
		[LOG_LEVEL_INFO] = "info",
		[LOG_LEVEL_DEBUG] = "debug",
	};
	int level = find_word(words, sizeof(words) / sizeof(*words), text);

	(void)key;
	if (level < 0)
		return config_refuse(why, "expected error, warning, info or debug, not \"%.80s\"",
				     text);
	*(uint64_t *)value = (uint64_t)level;
	return 0;
}

static void clear_string(void *value)
{
	free(*(char **)value);
	*(char **)value = NULL;
}

static int set_string(char **value, const char *text)
{
	char *copy = strdup(text);

	if (!copy)
		return -ENOMEM;
	free(*value);
	*value = copy;
	return 0;
}

static int parse_word(const struct config_key *key, char *text, void *value,
		      char why[CONFIG_WHY_SIZE])
{
	(void)key;
	if (strpbrk(text, ",;"))
		return config_refuse(why, "expected one name, not \"%.80s\"", text);
	return set_string(value, text);
}

static int parse_address(const struct config_key *key, char *text, void *value,
			 char why[CONFIG_WHY_SIZE])
{
	const char *address = text, *colon = strrchr(address, ':');
	int64_t port;

	(void)key;
	if (*address == '\0' || strcasecmp(address, "off") == 0)
		return set_string(value, "");
	if (!colon || strpbrk(address, " \t/,") ||
	    (*address == '[' ? colon[-1] != ']' : strchr(address, ':') != colon) ||
	    units_parse_integer(colon + 1, &port) < 0 || port < 0 || port > UINT16_MAX)
		return config_refuse(why,
				     "expected ADDR:PORT, such as 127.0.0.1:9464 or [::1]:9464, "
				     "not \"%.80s\"",
				     address);
	return set_string(value, address);
}

/* No message repeats the text, which could hold a secret. */
static int parse_endpoint(const struct config_key *key, char *text, void *value,
			  char why[CONFIG_WHY_SIZE])
{
	size_t scheme = strncasecmp(text, "http://", 7) == 0	? 7
			: strncasecmp(text, "https://", 8) == 0 ? 8
								: 0;
	size_t host = strcspn(text + scheme, "/?#"), end = scheme + host;
	struct buffer url = { 0 };
	int r;

	(void)key;
	if (*text == '\0' || strcasecmp(text, "off") == 0)
		return set_string(value, "");
	if (scheme == 0 || host == 0 || strpbrk(text, " \t"))
		return config_refuse(why, "expected a URL, such as http://collector:4318");
	if (memchr(text, '@', end))
		return config_refuse(why, "a user and a password belong in headers_file");
	if (text[end] != '\0' && strcmp(text + end, "/") != 0)
		return set_string(value, text);
	buffer_add_format(&url, "%.*s/v1/metrics", (int)end, text);
	r = url.failed ? -ENOMEM : set_string(value, url.data);
	buffer_done(&url);
	return r;
}

static int parse_path(const struct config_key *key, char *text, void *value,
		      char why[CONFIG_WHY_SIZE])
{
	(void)key;
	if (*text == '\0' || strcasecmp(text, "off") == 0)
		return set_string(value, "");
	if (*text != '/')
		return config_refuse(why, "expected the absolute path of a file");
	return set_string(value, text);
}

const struct config_type config_endpoint = { .parse = parse_endpoint, .clear = clear_string };
const struct config_type config_path = { .parse = parse_path, .clear = clear_string };
const struct config_type config_bool = { .parse = parse_bool };
const struct config_type config_log_level = { .parse = parse_log_level };
const struct config_type config_word = { .parse = parse_word, .clear = clear_string };
const struct config_type config_address = { .parse = parse_address, .clear = clear_string };

/* Lists of words. */

static void clear_strings(void *value)
{
	struct config_strings *list = value;

	for (size_t i = 0; i < list->n; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct config_strings){ 0 };
}

static int add_string(struct config_strings *list, const char *text, char why[CONFIG_WHY_SIZE])
{
	char **items;

	if (list->n == REQUEST_LIST_MAX)
		return config_refuse(why, "has more than %d items", REQUEST_LIST_MAX);
	items = reallocarray(list->items, list->n + 1, sizeof(*items));
	if (!items)
		return -ENOMEM;
	list->items = items;
	items[list->n] = strdup(text);
	if (!items[list->n])
		return -ENOMEM;
	list->n++;
	return 0;
}

static int check_pattern(const char *pattern, char why[CONFIG_WHY_SIZE])
{
	const char *fault = utf8_valid(pattern, strlen(pattern))
				    ? pattern_fault(pattern)
				    : "it is not UTF-8; save the file as that";

	return fault ? config_refuse(why, "bad pattern \"%.200s\": %s", pattern, fault) : 0;
}

static int parse_patterns(const struct config_key *key, char *text, void *value,
			  char why[CONFIG_WHY_SIZE])
{
	int r = 0;

	(void)key;
	for (const char *item; r == 0 && (item = next_item(&text));) {
		r = check_pattern(item, why);
		if (r == 0)
			r = add_string(value, item, why);
	}
	return r;
}

static int parse_users(const struct config_key *key, char *text, void *value,
		       char why[CONFIG_WHY_SIZE])
{
	int r = 0;

	(void)key;
	for (const char *item; r == 0 && (item = next_item(&text));)
		r = add_string(value, strcasecmp(item, "all") == 0 ? "*" : item, why);
	return r;
}

const struct config_type config_patterns = { parse_patterns, clear_strings, true };
const struct config_type config_users = { parse_users, clear_strings, true };

/* Lists of numbers. */

static void clear_numbers(void *value)
{
	struct config_numbers *list = value;

	free(list->items);
	*list = (struct config_numbers){ 0 };
}

static int add_number(struct config_numbers *list, uint64_t number, size_t limit,
		      char why[CONFIG_WHY_SIZE])
{
	uint64_t *items;
	size_t i = 0;

	while (i < list->n && list->items[i] < number)
		i++;
	if (i < list->n && list->items[i] == number)
		return 0;
	if (list->n == limit)
		return config_refuse(why, "has more than %zu values", limit);
	items = reallocarray(list->items, list->n + 1, sizeof(*items));
	if (!items)
		return -ENOMEM;
	memmove(items + i + 1, items + i, (list->n++ - i) * sizeof(*items));
	items[i] = number;
	list->items = items;
	return 0;
}

/* Turns "5 ms" into "5ms", so that a blank before a unit does not start another item. */
static void join_units(char *text)
{
	char *out = text;

	for (const char *in = text; *in; in++) {
		*out++ = *in;
		if (isdigit((unsigned char)in[0]) && in[1] == ' ' && isalpha((unsigned char)in[2]))
			in++;
	}
	*out = '\0';
}

/* "1,5ms" and "1,000" are one number to some people, and two to others. */
static int check_commas(const char *text, char why[CONFIG_WHY_SIZE])
{
	for (const char *comma = text; (comma = strchr(comma, ',')); comma++)
		if (comma > text && isdigit((unsigned char)comma[-1]) &&
		    isdigit((unsigned char)comma[1]))
			return config_refuse(why,
					     "a comma between digits is ambiguous; write 1.5 or "
					     "1000, and put a space between values");
	return 0;
}

static int parse_windows(const struct config_key *key, char *text, void *value,
			 char why[CONFIG_WHY_SIZE])
{
	int r = check_commas(text, why);
	uint64_t window = 0;

	join_units(text);
	for (const char *item; r == 0 && (item = next_item(&text));) {
		r = parse_in_range(key, &times, item, &window, why);
		if (r == 0)
			r = add_number(value, window, WINDOWS_MAX, why);
	}
	return r;
}

static int parse_bounds(char *text, struct config_numbers *bounds, char why[CONFIG_WHY_SIZE])
{
	int r = check_commas(text, why);
	int64_t bound;

	join_units(text);
	for (const char *item; r == 0 && (item = next_item(&text));) {
		if ((units_parse_integer(item, &bound) < 0 && config_parse_time(item, &bound) < 0 &&
		     (!isalpha((unsigned char)item[strlen(item) - !!*item]) ||
		      units_parse_size(item, &bound) < 0)) ||
		    bound < 0)
			return config_refuse(
				why, "expected a bound such as 100, 5ms or 4KiB, not \"%.80s\"",
				item);
		r = add_number(bounds, (uint64_t)bound, BOUNDS_MAX, why);
	}
	if (r == 0 && bounds->n == 0)
		return config_refuse(why, "expected a pattern and bounds: gc.pause 1ms 10ms 100ms");
	return r;
}

static int parse_bucket_rule(const struct config_key *key, char *text, void *value,
			     char why[CONFIG_WHY_SIZE])
{
	struct config_bucket_rules *rules = value;
	struct config_buckets rule = { 0 }, *items = NULL;
	const char *pattern = next_item(&text);
	int r = check_pattern(pattern = pattern ? pattern : "", why);

	(void)key;
	if (r == 0)
		r = parse_bounds(text, &rule.bounds, why);
	if (r == 0 && (rule.pattern = strdup(pattern)))
		items = reallocarray(rules->items, rules->n + 1, sizeof(*items));
	if (!items) {
		free(rule.pattern);
		clear_numbers(&rule.bounds);
		return r < 0 ? r : -ENOMEM;
	}
	items[rules->n++] = rule;
	rules->items = items;
	return 0;
}

static void clear_bucket_rules(void *value)
{
	struct config_bucket_rules *rules = value;

	for (size_t i = 0; i < rules->n; i++) {
		free(rules->items[i].pattern);
		clear_numbers(&rules->items[i].bounds);
	}
	free(rules->items);
	*rules = (struct config_bucket_rules){ 0 };
}

const struct config_type config_windows = { parse_windows, clear_numbers, true };
const struct config_type config_bucket_rules = { parse_bucket_rule, clear_bucket_rules, true };
