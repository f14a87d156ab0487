/*
 * The protocol's test that needs nothing but libc, so that it can be cross-built.
 *
 *     selftest        threads write while another harvests as fast as it can
 *     selftest write  leaves a segment of known content under $STATD_DIR
 *     selftest read   checks such a segment
 */
#include "tests/client/observer.h"

#include <err.h>
#include <pthread.h>
#include <statclient.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define THREADS 3
#define VALUE 1000003
#define EXPECT(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

static atomic_int running;
static uint64_t rounds;
static volatile char far_apart[64 << 20];

static void *work(void *unused)
{
	statd_counter counter =
		statd_counter_new("counter", "bytes", "Help", STATD_LABELS("k", "v"));
	statd_sampler sampler = statd_sampler_new("sampler", "ns", NULL, NULL);
	statd_counter huge = statd_counter_new("huge", NULL, NULL, NULL);
	statd_phase pause = statd_phase_new("pause", STATD_PAUSE, NULL, NULL);

	statd_thread_set("worker", 1, "group");
	statd_enter(statd_state_new("work"));
	for (uint64_t i = 0; i < rounds; i++) {
		/* A store that misses the cache holds up the next ones in the CPU's buffer. */
		far_apart[i * 4160 % sizeof(far_apart)] = 1;
		statd_add(counter, 3);
		statd_sample(sampler, VALUE);
	}
	for (int i = 0; i < 4; i++)
		statd_add(huge, UINT64_C(1) << 62);
	statd_level_add(statd_level_new("level", NULL, NULL, NULL), -7);
	statd_set_int(statd_gauge_new("gauge", NULL, NULL, NULL), INT64_MAX);
	statd_end(statd_begin(pause));
	running--;
	return unused;
}

static void check_totals(const struct observer *observer)
{
	const struct seen *sampler = observer_find(observer, "sampler");

	EXPECT(observer_find(observer, "counter")->sum.lo == 3 * THREADS * rounds);
	EXPECT(sampler->count == THREADS * rounds && sampler->sum.lo == sampler->count * VALUE);
	EXPECT(sampler->min == VALUE && sampler->max == VALUE);
	EXPECT(observer_find(observer, "huge")->sum.hi == THREADS &&
	       !observer_find(observer, "huge")->sum.lo);
	EXPECT((int64_t)observer_find(observer, "level")->sum.lo == -7 * THREADS);
	EXPECT(observer_find(observer, "gauge")->level == INT64_MAX);
	EXPECT(observer_find(observer, "pause")->pauses == THREADS &&
	       !observer_find(observer, "pause")->open);
	EXPECT(observer_find(observer, "work")->count == THREADS &&
	       observer->threads_ended == THREADS);
	EXPECT(observer_find(observer, "work")->sum.lo + observer_find(observer, "other")->sum.lo ==
	       observer->lived_ns);
}

static void run_threads(struct observer *observer)
{
	pthread_t threads[THREADS];

	running = THREADS;
	for (size_t i = 0; i < THREADS; i++)
		EXPECT(pthread_create(&threads[i], NULL, work, NULL) == 0);
	while (observer && running) {
		observer->now += 100000000;
		observer_harvest(observer, SHM_DRAIN_LIVE);
	}
	for (size_t i = 0; i < THREADS; i++)
		EXPECT(pthread_join(threads[i], NULL) == 0);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	struct observer *observer;

	rounds = 1000;
	if (strcmp(mode, "write") == 0) {
		run_threads(NULL);
		return 0;
	}
	if (strcmp(mode, "read") == 0) {
		observer = observer_open(SHM_INSPECT);
	} else {
		observer_make_dir();
		EXPECT(statd_init("selftest") == 0);
		observer = observer_open(SHM_HARVEST);
		EXPECT(atexit(observer_remove_dir) == 0);
		rounds = 1000000;
		run_threads(observer);
	}
	observer_harvest(observer, SHM_DRAIN_THOROUGH);
	check_totals(observer);
	observer_close(observer);
	return 0;
}
