/* ctl/profile/span.c: gathers the waits and the stacks of the threads that worked on a slow sample.
 */
#include "ctl/profile/span.h"

#include "base/memory.h"

#include <stdlib.h>

/* Within what one request to the daemon may hold. */
#define WAITS_MAX 500
#define STACKS_MAX 20
/* Past this many, every second sample is unwound and counts twice, and so on. */
#define UNWOUND_MAX 500

struct span_wait {
	pid_t tid;
	enum moment_kind kind;
	int64_t from, to;
};

struct span_range {
	pid_t tid;
	int64_t from, to;
};

struct span {
	struct buffer waits, samples;
};

static int64_t integer(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static void take_wait(void *context, pid_t tid, enum moment_kind kind, int64_t from, int64_t to)
{
	if (to > from)
		buffer_add(&((struct span *)context)->waits,
			   &(struct span_wait){ tid, kind, from, to }, sizeof(struct span_wait));
}

static void take_sample(void *context, const struct stack_sample *sample)
{
	buffer_add(&((struct span *)context)->samples, &sample, sizeof(void *));
}

static int by_thread_and_start(const void *left, const void *right)
{
	const struct span_range *a = left, *b = right;

	return a->tid != b->tid ? a->tid - b->tid : (a->from > b->from) - (a->from < b->from);
}

/* Its own thread for all of it, and each other thread while that was in one of its phases. */
static void gather(struct span *span, struct timeline *timeline, const json_t *row, int64_t start)
{
	struct span_range own = { (pid_t)integer(row, "tid"), start, integer(row, "end_ns") },
			  *ranges;
	struct buffer list = { 0 };
	const json_t *part;
	size_t i;

	buffer_add(&list, &own, sizeof(own));
	json_array_foreach(json_object_get(row, "parts"), i, part) {
		int64_t from = start + integer(part, "start_ns");

		if (strcmp(json_string_value(json_object_get(part, "kind")) ?: "", "phase") == 0)
			buffer_add(&list,
				   &(struct span_range){ (pid_t)integer(part, "tid"), from,
							 from + integer(part, "ns") },
				   sizeof(own));
	}
	ranges = BUFFER_ITEMS(&list, struct span_range);
	qsort(ranges, BUFFER_COUNT(&list, struct span_range), sizeof(own), by_thread_and_start);
	for (size_t first = 0, n = BUFFER_COUNT(&list, struct span_range); first < n; first = i) {
		struct span_range range = ranges[first];

		for (i = first + 1;
		     i < n && ranges[i].tid == range.tid && ranges[i].from <= range.to; i++)
			range.to = ranges[i].to > range.to ? ranges[i].to : range.to;
		timeline_visit(timeline, range.tid, range.from, range.to,
			       (struct timeline_visitor){ take_wait, take_sample, span });
	}
	buffer_done(&list);
}

static int longest_first(const void *left, const void *right)
{
	const struct span_wait *a = left, *b = right;

	return (a->to - a->from < b->to - b->from) - (a->to - a->from > b->to - b->from);
}

static json_t *waits_json(const struct span *span, int64_t start)
{
	struct span_wait *waits = BUFFER_ITEMS(&span->waits, struct span_wait);
	size_t n = BUFFER_COUNT(&span->waits, struct span_wait);
	json_t *list = must(json_array());

	if (n > WAITS_MAX)
		qsort(waits, n, sizeof(*waits), longest_first);
	for (size_t i = 0; i < n && i < WAITS_MAX; i++)
		(void)json_array_append_new(
			list,
			json_pack("{sssIsIsi}", "kind",
				  waits[i].kind == MOMENT_PREEMPTED ? "preempted" : "blocked",
				  "start_ns", (json_int_t)(waits[i].from - start), "ns",
				  (json_int_t)(waits[i].to - waits[i].from), "tid", waits[i].tid));
	return list;
}

/* The list stays in order, the most sampled first. */
static void count_stack(json_t *list, json_t *frames, json_int_t samples)
{
	json_t *stack;
	size_t i;

	json_array_foreach(list, i, stack)
		if (json_equal(json_object_get(stack, "frames"), frames)) {
			samples += integer(stack, "samples");
			(void)json_array_remove(list, i);
			break;
		}
	while (i && integer(json_array_get(list, i - 1), "samples") < samples)
		i--;
	(void)json_array_insert_new(list, i,
				    json_pack("{sosI}", "frames", frames, "samples", samples));
}

static json_t *stacks_json(const struct span *span, struct perf *perf, struct timeline *timeline,
			   struct stacks *stacks)
{
	size_t n = BUFFER_COUNT(&span->samples, void *), step = 1 + n / (UNWOUND_MAX + 1);
	json_t *list = must(json_array());
	json_int_t others = 0;

	for (size_t i = 0; i < n; i += step) {
		if (perf)
			perf_read(perf, timeline, stacks);
		count_stack(list, stacks_unwind(stacks, BUFFER_ITEMS(&span->samples, void *)[i]),
			    (json_int_t)(step < n - i ? step : n - i));
	}
	while (json_array_size(list) > STACKS_MAX) {
		others += integer(json_array_get(list, STACKS_MAX), "samples");
		(void)json_array_remove(list, STACKS_MAX);
	}
	if (others)
		(void)json_array_append_new(
			list, json_pack("{s[s]sI}", "frames", "[other stacks]", "samples", others));
	return list;
}

json_t *span_profile(struct perf *perf, struct timeline *timeline, struct stacks *stacks,
		     const json_t *row)
{
	json_int_t end = integer(row, "end_ns"), value = integer(row, "value");
	struct span span = { 0 };
	json_t *request;

	gather(&span, timeline, row, end - value);
	request = must(json_pack("{sssOsOsIsIsbsoso}", "op", "profile", "pid",
				 json_object_get(row, "pid"), "tid", json_object_get(row, "tid"),
				 "end_ns", end, "value", value, "complete",
				 timeline_is_whole(timeline, end - value, end) &&
					 BUFFER_COUNT(&span.waits, struct span_wait) <= WAITS_MAX,
				 "parts", waits_json(&span, end - value), "stacks",
				 stacks_json(&span, perf, timeline, stacks)));
	buffer_done(&span.waits);
	buffer_done(&span.samples);
	return request;
}
