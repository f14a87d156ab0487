/* ctl/client/segment.c: adds up what one segment holds, as rows like the daemon's. */
#include "ctl/client/segment.h"

#include "ctl/cli/command.h"
#include "ctl/cli/interrupt.h"
#include "ctl/client/row.h"
#include "stats/number.h"
#include "stats/samples.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define KEY_SIZE 64

struct series {
	json_t *row; /* NULL until it is announced. */
	enum shm_kind kind;
	struct samples_step totals; /* A counter and a level use only its sum. */
	struct number gauge;
	int64_t open, untracked; /* Timers whose start is known, and the others. */
	uint64_t oldest;	 /* The first of those starts. */
};

struct contents {
	struct series *series; /* By index. */
	size_t n_series;
	json_t *threads; /* By serial, or by type and group for those that were added up. */
	json_t *pauses;	 /* Those that were begun, by series, thread and start. */
	uint64_t until;	 /* When a state that is still going on is taken to end; 0 if unknown. */
};

static json_t *number_json(struct number number)
{
	if (number.type == NUMBER_NONE)
		return json_null();
	return number.type == NUMBER_INT ? json_integer(number.integer) : json_real(number.real);
}

static json_t *time_json(uint64_t ns)
{
	return ns ? row_json_number((long double)ns) : json_null();
}

static struct series *series_of(struct contents *contents, uint32_t handle)
{
	size_t index = shm_index(handle), had = contents->n_series;

	if (index >= had) {
		contents->n_series = 2 * index + 1;
		contents->series = must(
			reallocarray(contents->series, contents->n_series, sizeof(struct series)));
		memset(contents->series + had, 0,
		       (contents->n_series - had) * sizeof(struct series));
	}
	return &contents->series[index];
}

static void take_series(void *context, const struct shm_series *announced)
{
	struct series *series = series_of(context, announced->handle);
	json_t *labels = json_object();

	for (size_t i = 0; i < announced->n_labels; i++)
		(void)json_object_set_new(labels, announced->labels[i].key,
					  json_string(announced->labels[i].value));
	json_decref(series->row);
	series->kind = announced->kind;
	series->row = json_pack("{s:s, s:s, s:s?, s:s?, s:o}", "name", announced->name, "kind",
				shm_kind_name(announced->kind), "unit",
				*announced->unit ? announced->unit : NULL, "help",
				*announced->help ? announced->help : NULL, "labels", labels);
}

static const char *name_of(struct contents *contents, uint32_t handle, const char *if_none)
{
	return handle ? row_text(series_of(contents, handle)->row, "name") : if_none;
}

static json_t *take_thread(struct contents *contents, const struct batch_thread *item)
{
	char key[KEY_SIZE];
	json_t *thread;

	if (item->serial)
		(void)snprintf(key, sizeof(key), "%" PRIu64, item->serial);
	else
		(void)snprintf(key, sizeof(key), "%" PRIu32 "/%" PRIu32, item->type, item->group);
	thread = json_object_get(contents->threads, key);
	if (!thread) {
		thread = json_pack(
			"{s:o, s:s?, s:s?, s:o, s:s?, s:{s:{s:{}}}}", "tid",
			item->tid ? json_integer(item->tid) : json_null(), "thread",
			*item->name ? item->name : NULL, "type",
			name_of(contents, item->type, NULL), "id",
			item->type && item->serial ? json_integer(item->id) : json_null(), "group",
			name_of(contents, item->group, NULL), "over", "total", "counters");
		(void)json_object_set_new(contents->threads, key, thread);
	}
	if (item->end || !item->serial)
		(void)json_object_set_new(thread, "alive", json_false());
	if (!(row_exact(json_object_get(thread, "since")) > (long double)item->since)) {
		(void)json_object_set_new(thread, "since", time_json(item->since));
		(void)json_object_set_new(thread, "state",
					  json_string(name_of(contents, item->state, "other")));
	}
	return thread;
}

static void add_stay(json_t *thread, const char *name, uint64_t ns, uint64_t entries)
{
	json_t *states = json_object_get(row_over(thread, "total"), "counters");
	const json_t *so_far = json_object_get(states, name);

	(void)json_object_set_new(
		states, name,
		json_pack("{s:o, s:o}", "ns",
			  row_json_number((so_far ? row_exact(json_object_get(so_far, "ns")) : 0) +
					  ns),
			  "entries",
			  row_json_number(
				  (so_far ? row_exact(json_object_get(so_far, "entries")) : 0) +
				  entries)));
}

static void take_samples(struct series *series, const struct batch_samples *item)
{
	uint8_t packed[HISTOGRAM_BYTES_MAX];
	size_t size = histogram_pack(item->buckets, (size_t)item->n_buckets, packed), heap = 0;

	samples_join(&series->totals, &(struct samples_step){ .count = item->count,
							      .min = item->min,
							      .max = item->max,
							      .sum = item->sum });
	if (histogram_add(&series->totals.histogram, packed, size, &heap) < 0)
		(void)must(NULL);
}

