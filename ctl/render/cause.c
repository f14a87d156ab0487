/* ctl/render/cause.c: charges each instant of a slow phase to one of its parts. */
#include "ctl/render/cause.h"

#include "base/memory.h"
#include "base/units.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "proto/request.h"

#include <math.h>
#include <stdlib.h>

/* The share of the whole by which a part must pass its usual time, or else the longest is named. */
#define STANDS_OUT 0.1

/* Which part an instant is charged to: the lowest rank, and then the shortest. */
enum part_rank {
	RANK_PAUSE,
	RANK_STALL,
	RANK_PREEMPTED,
	RANK_PHASE,
	RANK_STATE,
	RANK_BLOCKED,
	RANK_NONE,
	RANK_GUEST /* A phase whose time is charged to the one around it. */
};

static const char *const kinds[RANK_NONE] = { "pause", "stall", "preempted",
					      "phase", "state", "blocked" };

struct charged_part {
	const json_t *json;
	enum part_rank rank;
	double start, end;
	struct charged_part *first; /* Of its kind and name. That one has the sums of them all: */
	double charged, ns, median;
	double usual; /* What would be charged if each, and each phase inside, took its median. */
	size_t times;
};

static enum part_rank rank_of(const json_t *part, const json_t *row)
{
	bool is_whole = row_number(part, "ns") >= row_number(row, "value");
	enum part_rank rank = 0;

	while (rank < RANK_NONE && !part_is(part, kinds[rank]))
		rank++;
	/* "other" is the time in no state. */
	if (rank == RANK_STATE && strcmp(row_text(part, "name"), "other") == 0)
		return RANK_NONE;
	if (rank > RANK_STALL)
		return rank;
	/* Within a pause, another is a sub-phase or what encloses it, and so within a stall. */
	if (part_is(part, row_text(row, "phase_kind")))
		return is_whole ? RANK_NONE : RANK_PHASE;
	/* What lies wholly inside a pause is that pause's own work. */
	return is_whole && rank == RANK_PAUSE ? RANK_NONE : rank;
}

static struct charged_part *read_parts(const json_t *row, size_t n)
{
	struct charged_part *parts = must(calloc(n + 1, sizeof(*parts)));
	json_t *firsts = json_object();

	for (size_t i = 0; i < n; i++) {
		const json_t *json = json_array_get(json_object_get(row, "parts"), i);
		char *series = row_series(json),
		     *key = text_format("%s %s", row_text(json, "kind"), series);
		double start = fmax(row_number(json, "start_ns"), 0),
		       ns = fmax(row_number(json, "ns"), 0);

		if (!json_object_get(firsts, key))
			(void)json_object_set_new(firsts, key, json_integer((json_int_t)i));
		parts[i] = (struct charged_part){
			json, rank_of(json, row), start, start + ns,
			.first = parts + json_integer_value(json_object_get(firsts, key))
		};
		parts[i].first->ns += ns;
		parts[i].first->times++;
		free(key);
		free(series);
	}
	json_decref(firsts);
	return parts;
}

static bool goes_before(const struct charged_part *a, const struct charged_part *b)
{
	return a->rank != b->rank ? a->rank < b->rank : a->end - a->start < b->end - b->start;
}

/* Returns the time that no part covers. */
static double charge(struct charged_part *parts, size_t n, double length)
{
	double unexplained = 0, at = 0;

	while (at < length) {
		struct charged_part *best = NULL;
		double next = length;

		for (struct charged_part *part = parts; part < parts + n; part++) {
			if (part->end <= at || part->rank >= RANK_NONE)
				continue;
			next = fmin(next, part->start > at ? part->start : part->end);
			if (part->start <= at && (!best || goes_before(part, best)))
				best = part;
		}
		*(best ? &best->first->charged : &unexplained) += next - at;
		at = next;
	}
	return unexplained;
}

static bool has_median(const json_t *part)
{
	return part_is(part, "phase") || part_is(part, "pause") || part_is(part, "stall");
}

static void add_name(json_t *names, const json_t *series)
{
	json_t *name = json_object_get(series, "name");

	for (size_t i = 0; i < json_array_size(names); i++)
		if (json_equal(json_array_get(names, i), name))
			return;
	if (json_array_size(names) < REQUEST_LIST_MAX)
		(void)json_array_append(names, name);
}

json_t *cause_request(const json_t *worst, const json_t *rows)
{
	static const char *const shared[] = { "app", "user", "over", "since", "until" };
	json_t *names = json_array(), *request, *row, *part;
	size_t i, j;

	json_array_foreach(rows, i, row) {
		if (json_object_get(row, "parts"))
			add_name(names, row);
		json_array_foreach(json_object_get(row, "parts"), j, part)
			if (has_median(part))
				add_name(names, part);
	}
	request = json_array_size(names) ? json_pack("{s:s, s:s, s:O}", "op", "get", "kind",
						     "phase", "match", names)
					 : NULL;
	for (i = 0; i < sizeof(shared) / sizeof(*shared); i++)
		(void)json_object_set(request, shared[i], json_object_get(worst, shared[i]));
	if (!json_object_get(worst, "over") && !json_object_get(worst, "since") &&
	    !json_object_get(worst, "until"))
		(void)json_object_set_new(request, "over", json_string("total"));
	json_decref(names);
	return request;
}

