/*
 * Weighs the daemon's rows with all horizons full, which takes 10 hours of a real daemon. So it
 * gives the daemon's own model those hours on a clock of ours. A third process that writes a series
 * adds rows by process and by thread; what else two of them cost is the app's row.
 */
#include "bench/common.h"
#include "daemon/core/config.h"
#include "daemon/core/drops.h"
#include "daemon/model/model.h"
#include "proto/bucket.h"

#include <malloc.h>

/* Enough that what a model has once counts for little. */
#define SERIES(kind) ((kind) == SHM_COUNTER ? 1024u : 128u)
#define BUCKETS 200
#define FIRST_BUCKET 320
#define START (1000 * NS_PER_SECOND)
#define HOUR (3600 * NS_PER_SECOND)
#define SPAN (11 * HOUR)
#define SAMPLES_SIZE (sizeof(struct batch_samples) + BUCKETS * sizeof(struct batch_bucket))

static void *append(struct batch *batch, enum batch_type type, uint32_t series, size_t size)
{
	struct batch_item *item = (void *)((char *)batch + batch->size);

	*item = (struct batch_item){ series, (uint16_t)type, (uint16_t)(size / 8) };
	batch->size += (uint32_t)size;
	return item;
}

static void append_samples(struct batch *batch, uint32_t series)
{
	struct batch_samples *samples = append(batch, BATCH_SAMPLES, series, SAMPLES_SIZE);
	uint64_t sum = 0;

	for (uint32_t i = 0; i < BUCKETS; i++) {
		samples->buckets[i] = (struct batch_bucket){ FIRST_BUCKET + i, 100 };
		sum += 100 * shm_bucket_low(FIRST_BUCKET + i);
	}
	samples->n_buckets = BUCKETS;
	samples->count = 100 * BUCKETS;
	samples->min = shm_bucket_low(FIRST_BUCKET);
	samples->max = shm_bucket_low(FIRST_BUCKET + BUCKETS - 1);
	samples->sum = (struct wide){ .lo = sum };
}

static struct batch *make_batch(enum shm_kind kind)
{
	struct batch *batch = calloc(1, sizeof(*batch) + sizeof(struct batch_thread) +
						SERIES(kind) * SAMPLES_SIZE);
	struct batch_thread *thread;

	if (!batch)
		die("calloc");
	batch->size = sizeof(*batch);
	thread = append(batch, BATCH_THREAD, 0, sizeof(*thread));
	thread->serial = thread->threads = 1;
	thread->tid = 1;
	thread->start = thread->since = START;
	for (uint32_t series = 1; series <= SERIES(kind); series++) {
		if (kind == SHM_SAMPLER)
			append_samples(batch, series);
		else
			((struct batch_add *)append(batch, BATCH_ADD, series,
						    sizeof(struct batch_add)))
				->value = 1000;
	}
	return batch;
}

static void announce(struct model *model, uint64_t client, enum shm_kind kind)
{
	for (uint32_t handle = 1; handle <= SERIES(kind); handle++) {
		char name[32];

		(void)snprintf(name, sizeof(name), "bench.row%u", handle);
		model_series(model, client,
			     &(struct shm_series){ .handle = handle,
						   .kind = kind,
						   .name = name,
						   .unit = "",
						   .help = "" });
	}
}

static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

/* Long ago, ticks may be far apart and still fill every step of the horizons that reach there. */
static uint64_t next_tick(uint64_t time)
{
	uint64_t gap = (START + SPAN - time) / 200, least = 100 * NS_PER_MS;

	return time + (gap > least ? gap : least);
}

static size_t weigh(const struct config *config, enum shm_kind kind, int clients)
{
	struct batch *batch = make_batch(kind);
	struct drops *drops;
	struct model *model;
	size_t before, after;

	if (drops_new(&drops) < 0 || model_new(config, drops, &model) < 0)
		die("cannot make a model");
	model_tick(model, START, START);
	for (int id = 1; id <= clients; id++)
		model_client(model, &(struct model_client){ .id = (uint64_t)id,
							    .pid = id,
							    .start = START,
							    .app = "rows" });
	model_settle(model);
	before = heap_in_use();
	for (int id = 1; id <= clients; id++)
		announce(model, (uint64_t)id, kind);
	for (uint64_t time = next_tick(START); time < START + SPAN; time = next_tick(time)) {
		model_tick(model, time, time);
		for (int id = 1; id <= clients; id++)
			model_batch(model, (uint64_t)id, batch);
		model_settle(model);
	}
	after = heap_in_use();
	model_free(model);
	drops_free(drops);
	free(batch);
	return (after - before) / SERIES(kind);
}

static void print_rows(const struct config *config, enum shm_kind kind)
{
	size_t two = weigh(config, kind, 2), below = weigh(config, kind, 3) - two;

	printf("{\"kind\":\"%s\",\"app\":%zu,\"below\":%zu}\n", shm_kind_name(kind),
	       two - 2 * below, below);
}

int main(void)
{
	struct config config;

	if (config_init(&config) < 0)
		die("cannot make a config");
	print_rows(&config, SHM_COUNTER);
	print_rows(&config, SHM_SAMPLER);
	config_done(&config);
	return 0;
}
