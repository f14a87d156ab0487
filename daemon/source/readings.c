/* daemon/source/readings.c: publishes counters' figures to their client. */
#include "daemon/source/readings.h"

#include "proto/horizon.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A write has left every window of a reading by then. */
#define MOVING_SECONDS 4

struct wanted_reading {
	struct table_link link;
	uint32_t handle;
};

void readings_init(struct readings *readings, struct shm_reader *reader,
		   struct segment_record *record)
{
	*readings = (struct readings){ .reader = reader, .record = record };
	table_init(&readings->wanted);
}

static void forget_wanted(struct readings *readings, struct table_link *link)
{
	table_remove(&readings->wanted, link);
	free(CONTAINER_OF(link, struct wanted_reading, link));
}

void readings_done(struct readings *readings)
{
	for (struct table_link *next, *l = table_walk(&readings->wanted, NULL); l; l = next) {
		next = table_walk(&readings->wanted, l);
		forget_wanted(readings, l);
	}
	table_done(&readings->wanted);
	free(readings->first);
}

static void note_wanted(struct readings *readings, uint32_t handle, bool is_wanted)
{
	uint64_t hash = table_hash_number(&readings->wanted, 0, shm_index(handle));
	struct table_link *link = table_first(&readings->wanted, hash);
	struct wanted_reading *wanted;

	if (link)
		forget_wanted(readings, link);
	wanted = is_wanted ? malloc(sizeof(*wanted)) : NULL;
	if (!wanted)
		return;
	wanted->handle = handle;
	table_insert(&readings->wanted, &wanted->link, hash);
}

static void keep_publishing(struct readings *readings, struct eager_counter *counter, uint64_t now)
{
	counter->moving_until = (uint32_t)(now / NS_PER_S) + MOVING_SECONDS;
	readings->any_moving = true;
}

static bool make_room(struct readings *readings, uint32_t index)
{
	uint32_t n = MIN(2 * index, READINGS_EAGER);
	struct eager_counter *first;

	if (index <= readings->n_first)
		return true;
	first = index <= n ? reallocarray(readings->first, n, sizeof(*first)) : NULL;
	if (!first)
		return false;
	memset(first + readings->n_first, 0, (n - readings->n_first) * sizeof(*first));
	readings->first = first;
	readings->n_first = n;
	return true;
}

void readings_series(struct readings *readings, const struct shm_series *series, uint64_t now)
{
	bool is_counter = series->kind == SHM_COUNTER && !series->released;
	uint32_t index = shm_index(series->handle);

	readings->highest = MAX(readings->highest, index);
	if (series->wants_reading || readings->wanted.n > 0)
		note_wanted(readings, series->handle, is_counter && series->wants_reading);
	if (index == 0 || !make_room(readings, index))
		return;
	readings->first[index - 1].handle = is_counter ? series->handle : 0;
	keep_publishing(readings, &readings->first[index - 1], now);
}

void readings_batch(struct readings *readings, const struct batch *batch, uint64_t now)
{
	if (!readings->record->eager)
		return;
	for (const struct batch_item *item = NULL; (item = batch_next(batch, item));) {
		uint32_t at = shm_index(item->series) - 1;

		if (at < readings->n_first && readings->first[at].handle)
			keep_publishing(readings, &readings->first[at], now);
	}
}

void readings_refresh(struct readings *readings, uint64_t now)
{
	for (uint32_t i = 0; i < readings->n_first; i++)
		keep_publishing(readings, &readings->first[i], now);
}

/* Returns whether the figures are still on their way to 0. */
static bool publish(const struct readings *readings, struct journal *journal, uint32_t handle)
{
	struct shm_reading reading;

	if (handle == 0 ||
	    model_reading(journal->model, readings->record->id, handle, &reading) < 0)
		return false;
	shm_reader_publish(readings->reader, handle, &reading);
	return reading.rate > 0 || reading.predicted > 0;
}

static void publish_moving(struct readings *readings, struct journal *journal, uint64_t now)
{
	readings->any_moving = false;
	for (uint32_t i = 0; i < readings->n_first && i < readings->record->eager; i++) {
		struct eager_counter *counter = &readings->first[i];

		if (counter->moving_until == 0)
			continue;
		if (publish(readings, journal, counter->handle) ||
		    now / NS_PER_S < counter->moving_until)
			readings->any_moving = true;
		else
			counter->moving_until = 0;
	}
}

void readings_publish(struct readings *readings, struct journal *journal, size_t *all_eager,
		      uint64_t now)
{
	if (readings->highest > readings->record->eager && readings->highest <= READINGS_EAGER &&
	    *all_eager + readings->highest - readings->record->eager <= READINGS_EAGER_IN_ALL) {
		*all_eager += readings->highest - readings->record->eager;
		journal_eager(journal, readings->record, readings->highest);
		readings_refresh(readings, now);
	}
	if (readings->record->eager && readings->any_moving)
		publish_moving(readings, journal, now);
	if (readings->wanted.n > 0)
		for (struct table_link *l = NULL; (l = table_walk(&readings->wanted, l));)
			(void)publish(readings, journal,
				      CONTAINER_OF(l, struct wanted_reading, link)->handle);
	shm_reader_stamp(readings->reader, now);
}