static bool agree(const json_t *a, const json_t *b, const char *key)
{
	const json_t *x = json_object_get(a, key), *y = json_object_get(b, key);

	return !x || !y || json_equal(x, y);
}

/* NaN unless just one series fits the part. */
static double median_of(const json_t *part, const json_t *row, const json_t *medians)
{
	const json_t *series;
	double median = NAN;
	size_t i, n = 0;

	json_array_foreach(json_object_get(medians, "rows"), i, series) {
		if (has_median(part) && agree(series, part, "name") &&
		    agree(series, part, "labels") && agree(series, row, "app") &&
		    agree(series, row, "user") && agree(series, row, "systemd_unit")) {
			void *horizon = json_object_iter(json_object_get(series, "over"));

			median = row_number(json_object_iter_value(horizon), "p50");
			n++;
		}
	}
	return n == 1 ? median : NAN;
}

/* The part of this rank in which the cause's own thread spent over half of the cause, or NULL. */
static const json_t *filled_by(const struct charged_part *parts, size_t n,
			       const struct charged_part *cause, enum part_rank rank)
{
	double *overlaps = must(calloc(n, sizeof(*overlaps)));
	const json_t *found = NULL;

	for (const struct charged_part *a = parts; a < parts + n; a++)
		for (const struct charged_part *b = parts; b < parts + n && a->first == cause; b++)
			if (b->rank == rank && agree(a->json, b->json, "tid"))
				overlaps[b->first - parts] +=
					fmax(fmin(a->end, b->end) - fmax(a->start, b->start), 0);
	for (size_t i = 0; i < n; i++)
		if (overlaps[i] > cause->ns / 2)
			found = parts[i].json;
	free(overlaps);
	return found;
}

static bool encloses(const struct charged_part *outer, const struct charged_part *inner)
{
	return outer->rank == RANK_PHASE && outer->start <= inner->start &&
	       outer->end >= inner->end && goes_before(inner, outer);
}

static struct charged_part *enclosing_phase(struct charged_part *parts, size_t n,
					    const struct charged_part *inner)
{
	struct charged_part *best = NULL;

	for (struct charged_part *part = parts; part < parts + n; part++)
		if (encloses(part, inner) && (!best || goes_before(part, best)))
			best = part;
	return best;
}

/* A phase that usually takes longer than one around it is not usually there, as when a request
 * waits in a queue for another job. It is the outer one that is slow. */
static void find_guests(struct charged_part *parts, size_t n)
{
	for (struct charged_part *inner = parts; inner < parts + n; inner++)
		for (const struct charged_part *outer = parts; outer < parts + n; outer++)
			if (inner->rank == RANK_PHASE && encloses(outer, inner) &&
			    inner->first->median > outer->first->median)
				inner->rank = RANK_GUEST;
}

/* Returns what is usual of the time outside any phase. `whole` is the median of it all. */
static double find_usual_times(struct charged_part *parts, size_t n, double whole)
{
	double rest = whole;

	for (struct charged_part *part = parts; part < parts + n; part++) {
		struct charged_part *outer;

		/* One that usually takes longer than the whole is no usual part of it. */
		if (part->rank != RANK_PHASE || isnan(part->first->median) ||
		    part->first->median > whole)
			continue;
		part->first->usual += part->first->median;
		outer = enclosing_phase(parts, n, part);
		*(outer ? &outer->first->usual : &rest) -= part->first->median;
	}
	for (struct charged_part *part = parts; part < parts + n; part++)
		if (part->rank == RANK_STATE || part->rank == RANK_BLOCKED)
			part->usual = rest;
	return fmax(rest, 0);
}

/* The part that was charged most, if that is more than *most. */
static struct charged_part *heaviest(struct charged_part *parts, size_t n, bool beyond_usual,
				     double *most)
{
	struct charged_part *found = NULL;

	for (struct charged_part *part = parts; part < parts + n; part++) {
		double weight = part->charged - (beyond_usual ? fmax(part->usual, 0) : 0);

		if (weight > *most) {
			found = part;
			*most = weight;
		}
	}
	return found;
}

struct cause cause_find(const json_t *row, const json_t *medians)
{
	size_t n = json_array_size(json_object_get(row, "parts"));
	struct charged_part *parts = read_parts(row, n), *found;
	double length = row_number(row, "value");
	struct cause cause = { .median = NAN, .whole_median = median_of(row, row, medians) };
	double most;

