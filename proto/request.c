/* Checks and decodes a request. */
#include "proto/request.h"

#include "base/pattern.h"
#include "base/suggest.h"
#include "proto/field.h"
#include "proto/horizon.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SECONDS_MAX (366 * 86400)
#define TIME_MAX 1e11 /* A time in milliseconds is more, and is refused. */
#define KEY_SIZE 32

static const char *const by_names[] = {
	[REQUEST_BY_DEFAULT] = "",	  [REQUEST_BY_THREAD] = "thread",
	[REQUEST_BY_TYPE] = "type",	  [REQUEST_BY_GROUP] = "group",
	[REQUEST_BY_PROCESS] = "process", [REQUEST_BY_APP] = "app",
	[REQUEST_BY_SERVICE] = "service",
};

/* Pairs in which the first key would have no effect, with the second or without it. */
static const struct {
	const char *key;
	bool needs;
	const char *other;
	const char *reason;
} key_rules[] = {
	{ "over", false, "for", "which measures what is to come" },
	{ "lifetime", false, "for", "which no reset disturbs" },
	{ "last", false, "for", "which follows what is to come" },
	{ "for", false, "since", "which is of the past" },
	{ "for", false, "until", "which is of the past" },
	{ "for", false, "step", "which is of the past" },
	{ "match", false, "apps", "whose rows are of no series" },
	{ "exclude", false, "apps", "whose rows are of no series" },
	{ "kind", false, "apps", "whose rows are of no series" },
	{ "without", false, "apps", "whose rows are of no series" },
	{ "buckets", false, "apps", "whose rows are of no series" },
	{ "percentiles", false, "apps", "whose rows are of no series" },
	{ "pause_limit", true, "pauses", "whose list it shortens" },
};

const char *request_by_name(enum request_by by)
{
	return by_names[by];
}

__attribute__((format(printf, 2, 3))) static int refuse(char why[REQUEST_WHY_SIZE],
							const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(why, REQUEST_WHY_SIZE, format, arguments);
	va_end(arguments);
	return -EINVAL;
}

/* A key whose value is null counts as absent, which is how most languages leave one out. */
static json_t *value_of(const struct request *request, const char *key)
{
	json_t *value = json_object_get(request->json, key);

	return json_is_null(value) ? NULL : value;
}

int request_bool(const struct request *request, const char *key, bool *ret,
		 char why[REQUEST_WHY_SIZE])
{
	const json_t *value = value_of(request, key);

	if (!value)
		return 0;
	if (!json_is_boolean(value))
		return refuse(why, "%s: expected true or false", key);
	*ret = json_is_true(value);
	return 1;
}

int request_string(const struct request *request, const char *key, const char **ret,
		   char why[REQUEST_WHY_SIZE])
{
	const json_t *value = value_of(request, key);

	if (!value)
		return 0;
	if (!json_is_string(value))
		return refuse(why, "%s: expected a string", key);
	*ret = json_string_value(value);
	return 1;
}

int request_integer(const struct request *request, const char *key, int64_t min, int64_t max,
		    int64_t *ret, char why[REQUEST_WHY_SIZE])
{
	const json_t *value = value_of(request, key);

	if (!value)
		return 0;
	if (!json_is_integer(value) || json_integer_value(value) < min ||
	    json_integer_value(value) > max)
		return refuse(why, "%s: expected a whole number from %" PRId64 " to %" PRId64, key,
			      min, max);
	*ret = json_integer_value(value);
	return 1;
}

int request_seconds(const struct request *request, const char *key, uint64_t *ret,
		    char why[REQUEST_WHY_SIZE])
{
	const json_t *value = value_of(request, key);
	double seconds = json_number_value(value);

	if (!value)
		return 0;
	if (seconds <= 0 || seconds > SECONDS_MAX)
		return refuse(why, "%s: expected a number of seconds, above 0 and at most %d", key,
			      SECONDS_MAX);
	*ret = (uint64_t)fmax(round(seconds * 1e9), 1);
	return 1;
}

static int read_list(const struct request *request, const char *key, struct request_list *list,
		     char why[REQUEST_WHY_SIZE])
{
	const json_t *value = value_of(request, key);
	size_t n = json_is_array(value) ? json_array_size(value) : value != NULL;

	if (n == 0)
		return 0;
	if (n > REQUEST_LIST_MAX)
		return refuse(why, "%s: has %zu items, and the limit is %d", key, n,
			      REQUEST_LIST_MAX);
	list->items = calloc(n, sizeof(*list->items));
	if (!list->items)
		return -ENOMEM;
	for (; list->n < n; list->n++) {
		const json_t *item = json_is_array(value) ? json_array_get(value, list->n) : value;

		if (!json_is_string(item))
			return refuse(why, "%s: expected a string or a list of strings", key);
		list->items[list->n] = json_string_value(item);
	}
	return 0;
}