/* Its end may be read before its start, so an end stays as a null. */
static void take_pause(struct contents *contents, const struct batch_pause *item)
{
	char key[KEY_SIZE];

	if (item->step == BATCH_PAUSE_WHOLE)
		return;
	(void)snprintf(key, sizeof(key), "%" PRIu32 "/%" PRIu64 "/%" PRIu64, item->item.series,
		       item->thread, item->start);
	if (item->step != BATCH_PAUSE_OPEN)
		(void)json_object_set_new(contents->pauses, key, json_null());
	else if (!json_object_get(contents->pauses, key))
		(void)json_object_set_new(contents->pauses, key,
					  json_pack("{s:s, s:o}", "name",
						    name_of(contents, item->item.series, ""),
						    "start", time_json(item->start)));
}

/* Each thread's last list holds. */
static void take_open(json_t *thread, const struct batch_open *item)
{
	json_t *timers = json_array();

	for (size_t i = 0; i < item->n_phases; i++)
		(void)json_array_append_new(timers,
					    json_pack("[III]", (json_int_t)item->phases[i].series,
						      (json_int_t)item->phases[i].count,
						      (json_int_t)item->phases[i].oldest));
	(void)json_object_set_new(thread, "timers", timers);
}

static void count_open(struct contents *contents)
{
	json_t *thread, *timer;
	const char *key;
	size_t i;

	json_object_foreach(contents->threads, key, thread) {
		json_array_foreach(json_object_get(thread, "timers"), i, timer) {
			json_int_t handle = 0, count = 0, start = 0;
			struct series *series;

			(void)json_unpack(timer, "[III]", &handle, &count, &start);
			series = series_of(contents, (uint32_t)handle);
			if (series->open == 0 || (uint64_t)start < series->oldest)
				series->oldest = (uint64_t)start;
			series->open += count;
		}
		(void)json_object_del(thread, "timers");
	}
}

static void describe_open(const struct series *series, uint64_t until)
{
	bool has_age = series->open > 0 && series->untracked <= 0 && until >= series->oldest;

	(void)json_object_set_new(
		series->row, "open",
		json_integer(series->open + (series->untracked > 0 ? series->untracked : 0)));
	(void)json_object_set_new(series->row, "oldest_open_ns",
				  has_age ? row_json_number((long double)(until - series->oldest))
					  : json_null());
}

static void take_batch(void *context, const struct batch *batch, const struct shm_traces *traces,
		       const struct shm_receipt *receipt)
{
	struct contents *contents = context;
	json_t *thread = NULL;

	(void)traces;
	(void)receipt;
	for (const struct batch_item *item = batch_next(batch, NULL); item;
	     item = batch_next(batch, item)) {
		struct series *series = series_of(contents, item->series);
		const struct batch_value *gauge = (const void *)item;
		const struct batch_state *state = (const void *)item;

		switch (item->type) {
		case BATCH_THREAD:
			thread = take_thread(contents, (const void *)item);
			break;
		case BATCH_ADD:
			series->totals.sum =
				wide_add(series->totals.sum,
					 wide_of(((const struct batch_add *)item)->value));
			break;
		case BATCH_ADD_WIDE:
			series->totals.sum = wide_add(series->totals.sum,
						      ((const struct batch_add_wide *)item)->value);
			break;
		case BATCH_GAUGE:
			series->gauge = gauge->value.is_int ? number_of_int(gauge->value.integer)
							    : number_of_real(gauge->value.real);
			break;
		case BATCH_SAMPLES:
			take_samples(series, (const void *)item);
			break;
		case BATCH_STATE:
			add_stay(thread, name_of(contents, item->series, "other"), state->ns,
				 state->entries);
			break;
		case BATCH_PAUSE:
			take_pause(contents, (const void *)item);
			break;
		case BATCH_OPEN:
			take_open(thread, (const void *)item);
			break;
		case BATCH_UNTRACKED:
			series->untracked += ((const struct batch_add *)item)->value;
			break;
		default:
			break;
		}
	}
}

static void describe_samples(json_t *total, const struct samples_step *totals,
			     struct spread *spread)
{
	static const char *const names[] = { "min", "max", "p50", "p90", "p99", "p999" };
	static const uint32_t billionths[] = { 500000000, 900000000, 990000000, 999000000 };
	uint64_t values[sizeof(names) / sizeof(*names)] = { totals->min, totals->max };

	if (totals->count > 0) {
		spread_clear(spread);
		spread_add(spread, totals->histogram);
		spread_percentiles_of(spread, totals->min, totals->max, billionths,
				      sizeof(billionths) / sizeof(*billionths), values + 2);
	}
	(void)json_object_set_new(total, "count", json_integer((json_int_t)totals->count));
	(void)json_object_set_new(
		total, "avg",
		totals->count ? json_real(wide_to_double(totals->sum) / (double)totals->count)
			      : json_null());
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		(void)json_object_set_new(total, names[i],
					  totals->count ? json_integer((json_int_t)values[i])
							: json_null());
}