	for (struct charged_part *part = parts; part < parts + n; part++)
		if (part == part->first)
			part->median = median_of(part->json, row, medians);
	find_guests(parts, n);
	cause.unexplained_ns = charge(parts, n, length);
	most = cause.unexplained_ns - find_usual_times(parts, n, cause.whole_median);
	found = heaviest(parts, n, true, &most);
	if (most < STANDS_OUT * length) {
		most = cause.unexplained_ns;
		found = heaviest(parts, n, false, &most);
	}
	if (found) {
		cause.part = found->json;
		cause.median = found->median;
		cause.ns = found->ns;
		cause.times = found->times;
		if (found->rank == RANK_PHASE)
			cause.filling = filled_by(parts, n, found, RANK_GUEST)
						?: filled_by(parts, n, found, RANK_STATE);
		if (found->rank == RANK_PHASE || found->rank == RANK_STATE)
			cause.was_blocked = filled_by(parts, n, found, RANK_BLOCKED);
	}
	free(parts);
	return cause;
}

void cause_add_to_row(json_t *row, const json_t *medians)
{
	struct cause cause = cause_find(row, medians);

	if (!json_is_array(json_object_get(row, "parts")))
		return;
	(void)json_object_set_new(row, "unexplained_ns", row_json_number(cause.unexplained_ns));
	(void)json_object_set_new(row, "cause",
				  cause.part ? json_pack("{s:s, s:s, s:o, s:o}", "kind",
							 row_text(cause.part, "kind"), "name",
							 row_text(cause.part, "name"), "ns",
							 row_json_number(cause.ns), "median_ns",
							 row_json_number(cause.median))
					     : json_null());
}

/* Stacks are of the whole sample, not of one part, so the words claim no more. */
static void name_hot_function(char **text, const json_t *row)
{
	json_t *samples = json_object(), *stack;
	const char *hottest = "";
	double all = 0, most = 0;
	size_t i;

	json_array_foreach(json_object_get(row, "stacks"), i, stack) {
		const char *function =
			json_string_value(json_array_get(json_object_get(stack, "frames"), 0));
		double n = row_number(stack, "samples");

		all += n;
		if (!function || *function == '[')
			continue;
		n += json_number_value(json_object_get(samples, function));
		(void)json_object_set_new(samples, function, json_real(n));
		hottest = n > most ? function : hottest;
		most = fmax(most, n);
	}
	if (most > 1 && most > all / 2)
		text_append(text, "; %.0f of %.0f stack samples are in %s", most, all, hottest);
	json_decref(samples);
}

static void name_part(char **text, const json_t *part)
{
	char *series = row_series(part);

	if (part_is(part, "preempted") || part_is(part, "blocked"))
		text_append(text, "being %s", row_text(part, "kind"));
	else
		text_append(text, "the %s %s", row_text(part, "kind"), series);
	free(series);
}

static void compare_with_median(char **text, const char *before, double ns, double median)
{
	char factor[UNITS_SIZE], time[UNITS_SIZE];
	bool is_same = strcmp(units_number(factor, ns / median), "1") == 0;

	text_append(text, "%s%s%s its median of %s", before, is_same ? "as long as" : factor,
		    is_same ? "" : " times", units_duration(time, median));
}

/* Whether it is a pause or stall that went on beyond the sample, so that its length is not known.
 */
static bool is_clipped(const struct cause *cause, const json_t *row)
{
	double start = row_number(cause->part, "start_ns");

	return (part_is(cause->part, "pause") || part_is(cause->part, "stall")) &&
	       cause->times == 1 && (start == 0 || start + cause->ns >= row_number(row, "value"));
}

char *cause_text(const struct cause *cause, const json_t *row, bool in_full)
{
	double ns = cause->part ? cause->ns : cause->unexplained_ns;
	char time[UNITS_SIZE], *text = NULL;

	if (cause->part)
		name_part(&text, cause->part);
	else
		text_append(&text, "time that no part explains");
	text_append(&text, ", %s", units_duration(time, ns));
	if (in_full)
		text_append(&text, " of %s", units_duration(time, row_number(row, "value")));
	if (in_full && cause->times > 1)
		text_append(&text, " in %zu parts", cause->times);
	if (in_full && cause->median > 0 && is_clipped(cause, row))
		text_append(&text, ", a piece of one whose median is %s",
			    units_duration(time, cause->median));
	else if (in_full && cause->median > 0)
		compare_with_median(&text, cause->times > 1 ? ", on average " : ", ",
				    ns / (double)cause->times, cause->median);
	if (cause->filling || cause->was_blocked)
		text_append(&text, ", mostly%s%s", cause->was_blocked ? " blocked" : "",
			    cause->filling ? " in " : "");
	if (cause->filling)
		name_part(&text, cause->filling);
	if (!cause->was_blocked && !part_is(cause->part, "pause") &&
	    !part_is(cause->part, "stall") && !part_is(cause->part, "blocked"))
		name_hot_function(&text, row);
	if (in_full && !(cause->median > 0) && cause->whole_median > 0)
		compare_with_median(&text, "; the whole took ", row_number(row, "value"),
				    cause->whole_median);
	return text;
}