static int read_patterns(const struct request *request, const char *key, struct request_list *list,
			 char why[REQUEST_WHY_SIZE])
{
	int r = read_list(request, key, list, why);

	for (size_t i = 0; r == 0 && i < list->n; i++) {
		const char *fault = pattern_fault(list->items[i]);

		if (fault)
			r = refuse(why, "%s: bad pattern \"%.120s\": %s", key, list->items[i],
				   fault);
	}
	return r;
}

static int read_by(struct request *request, char why[REQUEST_WHY_SIZE])
{
	const json_t *value = value_of(request, "by");

	for (enum request_by by = REQUEST_BY_THREAD; by <= REQUEST_BY_SERVICE; by++)
		if (json_is_string(value) && strcmp(json_string_value(value), by_names[by]) == 0)
			request->by = by;
	if (value && request->by == REQUEST_BY_DEFAULT)
		return refuse(why, "by: expected thread, type, group, process, app or service");
	return 0;
}

static int read_horizons(struct request *request, const char *key, uint32_t *ret,
			 char why[REQUEST_WHY_SIZE])
{
	struct request_list list = { 0 };
	int r = read_list(request, key, &list, why);

	for (size_t i = 0; r == 0 && i < list.n; i++) {
		enum horizon horizon = horizon_find(list.items[i]);

		if (horizon == HORIZONS)
			r = refuse(why, "%s: expected 1s, 10s, 1m, 10m, 1h, 10h or total", key);
		else
			*ret |= 1u << horizon;
	}
	free(list.items);
	return r;
}

static int read_kinds(struct request *request, char why[REQUEST_WHY_SIZE])
{
	struct request_list list = { 0 };
	int r = read_list(request, "kind", &list, why);

	for (size_t i = 0; r == 0 && i < list.n; i++) {
		enum shm_kind kind = shm_kind_find(list.items[i]);

		if (!field_main(kind))
			r = refuse(why,
				   "kind: expected counter, level, gauge, sampler, phase or ratio");
		request->kinds |= KIND_BIT(kind);
	}
	free(list.items);
	return r;
}

static int read_over(struct request *request, char why[REQUEST_WHY_SIZE])
{
	return read_horizons(request, "over", &request->over, why);
}

static int read_buckets(struct request *request, char why[REQUEST_WHY_SIZE])
{
	const json_t *value = value_of(request, "buckets");

	if (json_is_boolean(value))
		request->buckets = json_is_true(value) ? UINT32_MAX : 0;
	else if (read_horizons(request, "buckets", &request->buckets, why) < 0)
		return refuse(why, "buckets: expected true, false or a horizon such as \"total\"");
	return 0;
}

static int compare_percentiles(const void *first, const void *second)
{
	const struct field *a = first, *b = second;

	return (a->percentile > b->percentile) - (a->percentile < b->percentile);
}

static int read_percentiles(struct request *request, char why[REQUEST_WHY_SIZE])
{
	const json_t *list = value_of(request, "percentiles");
	size_t n = json_array_size(list);
	struct field *fields;

	if (list && (!json_is_array(list) || n > REQUEST_PERCENTILES_MAX))
		return refuse(why, "percentiles: expected a list of up to %d, such as [95, 99.99]",
			      REQUEST_PERCENTILES_MAX);
	if (n == 0)
		return 0;
	fields = request->percentiles = calloc(n, sizeof(*fields));
	if (!fields)
		return -ENOMEM;
	for (size_t i = 0; i < n; i++)
		if (field_of_percent(json_number_value(json_array_get(list, i)), &fields[i]) < 0)
			return refuse(why, "percentiles: expected numbers above 0 and up to 100, "
					   "with at most seven decimals");
	qsort(fields, n, sizeof(*fields), compare_percentiles);
	for (size_t i = 0; i < n; i++)
		if (i == 0 || fields[i].percentile != fields[i - 1].percentile)
			fields[request->n_percentiles++] = fields[i];
	return 0;
}

static int read_uids(struct request *request, char why[REQUEST_WHY_SIZE])
{
	const json_t *list = value_of(request, "uids"), *item;
	bool is_valid = !list || json_is_array(list);
	size_t i;

	json_array_foreach(list, i, item)
		is_valid &= json_is_integer(item);
	request->uids = list;
	return is_valid ? 0 : refuse(why, "uids: expected a list of numbers");
}

