/* tests/client/observer.c: adds up what a reader gives, by series. */
#include "tests/client/observer.h"

#include "base/sys.h"
#include "proto/dir.h"

#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void find_files(glob_t *found)
{
	char pattern[PATH_MAX];

	(void)snprintf(pattern, sizeof(pattern), "%s/" SHM_CLIENTS "/*", getenv("STATD_DIR"));
	if (glob(pattern, 0, NULL, found) != 0)
		errx(1, "nothing matches %s", pattern);
}

void observer_make_dir(void)
{
	char dir[] = "/dev/shm/statd-test.XXXXXX";

	if (!mkdtemp(dir) || setenv("STATD_DIR", dir, 1) < 0)
		err(1, "%s", dir);
}

void observer_remove_dir(void)
{
	char path[PATH_MAX];
	glob_t found;

	find_files(&found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		(void)unlink(found.gl_pathv[i]);
	globfree(&found);
	(void)snprintf(path, sizeof(path), "%s/" SHM_CLIENTS, getenv("STATD_DIR"));
	(void)rmdir(path);
	*strrchr(path, '/') = '\0';
	(void)rmdir(path);
}

struct observer *observer_open(enum shm_access access)
{
	struct observer *observer = calloc(1, sizeof(*observer));
	char why[SHM_WHY_SIZE];
	glob_t found;

	find_files(&found);
	if (!observer || found.gl_pathc != 1)
		errx(1, "expected one segment");
	observer->fd = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
	globfree(&found);
	if (shm_reader_open(observer->fd, access, &observer->reader, why) < 0)
		errx(1, "%s", why);
	strcpy(observer->series[0].name, "other"); /* NOLINT: it fits. */
	observer->end = 1;
	observer->now = sys_clock(CLOCK_MONOTONIC);
	return observer;
}

void observer_forget_worst(struct observer *observer)
{
	for (size_t i = 0; i < observer->end; i++) {
		free(observer->series[i].worst);
		observer->series[i].worst = NULL;
	}
}

void observer_close(struct observer *observer)
{
	observer_forget_worst(observer);
	shm_reader_close(observer->reader);
	(void)close(observer->fd);
	free(observer);
}

static struct seen *seen_of(struct observer *observer, uint32_t handle)
{
	if (shm_index(handle) >= OBSERVER_SERIES)
		errx(1, "index %u is too high", shm_index(handle));
	if (shm_index(handle) >= observer->end)
		observer->end = shm_index(handle) + 1;
	return &observer->series[shm_index(handle)];
}

static void on_series(void *context, const struct shm_series *series)
{
	struct seen *seen = seen_of(context, series->handle);

	if (seen->handle != series->handle) {
		free(seen->worst);
		*seen = (struct seen){ .handle = series->handle, .min = UINT64_MAX };
	}
	seen->is_base = series->is_base;
	(void)snprintf(seen->name, sizeof(seen->name), "%s", series->name);
}

static void set_open(struct observer *observer, const struct batch_open *item)
{
	for (size_t i = 0; i < observer->end; i++)
		if (observer->series[i].tracker == observer->serial)
			observer->series[i].tracked = 0;
	for (size_t i = 0; i < item->n_phases; i++) {
		struct seen *seen = seen_of(observer, item->phases[i].series);

		seen->tracked = item->phases[i].count;
		seen->oldest = item->phases[i].oldest;
		seen->tracker = observer->serial;
	}
}

static void add_detail(struct observer *observer, const struct batch_item *item)
{
	struct seen *seen = seen_of(observer, item->series);
	const struct batch_samples *samples = (const void *)item;
	const struct batch_worst *worst = (const void *)item;

	if (item->type == BATCH_THREAD) {
		observer->serial = ((const struct batch_thread *)item)->serial;
		if (((const struct batch_thread *)item)->end)
			set_open(observer, &(struct batch_open){ 0 });
	} else if (item->type == BATCH_WORST &&
		   (!seen->worst || worst->value > seen->worst->value)) {
		free(seen->worst);
		seen->worst = malloc(8 * (size_t)item->words);
		if (!seen->worst)
			err(1, "malloc");
		memcpy(seen->worst, worst, 8 * (size_t)item->words);
	} else if (item->type == BATCH_SAMPLES) {
		seen->undescribed += !seen->worst || samples->max > seen->worst->value;
	} else if (item->type == BATCH_OPEN) {
		set_open(observer, (const void *)item);
	} else if (item->type == BATCH_UNTRACKED) {
		seen->untracked += ((const struct batch_add *)item)->value;
	}
}

static void add_item(struct observer *observer, const struct batch_item *item)
{
	struct seen *seen = seen_of(observer, item->series);
	const struct batch_samples *samples = (const void *)item;
	const struct batch_thread *thread = (const void *)item;
	const struct batch_pause *pause = (const void *)item;

	observer->thread_items += item->type == BATCH_THREAD;
	if (item->type == BATCH_THREAD && thread->end) {
		observer->threads_ended += thread->threads;
		observer->lived_ns += thread->serial ? thread->end - thread->start : 0;
	} else if (item->type == BATCH_ADD) {
		seen->sum = wide_add(seen->sum, wide_of(((const struct batch_add *)item)->value));
	} else if (item->type == BATCH_ADD_WIDE) {
		seen->sum = wide_add(seen->sum, ((const struct batch_add_wide *)item)->value);
	} else if (item->type == BATCH_GAUGE || item->type == BATCH_LEVEL) {
		const struct batch_value *value = (const void *)item;

		seen->level = value->value.integer;
		seen->min = (uint64_t)value->min.integer;
		seen->max = (uint64_t)value->max.integer;
	} else if (item->type == BATCH_SAMPLES) {
		seen->sum = wide_add(seen->sum, samples->sum);
		seen->count += samples->count;
		seen->min = samples->min < seen->min ? samples->min : seen->min;
		seen->max = samples->max > seen->max ? samples->max : seen->max;
		for (size_t i = 0; i < samples->n_buckets; i++)
			seen->shape += samples->buckets[i].count *
				       observer_weight(samples->buckets[i].bucket);
	} else if (item->type == BATCH_STATE) {
		seen->sum = wide_add(seen->sum,
				     wide_of_unsigned(((const struct batch_state *)item)->ns));
		seen->count += ((const struct batch_state *)item)->entries;
	} else if (item->type == BATCH_PAUSE) {
		seen->pauses +=
			pause->step == BATCH_PAUSE_WHOLE || pause->step == BATCH_PAUSE_CLOSE;
		seen->abandoned += pause->step == BATCH_PAUSE_ABANDONED;
		seen->open +=
			pause->step == BATCH_PAUSE_OPEN ? 1 : -(pause->step != BATCH_PAUSE_WHOLE);
	} else if (item->type == BATCH_PAUSES_LOST) {
		observer->pauses_lost += ((const struct batch_pauses_lost *)item)->count;
	}
}

static void on_batch(void *context, const struct batch *batch, const struct shm_traces *traces,
		     const struct shm_receipt *receipt)
{
	const char *records = traces->records;

	(void)receipt;
	if (!batch_is_sound(batch, batch->size))
		errx(1, "a batch is not sound");
	for (const struct batch_item *item = NULL; (item = batch_next(batch, item));) {
		add_detail(context, item);
		add_item(context, item);
	}
	for (size_t at = 0; at < traces->size;) {
		const struct shm_trace *record = (const void *)(records + at);

		if (record->type == SHM_TRACE_LOST)
			seen_of(context, record->series)->lost += record->payload[0];
		else if (record->type != SHM_TRACE_THREAD)
			seen_of(context, record->series)->traced++;
		at += (size_t)record->words * 8;
	}
}

void observer_harvest(struct observer *observer, enum shm_drain mode)
{
	struct shm_sink sink = { on_series, on_batch, observer };

	if (shm_reader_names(observer->reader, &sink) < 0 ||
	    shm_reader_drain(observer->reader, mode, observer->now, &sink, &observer->drained) < 0)
		errx(1, "%s", shm_reader_error(observer->reader));
	shm_reader_stamp(observer->reader, observer->now);
}

void observer_wait(struct observer *observer, int periods)
{
	while (periods--) {
		observer->now += 2000000000;
		if (shm_reader_has_news(observer->reader, observer->now))
			observer_harvest(observer, SHM_DRAIN_LIVE);
	}
}

const struct seen *observer_find(const struct observer *observer, const char *name)
{
	for (size_t i = 0; i < observer->end; i++)
		if (strcmp(observer->series[i].name, name) == 0)
			return &observer->series[i];
	errx(1, "no series %s", name);
}
