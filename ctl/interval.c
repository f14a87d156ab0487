#include "ctl/interval.h"

#include "ctl/field.h"
#include "ctl/row.h"

#include <math.h>
#include <stdlib.h>

enum {
	BUCKET_LOW,
	BUCKET_HIGH,
	BUCKET_COUNT
};

static long double exact(const json_t *object, const char *key)
{
	return row_exact(json_object_get(object, key));
}

static long double gain(const json_t *now, const json_t *before, const char *key)
{
	return exact(now, key) - (before ? exact(before, key) : 0);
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

static json_int_t part(const json_t *buckets, size_t index, size_t which)
{
	return json_integer_value(json_array_get(json_array_get(buckets, index), which));
}

/* The sample of this rank among those that are new, as the middle of its bucket; else NaN. */
static long double new_sample(const json_t *now, const json_t *before, long double rank)
{
	const json_t *buckets = json_object_get(now, "buckets"),
		     *old = json_object_get(before, "buckets");
	long double seen = 0;

	for (size_t i = 0, j = 0; rank >= 1 && i < json_array_size(buckets); i++) {
		json_int_t low = part(buckets, i, BUCKET_LOW);
		json_int_t middle = low + (part(buckets, i, BUCKET_HIGH) - low) / 2;

		seen += (long double)part(buckets, i, BUCKET_COUNT);
		for (; j < json_array_size(old) && part(old, j, BUCKET_LOW) <= low; j++)
			seen -= (long double)part(old, j, BUCKET_COUNT);
		if (seen >= rank)
			return fminl(fmaxl((long double)middle, exact(now, "min")),
				     exact(now, "max"));
	}
	return NAN;
}

static void set_distribution(json_t *interval, const json_t *now, const json_t *before)
{
	static const struct {
		const char *name;
		int thousandths;
	} ranks[] = { { "min", 0 },   { "p50", 500 },  { "p90", 900 },
		      { "p99", 990 }, { "p999", 999 }, { "max", 1000 } };
	long double count = gain(now, before, "count");

	set(interval, "count", count);
	set_quotient(interval, "avg", gain(now, before, "sum"), count);
	for (size_t i = 0; i < sizeof(ranks) / sizeof(*ranks); i++) {
		long double rank = fmaxl(ceill(count * ranks[i].thousandths / 1000), 1);

		set(interval, ranks[i].name, count > 0 ? new_sample(now, before, rank) : NAN);
	}
}

/* After a reset, the total itself is what is new. */
static bool has_restarted(unsigned kind, const json_t *now, const json_t *before)
{
	/* A ratio's side may be a level, which is free to fall. */
	return gain(now, before, "seconds") < 0 ||
	       (kind != KINDS_RATIO &&
		(gain(now, before, "sum") < 0 || gain(now, before, "count") < 0));
}

static json_t *difference(unsigned kind, const json_t *now, const json_t *before,
			  double by_our_clock)
{
	json_t *interval = json_object();
	long double seconds;

	if (before && has_restarted(kind, now, before))
		before = NULL;
	/* The daemon's own time is free of the delays of our requests. But a row's time stands
	 * still before it begins and after it ends, and a sliver of it would make a spike. */
	seconds = gain(now, before, "seconds");
	if (!(seconds > by_our_clock / 2))
		seconds = by_our_clock;
	(void)json_object_set_new(interval, "seconds", json_real((double)seconds));
	if (kind & (KINDS_COUNTER | KINDS_SAMPLED)) {
		set(interval, "sum", gain(now, before, "sum"));
		set_quotient(interval, "rate",
			     gain(now, before, kind == KINDS_COUNTER ? "sum" : "count"), seconds);
	}
	if (kind & KINDS_SAMPLED)
		set_distribution(interval, now, before);
	if (kind == KINDS_RATIO) {
		set(interval, "numerator", gain(now, before, "numerator"));
		set(interval, "denominator", gain(now, before, "denominator"));
		set_quotient(interval, "value", gain(now, before, "numerator"),
			     gain(now, before, "denominator"));
	}
	return interval;
}

json_t *interval_add(json_t *rows, const json_t *earlier, double seconds)
{
	json_t *totals = json_object(), *row, *over;
	const char *horizon;
	size_t i;

	json_array_foreach(rows, i, row) {
		char *key = row_key(row, row_text(row, "name"), json_object_get(row, "labels"));
		json_t *horizons = json_object_get(row, "over"), *total = row_over(row, "total");

		(void)json_object_set_new(
			horizons, INTERVAL,
			difference(row_kind(row), total, json_object_get(earlier, key), seconds));
		(void)json_object_set_new(totals, key, json_copy(total));
		json_object_foreach(horizons, horizon, over)
			(void)json_object_del(over, "buckets");
		free(key);
	}
	return totals;
}