bool request_admits_uid(const struct request *request, uid_t uid)
{
	const json_t *item;
	size_t i;

	json_array_foreach(request->uids, i, item)
		if (json_integer_value(item) == uid)
			return true;
	return !request->uids;
}

static bool any_matches(const struct request_list *patterns, const char *name,
			const struct shm_label *labels, size_t n_labels)
{
	for (size_t i = 0; i < patterns->n; i++)
		if (pattern_match(patterns->items[i], name, labels, n_labels))
			return true;
	return false;
}

bool request_matches(const struct request *request, const char *name,
		     const struct shm_label *labels, size_t n_labels)
{
	return (request->match.n == 0 || any_matches(&request->match, name, labels, n_labels)) &&
	       !any_matches(&request->exclude, name, labels, n_labels);
}

bool request_admits_user(const struct request *request, uid_t uid, const char *name)
{
	char number[16];

	if (!request->user)
		return true;
	(void)snprintf(number, sizeof(number), "%u", (unsigned)uid);
	return strcmp(request->user, name) == 0 || strcmp(request->user, number) == 0;
}

static int read_time(const struct request *request, const char *key, bool *ret_given, double *ret,
		     char why[REQUEST_WHY_SIZE])
{
	const json_t *value = value_of(request, key);

	*ret_given = value;
	*ret = json_number_value(value);
	if (value && (!json_is_number(value) || *ret < 0 || *ret > TIME_MAX))
		return refuse(why, "%s: expected a time in seconds since 1970", key);
	return 0;
}

static int read_range(struct request *request, char why[REQUEST_WHY_SIZE])
{
	const json_t *step = value_of(request, "step");
	double seconds = json_number_value(step);

	if (read_time(request, "since", &request->has_since, &request->since, why) < 0 ||
	    read_time(request, "until", &request->has_until, &request->until, why) < 0)
		return -EINVAL;
	if (request->has_until && request->until <= request->since)
		return refuse(why, "until: must be later than since");
	if (step && (seconds < 1 || seconds > TIME_MAX || seconds != floor(seconds)))
		return refuse(why, "step: expected a whole number of seconds, from 1");
	request->step = (int64_t)seconds;
	return 0;
}

static int read_numbers(struct request *request, char why[REQUEST_WHY_SIZE])
{
	int64_t pid = 0;
	int r = request_integer(request, "pid", 1, INT32_MAX, &pid, why);

	request->pid = (int32_t)pid;
	if (r >= 0)
		r = request_integer(request, "limit", 0, INT64_MAX, &request->limit, why);
	request->has_limit = r > 0;
	return r < 0 ? r : request_seconds(request, "for", &request->for_ns, why);
}

static int read_words_and_flags(struct request *request, char why[REQUEST_WHY_SIZE])
{
	const struct {
		const char *key;
		const char **string;
		bool *flag;
	} keys[] = {
		{ "op", .string = &request->op },
		{ "app", .string = &request->app },
		{ "user", .string = &request->user },
		{ "type", .string = &request->type },
		{ "group", .string = &request->group },
		{ "lifetime", .flag = &request->lifetime },
		{ "no_zeros", .flag = &request->no_zeros },
		{ "fresh", .flag = &request->fresh },
		{ "apps", .flag = &request->apps },
		{ "final", .flag = &request->final },
	};
	int r = 0;

	for (size_t i = 0; r >= 0 && i < sizeof(keys) / sizeof(*keys); i++)
		r = keys[i].string ? request_string(request, keys[i].key, keys[i].string, why)
				   : request_bool(request, keys[i].key, keys[i].flag, why);
	if (r >= 0 && !request->op)
		return refuse(why, "op: missing; try {\"op\":\"status\"}");
	return r;
}

static int read_lists(struct request *request, char why[REQUEST_WHY_SIZE])
{
	int r = read_patterns(request, "match", &request->match, why);

	if (r == 0)
		r = read_patterns(request, "exclude", &request->exclude, why);
	return r < 0 ? r : read_list(request, "without", &request->without, why);
}

int request_from_json(json_t *object, struct request *ret, char why[REQUEST_WHY_SIZE])
{
	static int (*const readers[])(struct request *, char[REQUEST_WHY_SIZE]) = {
		read_words_and_flags, read_numbers,	read_lists, read_by,	read_over,
		read_buckets,	      read_percentiles, read_uids,  read_kinds, read_range,
	};
	struct request request = { 0 };

	if (!json_is_object(object))
		return refuse(why, "expected a JSON object, such as {\"op\":\"status\"}");
	request.json = json_incref(object);
	for (size_t i = 0; i < sizeof(readers) / sizeof(*readers); i++) {
		int r = readers[i](&request, why);

		if (r < 0) {
			request_done(&request);
			return r;
		}
	}
	*ret = request;
	return 0;
}