static json_t *finish_series(struct contents *contents)
{
	struct spread *spread = must(calloc(1, sizeof(*spread)));
	json_t *rows = json_array();

	for (size_t i = 0; i < contents->n_series; i++) {
		struct series *series = &contents->series[i];
		struct number sum;
		json_t *total;

		if (!series->row)
			continue;
		sum = number_of_wide(series->totals.sum);
		total = json_object();
		(void)json_object_set_new(series->row, "over", json_pack("{s:o}", "total", total));
		if (series->kind == SHM_LEVEL || series->kind == SHM_GAUGE)
			(void)json_object_set_new(
				series->row, "value",
				number_json(series->kind == SHM_LEVEL ? sum : series->gauge));
		else
			(void)json_object_set_new(total, "sum", number_json(sum));
		if (series->kind == SHM_SAMPLER || series->kind == SHM_PHASE)
			describe_samples(total, &series->totals, spread);
		if (series->kind == SHM_PHASE)
			describe_open(series, contents->until);
		if (series->kind <= SHM_PHASE)
			(void)json_array_append(rows, series->row);
		json_decref(series->row);
		free(series->totals.histogram);
	}
	free(spread);
	return rows;
}

static void add_shares(json_t *states)
{
	const char *name;
	double total = 0;
	json_t *state;

	json_object_foreach(states, name, state)
		total += row_number(state, "ns");
	json_object_foreach(states, name, state)
		(void)json_object_set_new(state, "share",
					  total > 0 ? json_real(row_number(state, "ns") / total)
						    : json_null());
}

static json_t *finish_threads(const struct contents *contents, bool alive)
{
	json_t *rows = json_array(), *thread;
	const char *key;

	json_object_foreach(contents->threads, key, thread) {
		json_t *states = json_object_get(row_over(thread, "total"), "counters");
		long double open_ns =
			(long double)contents->until - row_exact(json_object_get(thread, "since"));

		if (json_object_get(thread, "alive")) {
			(void)json_object_set_new(thread, "state", json_null());
			(void)json_object_set_new(thread, "since", json_null());
		} else {
			add_stay(thread, row_text(thread, "state"),
				 open_ns > 0 ? (uint64_t)open_ns : 0, 0);
			(void)json_object_set_new(thread, "alive", json_boolean(alive));
		}
		add_shares(states);
		if (json_object_size(states) > (json_object_get(states, "other") ? 1u : 0u))
			(void)json_array_append(rows, thread);
	}
	return rows;
}

static json_t *describe(const struct shm_identity *identity, struct contents *contents, bool alive)
{
	json_t *dropped = json_object(), *open_pauses = json_array(), *pause;
	const char *key;

	contents->until = alive ? (uint64_t)monotonic_ns() : identity->end;
	count_open(contents);
	for (int i = 0; i < SHM_DROPS; i++)
		if (identity->drops[i])
			(void)json_object_set_new(dropped, shm_drop_name((enum shm_drop)i),
						  row_json_number((long double)identity->drops[i]));
	json_object_foreach(contents->pauses, key, pause)
		if (!json_is_null(pause))
			(void)json_array_append(open_pauses, pause);
	return json_pack("{s:o, s:i, s:b, s:o, s:o, s:o, s:o, s:o, s:o}", "app",
			 row_json_text(identity->app), "pid", (int)identity->pid, "alive", alive,
			 "started", time_json(identity->start), "ended", time_json(identity->end),
			 "dropped", dropped, "open_pauses", open_pauses, "rows",
			 finish_series(contents), "states", finish_threads(contents, alive));
}

int segment_read(int fd, json_t **ret, char why[SHM_WHY_SIZE])
{
	struct contents contents;
	struct shm_sink sink = { take_series, take_batch, &contents };
	bool alive = shm_is_alive(fd);
	struct shm_drained drained;
	struct shm_reader *reader;
	json_t *segment;
	int r = shm_reader_open(fd, SHM_INSPECT, &reader, why);

	if (r < 0)
		return r;
	contents = (struct contents){ .threads = json_object(), .pauses = json_object() };
	r = shm_reader_names(reader, &sink);
	if (r >= 0)
		r = shm_reader_drain(reader, SHM_DRAIN_DEAD, 0, &sink, &drained);
	segment = describe(shm_reader_identity(reader), &contents, alive);
	if (r < 0)
		(void)snprintf(why, SHM_WHY_SIZE, "%s",
			       r == -EBADMSG ? shm_reader_error(reader) : strerror(-r));
	else
		*ret = json_incref(segment);
	json_decref(segment);
	json_decref(contents.pauses);
	json_decref(contents.threads);
	free(contents.series);
	shm_reader_close(reader);
	return r < 0 ? r : 0;
}
