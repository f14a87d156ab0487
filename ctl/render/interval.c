/* ctl/render/interval.c: subtracts the totals of one reply of `get` from those of the next. */
#include "ctl/render/interval.h"

#include "base/memory.h"
#include "ctl/client/row.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* In seconds: how much later than the daemon's figures we may note their time. */
#define CLOCK_SLACK 1.0

struct bucket_count {
	json_int_t low, high, count;
};

/* A row's "total", in a tenth of the memory. A figure that it lacks is NaN. */
struct row_total {
	char *key;
	double seconds;
	long double sum, count, numerator, denominator;
	size_t n_buckets;
	struct bucket_count buckets[];
};

static long double exact(const json_t *object, const char *key)
{
	return row_exact(json_object_get(object, key));
}

static struct row_total *total_new(const json_t *row)
{
	const json_t *over = row_over(row, "total"), *buckets = json_object_get(over, "buckets");
	size_t n = json_array_size(buckets);
	struct row_total *total = must(malloc(sizeof(*total) + n * sizeof(struct bucket_count)));

	*total = (struct row_total){
		.key = row_key(row),
		.seconds = row_number(over, "seconds"),
		.sum = exact(over, "sum"),
		.count = exact(over, "count"),
		.numerator = exact(over, "numerator"),
		.denominator = exact(over, "denominator"),
		.n_buckets = n,
	};
	for (size_t i = 0; i < n; i++) {
		const json_t *bucket = json_array_get(buckets, i);

		total->buckets[i] =
			(struct bucket_count){ json_integer_value(json_array_get(bucket, 0)),
					       json_integer_value(json_array_get(bucket, 1)),
					       json_integer_value(json_array_get(bucket, 2)) };
	}
	return total;
}

static void total_free(void *total)
{
	free(((struct row_total *)total)->key);
	free(total);
}

static int compare_keys(const void *a, const void *b)
{
	return strcmp(((const struct row_total *)a)->key, ((const struct row_total *)b)->key);
}

static void set(json_t *object, const char *key, long double value)
{
	(void)json_object_set_new(object, key, row_json_number(value));
}

static void set_quotient(json_t *object, const char *key, long double dividend, long double divisor)
{
	double value = divisor != 0 ? (double)(dividend / divisor) : NAN;

	(void)json_object_set_new(object, key, isfinite(value) ? json_real(value) : json_null());
}

/* The sample of this rank among those that are new, as the middle of its bucket; else NaN. */
static long double new_sample(const struct row_total *now, const struct row_total *before,
			      long double rank)
{
	long double seen = 0;

	for (size_t i = 0, j = 0; i < now->n_buckets; i++) {
		const struct bucket_count *bucket = &now->buckets[i];
		json_int_t middle = bucket->low + (bucket->high - bucket->low) / 2;

		seen += (long double)bucket->count;
		for (; j < before->n_buckets && before->buckets[j].low <= bucket->low; j++)
			seen -= (long double)before->buckets[j].count;
		if (seen >= rank)
			return (long double)middle;
	}
	return NAN;
}

/* `parts` is as a field's percentile. */
static void set_percentile(json_t *interval, const char *name, uint32_t parts, const json_t *over,
			   const struct row_total *now, const struct row_total *before)
{
	long double count = now->count - before->count;
	long double rank = fmaxl(ceill(count * parts / PERCENTILE_PARTS), 1);
	long double value = count > 0 ? new_sample(now, before, rank) : NAN;

	if (!isnan(value))
		value = fminl(fmaxl(value, exact(over, "min")), exact(over, "max"));
	set(interval, name, value);
}

/* It has the percentiles that the total has. */
static void set_distribution(json_t *interval, const json_t *over, const struct row_total *now,
			     const struct row_total *before)
{
	struct field field;
	const char *name;
	json_t *value;

	set(interval, "count", now->count - before->count);
	set_quotient(interval, "avg", now->sum - before->sum, now->count - before->count);
	set_percentile(interval, "min", 0, over, now, before);
	json_object_foreach((json_t *)over, name, value)
		if (*name == 'p' && field_parse(name, &field) == 0 && field.percentile)
			set_percentile(interval, name, field.percentile, over, now, before);
	set_percentile(interval, "max", PERCENTILE_PARTS, over, now, before);
}

/* What to subtract from `now`. A ratio's side may be a level, which is free to fall. */
static const struct row_total *start_of(const struct row_total *now, const struct row_total *before,
					double by_our_clock)
{
	static const struct row_total nothing,
		unknown = { .seconds = NAN, .sum = NAN, .count = NAN };
	bool fell = before && (now->sum < before->sum || now->count < before->count);
	bool is_young = now->seconds < by_our_clock + CLOCK_SLACK;

	if (!before || (is_young && (fell || now->seconds < before->seconds)))
		return &nothing; /* It is new, or was reset. */
	/* A part of it has gone, as when one of the series that it adds up is forgotten. */
	return fell ? &unknown : before;
}

static json_t *difference(const json_t *over, const struct row_total *now,
			  const struct row_total *before, double by_our_clock)
{
	json_t *interval = json_object();
	/* The daemon's own time is free of the delays of our requests. But a row's time stands
	 * still before it begins and after it ends, and a sliver of it would make a spike. */
	double seconds = now->seconds - before->seconds;
	long double sum = now->sum - before->sum;

	if (!(seconds > by_our_clock / 2))
		seconds = by_our_clock;
	(void)json_object_set_new(interval, "seconds", json_real(seconds));
	if (!isnan(now->sum)) {
		set(interval, "sum", sum);
		set_quotient(interval, "rate", isnan(now->count) ? sum : now->count - before->count,
			     seconds);
	}
	if (!isnan(now->count))
		set_distribution(interval, over, now, before);
	if (json_object_get(over, "numerator")) {
		set(interval, "numerator", now->numerator - before->numerator);
		set(interval, "denominator", now->denominator - before->denominator);
		set_quotient(interval, "value", now->numerator - before->numerator,
			     now->denominator - before->denominator);
	}
	return interval;
}

void intervals_start(struct intervals *intervals, int64_t now_ns)
{
	tdestroy(intervals->later, total_free);
	intervals->later = NULL;
	intervals->later_ns = now_ns;
}

void intervals_add(struct intervals *intervals, json_t *row)
{
	struct row_total *now = total_new(row);
	struct row_total **found = tfind(now, &intervals->earlier, compare_keys);
	double seconds = (double)(intervals->later_ns - intervals->earlier_ns) / 1e9;
	const struct row_total *before = start_of(now, found ? *found : NULL, seconds);
	json_t *horizons = json_object_get(row, "over"), *over;
	const char *horizon;

	over = difference(row_over(row, "total"), now, before, seconds);
	if (found && before != *found && !isnan(before->sum))
		(void)json_object_set_new(over, "missing", json_string("reset"));
	(void)json_object_set_new(horizons, INTERVAL, over);
	json_object_foreach(horizons, horizon, over)
		(void)json_object_del(over, "buckets");
	found = must(tsearch(now, &intervals->later, compare_keys));
	if (*found != now)
		total_free(now);
}

void intervals_commit(struct intervals *intervals)
{
	tdestroy(intervals->earlier, total_free);
	*intervals = (struct intervals){ intervals->later, intervals->later_ns, NULL, 0 };
}

void intervals_done(struct intervals *intervals)
{
	tdestroy(intervals->earlier, total_free);
	tdestroy(intervals->later, total_free);
}
