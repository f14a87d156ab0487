/* Works out figures from a world's every write. */
#include "tests/model/truth.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct world *world;
uint64_t stall_ended;

#define AGREE(question, condition)                                                  \
	do {                                                                        \
		if (!(condition))                                                   \
			ck_abort_msg("%s, over %s of %.600s: %.600s", #condition,   \
				     (question)->horizon,                           \
				     json_dumps((question)->row, JSON_COMPACT),     \
				     json_dumps((question)->answer, JSON_COMPACT)); \
	} while (0)

static const char *text(const json_t *value, const char *path)
{
	const char *found = json_string_value(json_at(value, path));

	return found ? found : "";
}

static bool is_int(const json_t *value, const char *path, int64_t wanted)
{
	return json_is_integer(json_at(value, path)) &&
	       json_integer_value(json_at(value, path)) == wanted;
}

static bool is_real(const json_t *value, const char *path, double wanted)
{
	const json_t *found = json_at(value, path);

	return isfinite(wanted) ? json_is_real(found) && is_near(json_real_value(found), wanted)
				: json_is_null(found);
}

static bool has_tag(const json_t *row, const char *key, uint32_t tag)
{
	return !json_object_get(row, key) ||
	       strcmp(text(row, key), tag ? world_series[tag].name : "") == 0;
}

/* The threads and handles that make the row in hand. */
static bool in_row[WORLD_LIVES], in_series[HANDLES];

static void choose_threads(const json_t *row, bool whole_process)
{
	for (unsigned tid = 1; tid <= world->n_threads; tid++) {
		const struct world_thread *thread = &world->threads[tid];

		in_row[tid] = (!json_object_get(row, "pid") || is_int(row, "pid", thread->pid)) &&
			      (whole_process ||
			       ((!json_object_get(row, "tid") || is_int(row, "tid", tid)) &&
				has_tag(row, "type", thread->type) &&
				has_tag(row, "group", thread->group)));
	}
}

static void choose_series(const json_t *row, const char *name)
{
	const char *label = text(row, "labels/k");

	for (uint32_t handle = 0; handle < HANDLES; handle++)
		in_series[handle] =
			strcmp(world_series[handle].name, name) == 0 &&
			(!label[0] || strcmp(world_series[handle].labels + 2, label) == 0);
}

/* The next of the row's writes after `write`, or the first for NULL. */
static const struct true_write *next_write(const struct true_write *write, uint64_t from,
					   uint64_t to)
{
	for (write = write ? write + 1 : world->writes; write < world->writes + world->n_writes;
	     write++)
		if (in_series[write->handle] && in_row[write->tid] && write->tick > from &&
		    write->tick <= to)
			return write;
	return NULL;
}

static int64_t sum_of(uint64_t from, uint64_t to)
{
	int64_t sum = 0;

	for (const struct true_write *write = NULL; (write = next_write(write, from, to));)
		sum += write->value;
	return sum;
}

static double seconds_of(const struct question *question)
{
	return json_real_value(json_object_get(question->answer, "seconds"));
}

const struct life *life_of(const json_t *row)
{
	if (json_is_integer(json_object_get(row, "tid")))
		return &world->threads[json_integer_value(json_object_get(row, "tid"))].life;
	return &world->processes[json_object_get(row, "pid")
					 ? json_integer_value(json_object_get(row, "pid"))
					 : 1];
}

static void check_seconds(const struct question *question)
{
	const struct life *life = life_of(question->row);
	uint64_t from = life->start > question->from ? life->start : question->from;
	uint64_t to = life->end && life->end < question->to ? life->end : question->to;
	double seconds = to > from ? (double)(to - from) / 1e9 : 0;

	/* A type or a group has no life of its own to compare with. */
	if (json_object_get(question->row, "pid") ||
	    (!json_object_get(question->row, "type") && !json_object_get(question->row, "group")))
		AGREE(question, is_real(question->answer, "seconds", seconds));
}

static void check_counter(const struct question *question)
{
	double sum = (double)sum_of(question->from, question->to),
	       rate = sum / seconds_of(question);
	double peak = rate, in_step = 0;
	uint64_t step = 0;

	AGREE(question, is_int(question->answer, "sum", (int64_t)sum));
	AGREE(question, is_real(question->answer, "rate", rate));
	for (const struct true_write *write = NULL;
	     (write = next_write(write, question->from, question->to));) {
		in_step = (write->step == step ? in_step : 0) + (double)write->value;
		step = write->step;
		if (in_step / write->length > peak)
			peak = in_step / write->length;
	}
	if (json_object_get(question->row, "pid")
		    ? json_at(question->row, "labels/k") != NULL
		    : !json_is_null(json_at(question->answer, "rate_max")))
		AGREE(question, is_real(question->answer, "rate_max", peak));
}

