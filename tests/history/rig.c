/* tests/history/rig.c: drives a history as the model would. */
#include "tests/history/rig.h"

#include "base/memory.h"
#include "daemon/core/drops.h"
#include "stats/histogram.h"

#include <event2/event.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

static void need(bool condition, const char *what)
{
	if (condition)
		return;
	(void)fprintf(stderr, "history rig: %s failed\n", what);
	abort();
}

struct past *past_new(void)
{
	struct past *past = must(calloc(1, sizeof(*past)));

	(void)snprintf(past->dir, sizeof(past->dir), "%s/statd-test.XXXXXX",
		       access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp");
	past->core.base = must(event_base_new());
	need(event_base_priority_init(past->core.base, DAEMON_PRIORITIES) == 0 &&
		     config_init(&past->core.config) == 0 && drops_new(&past->core.drops) == 0,
	     "setting up");
	past->core.state_dir = mkdtemp(past->dir);
	need(past->core.state_dir, "mkdtemp");
	past->now = RIG_START;
	past->clock_ms = 5000;
	past_restart(past, NULL);
	past_start(past);
	past_pass(past, 0);
	return past;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

void past_free(struct past *past)
{
	history_free(past->history);
	drops_free(past->core.drops);
	config_done(&past->core.config);
	event_base_free(past->core.base);
	(void)nftw(past->dir, remove_one, 4, FTW_DEPTH | FTW_PHYS);
	free(past);
}

const char *past_path(const struct past *past, const char *name, char path[PATH_MAX])
{
	(void)snprintf(path, PATH_MAX, "%s/%s", past->dir, name);
	return path;
}

void past_restart(struct past *past, const struct buffer *saved)
{
	history_free(past->history);
	need(history_new(&past->core, &past->history) == 0, "history_new");
	if (saved) {
		struct decoder in = decoder_of(saved->data, saved->size);

		need(history_load(past->history, &in) == 0, "history_load");
	}
}

void past_start(struct past *past)
{
	need(history_module.start(past->history) == 0, "starting");
	history_finish(past->history);
}

struct history_series past_series(uid_t uid, const char *name, enum step_shape shape)
{
	return (struct history_series){
		.uid = uid, .app = "app", .subject = HISTORY_METRIC, .shape = shape, .name = name
	};
}

static void describe(void *series, struct history_series *ret)
{
	*ret = *(const struct history_series *)series;
}

void past_add(struct past *past, const struct history_series *series, struct step step)
{
	step.second = step.second ? step.second : past->now;
	history_add(past->history, NULL, describe, (void *)series, &step);
}

void past_live(struct past *past, uid_t uid, int64_t seconds)
{
	struct history_series any = past_series(uid, "", 0), app = history_app_of(&any);
	uint64_t ms = (uint64_t)seconds * 1000;

	past_add(past, &app,
		 (struct step){ .app = { .clock = { past->clock_ms, past->clock_ms + ms },
					 .ns = ms * 1000000,
					 .after = (uint64_t)seconds - 1 } });
}

void past_pass(struct past *past, int64_t seconds)
{
	past->now += seconds;
	past->clock_ms += (uint64_t)seconds * 1000;
	history_advance(past->history, (uint64_t)past->now * 1000000000 + past->clock_ms / 1000,
			past->clock_ms * 1000000);
	history_finish(past->history);
}

static void on_done(struct history_job *job)
{
	need(job->error == 0, "a read");
}

void past_read(struct past *past, const struct history_series *series, struct history_read *read)
{
	read->job.done = on_done;
	read->series = &series;
	read->n_series = 1;
	history_read(past->history, read);
	history_finish(past->history);
	read->series = NULL;
}

uint64_t past_sum(struct past *past, const struct history_series *series, int64_t since,
		  int64_t until)
{
	struct history_read read = { .since = since, .until = until };
	uint64_t sum;

	past_read(past, series, &read);
	sum = read.n_points > 0 ? read.sums[0].step.count.sum.lo : 0;
	history_read_done(&read);
	return sum;
}

struct step past_samples(const uint64_t *values, size_t n)
{
	static uint8_t bytes[HISTOGRAM_BYTES_MAX];
	struct step step = { .samples = { .count = n, .min = UINT64_MAX }, .bytes = bytes };
	uint64_t counts[SHM_BUCKETS] = { 0 };
	uint8_t *next = bytes;

	for (size_t i = 0; i < n; i++) {
		counts[shm_bucket(values[i])]++;
		step.samples.min = MIN(step.samples.min, values[i]);
		step.samples.max = MAX(step.samples.max, values[i]);
		step.samples.sum = wide_add(step.samples.sum, wide_of_unsigned(values[i]));
	}
	for (uint32_t bucket = shm_bucket(step.samples.min), follows = 0;
	     bucket <= shm_bucket(step.samples.max); bucket++) {
		if (counts[bucket] == 0)
			continue;
		next = codec_put(next, counts[bucket] * 2 + (bucket != follows));
		if (bucket != follows)
			next = codec_put(next, bucket - follows);
		follows = bucket + 1;
	}
	step.size = (size_t)(next - bytes);
	return step;
}