/* jansson recurses and allocates for each value, so both are bounded before it runs. */
static int check_shape(const char *line, size_t size, char why[REQUEST_WHY_SIZE])
{
	bool in_string = false;
	int depth = 0, values = 1;

	for (size_t i = 0; i < size && depth >= 0; i++) {
		bool opens = line[i] == '{' || line[i] == '[';

		if (line[i] == '"')
			in_string = !in_string;
		else if (in_string)
			i += line[i] == '\\';
		else if (opens && ++depth > REQUEST_DEPTH_MAX)
			return refuse(why, "nested more than %d deep", REQUEST_DEPTH_MAX);
		else if ((opens || line[i] == ',') && ++values > REQUEST_VALUES_MAX)
			return refuse(why, "has more than %d values", REQUEST_VALUES_MAX);
		else if (line[i] == '}' || line[i] == ']')
			depth--;
	}
	return 0;
}

int request_parse(const char *line, size_t size, struct request *ret, char why[REQUEST_WHY_SIZE])
{
	static const char bom[3] = "\xef\xbb\xbf";
	json_error_t error;
	json_t *object;
	int r;

	if (size >= sizeof(bom) && memcmp(line, bom, sizeof(bom)) == 0) {
		line += sizeof(bom);
		size -= sizeof(bom);
	}
	r = check_shape(line, size, why);
	if (r < 0)
		return r;
	object = json_loadb(line, size, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &error);
	if (!object && json_error_code(&error) == json_error_duplicate_key)
		return refuse(why, "%s; give each key once", error.text);
	if (!object && json_error_code(&error) == json_error_numeric_overflow)
		return refuse(why,
			      "%s; integers end at 2^63 - 1, and a larger tag goes as a string",
			      error.text);
	if (!object)
		return refuse(why, "not JSON at byte %d: %s; send one object on one line",
			      error.position, error.text);
	r = request_from_json(object, ret, why);
	json_decref(object);
	return r;
}

void request_done(struct request *request)
{
	free(request->match.items);
	free(request->exclude.items);
	free(request->without.items);
	free(request->percentiles);
	json_decref(request->json);
	*request = (struct request){ 0 };
}

/* Copies the next of the space-separated words, and steps over it. */
static bool next_word(const char **words, char word[KEY_SIZE])
{
	const char *start = *words + strspn(*words, " ");
	size_t length = strcspn(start, " ");

	*words = start + length;
	(void)snprintf(word, KEY_SIZE, "%.*s", (int)length, start);
	return length > 0;
}

static bool is_among(const char *words, const char *key)
{
	char word[KEY_SIZE];

	while (next_word(&words, word))
		if (strcmp(word, key) == 0)
			return true;
	return false;
}

static int refuse_key(const char *op, const char *key, const char *keys, char why[REQUEST_WHY_SIZE])
{
	struct suggestion suggestion = { .typed = key };
	char word[KEY_SIZE], best[KEY_SIZE];

	suggestion_offer(&suggestion, "fresh");
	for (const char *rest = keys; next_word(&rest, word);) {
		suggestion_offer(&suggestion, word);
		if (suggestion.best == word)
			suggestion.best = memcpy(best, word, sizeof(best));
	}
	if (suggestion.best)
		return refuse(why, "%.64s: not a key of \"%s\"; did you mean \"%s\"?", key, op,
			      suggestion.best);
	return refuse(why, "%.64s: not a key of \"%s\", which takes: %s%sfresh", key, op, keys,
		      *keys ? " " : "");
}

bool request_has(const struct request *request, const char *key)
{
	const json_t *value = value_of(request, key);

	return json_is_array(value) ? json_array_size(value) > 0 : value && !json_is_false(value);
}

static int check_key_rules(const struct request *request, char why[REQUEST_WHY_SIZE])
{
	for (size_t i = 0; i < sizeof(key_rules) / sizeof(*key_rules); i++)
		if (request_has(request, key_rules[i].key) &&
		    request_has(request, key_rules[i].other) != key_rules[i].needs)
			return refuse(why, "%s: %s \"%s\", %s", key_rules[i].key,
				      key_rules[i].needs ? "needs" : "does not go with",
				      key_rules[i].other, key_rules[i].reason);
	return 0;
}

int request_check_keys(const struct request *request, const char *keys, char why[REQUEST_WHY_SIZE])
{
	const char *key;
	json_t *value;

	json_object_foreach(request->json, key, value)
		if (!is_among("op fresh", key) && !is_among(keys, key))
			return refuse_key(request->op, key, keys, why);
	return check_key_rules(request, why);
}