static int compare_values(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

static void check_percentiles(const struct question *question, const int64_t *sorted, size_t n)
{
	static const struct {
		const char *name;
		size_t thousandths;
	} shares[] = { { "p50", 500 }, { "p90", 900 }, { "p99", 990 }, { "p999", 999 } };
	const json_t *bucket;
	size_t i, rank = 0;

	for (i = 0; i < sizeof(shares) / sizeof(shares[0]); i++) {
		int64_t truth = sorted[(n * shares[i].thousandths + 999) / 1000 - 1];
		const json_t *found = json_object_get(question->answer, shares[i].name);

		AGREE(question, json_is_integer(found) &&
					llabs(json_integer_value(found) - truth) <= truth / 128);
	}
	json_array_foreach(json_object_get(question->answer, "buckets"), i, bucket) {
		size_t first = rank;

		while (rank < n && sorted[rank] <= json_integer_value(json_array_get(bucket, 1)))
			rank++;
		AGREE(question,
		      is_int(bucket, "2", (int64_t)(rank - first)) && rank > first &&
			      sorted[first] >= json_integer_value(json_array_get(bucket, 0)));
	}
	AGREE(question, rank == n);
}

static void check_sampler(const struct question *question)
{
	static int64_t values[WORLD_WRITES];
	const json_t *answer = question->answer;
	int64_t sum = 0;
	size_t n = 0;

	for (const struct true_write *write = NULL;
	     (write = next_write(write, question->from, question->to));)
		sum += values[n++] = write->value;
	qsort(values, n, sizeof(values[0]), compare_values);
	AGREE(question, is_int(answer, "count", (int64_t)n) && is_int(answer, "sum", sum));
	AGREE(question, is_real(answer, "avg", (double)sum / (double)n));
	AGREE(question, is_real(answer, "rate", (double)n / seconds_of(question)));
	if (n == 0)
		AGREE(question, is_real(answer, "min", NAN) && is_real(answer, "p50", NAN));
	else
		AGREE(question,
		      is_int(answer, "min", values[0]) && is_int(answer, "max", values[n - 1]));
	if (n > 0 && !json_object_get(question->row, "type") &&
	    !json_object_get(question->row, "group"))
		check_percentiles(question, values, n);
}

static void check_ratio(const struct question *question)
{
	int64_t successes, attempts;

	choose_series(question->row, "pop.success");
	successes = sum_of(question->from, question->to);
	choose_series(question->row, "pop.attempt");
	attempts = sum_of(question->from, question->to);
	AGREE(question, is_int(question->answer, "numerator", successes));
	AGREE(question, is_int(question->answer, "denominator", attempts));
	AGREE(question,
	      is_real(question->answer, "value",
		      attempts > 0 ? fmin((double)successes / (double)attempts, 1) : NAN));
}

/* A level or gauge of the row in hand, as it stands after each tick. */
struct value_replay {
	bool own_row; /* Of one process, whose values outlast it. */
	bool is_level;
	const struct true_write *next;
	uint64_t changes; /* The next tick at which it may. */
	double values[WORLD_LIVES];
};

static double replay_to(struct value_replay *replay, uint64_t time, uint64_t to)
{
	double value = replay->is_level ? 0 : NAN;

	for (; replay->next && replay->next->tick <= time;
	     replay->next = next_write(replay->next, 0, to)) {
		double *own = &replay->values[world->threads[replay->next->tid].pid];

		*own = (replay->is_level && !isnan(*own) ? *own : 0) + (double)replay->next->value;
	}
	replay->changes = replay->next ? replay->next->tick : UINT64_MAX;
	for (unsigned pid = 1; pid <= world->n_processes; pid++) {
		uint64_t gone = replay->own_row ? 0 : world->processes[pid].missed;

		if (isnan(replay->values[pid]) || (gone && gone <= time))
			continue;
		value = (isnan(value) ? 0 : value) + replay->values[pid];
		if (gone && gone < replay->changes)
			replay->changes = gone;
	}
	return value;
}

/* How many processes had a value in the replay, and lived after `from`. */
static unsigned count_parts(const struct value_replay *replay, uint64_t from)
{
	unsigned n = 0;

	for (unsigned pid = 1; pid <= world->n_processes; pid++)
		n += !isnan(replay->values[pid]) &&
		     (!world->processes[pid].missed || world->processes[pid].missed > from);
	return n;
}

static void check_track(const struct question *question, uint64_t from)
{
	static struct value_replay replay;
	const struct life *life = life_of(question->row);
	uint64_t time = life->seen > from ? life->seen : from;
	uint64_t end = life->end && life->end < question->to ? life->end : question->to;
	double min = NAN, max = NAN, area = 0, known = 0, value;
	bool is_sum;

	replay.own_row = json_object_get(question->row, "pid");
	replay.is_level = in_series[LEVEL];
	replay.next = next_write(NULL, 0, question->to);
	for (unsigned pid = 0; pid <= world->n_processes; pid++)
		replay.values[pid] = NAN;
	for (;; time = replay.changes) {
		uint64_t until;

		value = replay_to(&replay, time, question->to);
		min = fmin(min, value);
		max = fmax(max, value);
		until = replay.changes <= question->to ? replay.changes : end;
		if (!isnan(value) && until > time) {
			area += value * (double)(until - time);
			known += (double)(until - time);
		}
		if (replay.changes > question->to)
			break;
	}
	if (question->to == rig->now && json_object_get(question->row, "value"))
		AGREE(question, isnan(value) ? is_real(question->row, "value", NAN)
					     : is_int(question->row, "value", (int64_t)value));
	/* The parts of a type or a group are summed only as they are asked for. */
	if (!replay.own_row &&
	    (json_object_get(question->row, "type") || json_object_get(question->row, "group")))
		return;
	/* A gauge has had each value, also of several in one tick. */
	for (const struct true_write *write = NULL;
	     !replay.is_level && (write = next_write(write, from, question->to));) {
		min = fmin(min, (double)write->value);
		max = fmax(max, (double)write->value);
	}
	/* A level starts at 0, even if the first tick sees another value. */
	if (replay.is_level && life->seen > from) {
		min = fmin(min, 0);
		max = fmax(max, 0);
	}
	if (!json_is_null(json_at(question->answer, "avg")) || (known > 0 && stall_ended <= from))
		AGREE(question, is_real(question->answer, "avg", known > 0 ? area / known : value));
	is_sum = replay.is_level && (json_object_get(question->row, "type") ||
				     json_object_get(question->row, "group"));
	if (isnan(min) || is_sum ||
	    (count_parts(&replay, from) > 1 && !replay.own_row &&
	     json_is_null(json_at(question->answer, "max"))))
		AGREE(question, is_real(question->answer, "min", NAN) &&
					is_real(question->answer, "max", NAN));
	else
		AGREE(question, is_int(question->answer, "min", (int64_t)min) &&
					is_int(question->answer, "max", (int64_t)max));
}

static void check_states(const struct question *question)
{
	static const uint32_t states[] = { OTHER, WORKING, ASLEEP };
	int64_t ns[HANDLES] = { 0 }, entries[HANDLES] = { 0 }, all = 0;

	for (uint32_t handle = 0; handle < HANDLES; handle++)
		in_series[handle] = world_series[handle].kind == SHM_STATE;
	for (const struct true_write *stay = NULL; (stay = next_write(stay, 0, question->to));) {
		uint64_t from = (uint64_t)stay->value > question->from ? (uint64_t)stay->value
								       : question->from;
		uint64_t to =
			stay->until && stay->until < question->to ? stay->until : question->to;

		ns[stay->handle] += to > from ? (int64_t)(to - from) : 0;
		all += to > from ? (int64_t)(to - from) : 0;
		entries[stay->handle] +=
			stay->tick > question->from &&
			(uint64_t)stay->value != world->threads[stay->tid].life.start;
	}
	for (size_t i = 0; i < sizeof(states) / sizeof(states[0]); i++) {
		const json_t *state = json_object_get(json_object_get(question->answer, "counters"),
						      world_series[states[i]].name);

		AGREE(question, is_int(state, "ns", ns[states[i]]) &&
					is_int(state, "entries", entries[states[i]]));
		AGREE(question, is_real(state, "share", (double)ns[states[i]] / (double)all));
	}
	if (json_object_get(question->row, "tid"))
		AGREE(question, is_real(question->answer, "seconds", (double)all / 1e9));
}

void check_answer(struct question question, uint64_t reset_at)
{
	const char *kind = text(question.row, "kind");
	bool is_track = strcmp(kind, "level") == 0 || strcmp(kind, "gauge") == 0;

	choose_threads(question.row, strcmp(kind, "gauge") == 0);
	choose_series(question.row, text(question.row, "name"));
	if (!is_track && reset_at > question.from)
		question.from = reset_at;
	check_seconds(&question);
	if (is_track)
		check_track(&question, question.from);
	else if (strcmp(kind, "counter") == 0)
		check_counter(&question);
	else if (strcmp(kind, "sampler") == 0)
		check_sampler(&question);
	else if (strcmp(kind, "ratio") == 0)
		check_ratio(&question);
	else
		check_states(&question);
}

void check_trend(const json_t *row)
{
	struct question question = { row, json_object_get(row, "trend"), "trend", 0, 0 };
	double means[10], mean = 0, variance = 0;

	choose_threads(row, false);
	choose_series(row, text(row, "name"));
	for (unsigned i = 0; i < 10; i++) {
		means[i] = (double)sum_of(rig->now - i * TICK - SECONDS, rig->now - i * TICK);
		mean += means[i] / 10;
	}
	for (unsigned i = 0; i < 10; i++)
		variance += (means[i] - mean) * (means[i] - mean) / 10;
	AGREE(&question, is_real(question.answer, "avg", means[0]));
	AGREE(&question, is_real(question.answer, "avg_of_avg", mean));
	AGREE(&question, is_real(question.answer, "sd", sqrt(variance)));
	AGREE(&question,
	      is_real(question.answer, "predicted", 2 * means[0] + 3.29 * sqrt(variance)));
}
