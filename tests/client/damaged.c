/* Damage to a segment may cost its figures, but must not reach the program that writes it. */
#include "shm/layout.h"
#include "tests/client/observer.h"
#include "tests/unit.h"

#include <pthread.h>
#include <statclient.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define SERIES 20
#define FILE_SIZE (8u << 20)

static struct shm_header *header;
static statd_counter counters[SERIES];
static statd_sampler samplers[SERIES];
static statd_phase phases[SERIES];
static statd_gauge gauges[SERIES];
static statd_state states[SERIES];
static uint64_t seed;

static uint64_t below(uint64_t bound)
{
	return unit_random_below(&seed, bound);
}

/* Small numbers pass for counts, types and sizes more often than random ones do. */
static void damage(void)
{
	uint64_t at = below((header->used - SHM_PAGE) >> below(8)) & ~UINT64_C(1);
	uint16_t *place = (uint16_t *)((char *)header + SHM_PAGE + at);

	*place = (uint16_t)(unit_random(&seed) >> (48 + below(16)));
}

static void *write_and_damage(void *unused)
{
	for (uint64_t left = below(3000); left; left--) {
		uint64_t i = below(SERIES) >> below(3),
			 value = unit_random(&seed) >> (1 + i + below(9));

		statd_add(counters[i], value);
		statd_sample(samplers[i], value);
		statd_end(statd_begin(phases[i]));
		statd_set_int(gauges[i], (int64_t)value);
		statd_enter(states[i]);
		if (below(20) == 0)
			damage();
	}
	return unused;
}

static void declare(void)
{
	char name[16];

	for (int i = 0; i < SERIES; i++) {
		(void)snprintf(name, sizeof(name), "c%d", i);
		counters[i] = statd_counter_new(name, NULL, NULL, NULL);
		states[i] = statd_state_new(name);
		name[0] = 's';
		samplers[i] = statd_sampler_new(name, NULL, NULL, NULL);
		name[0] = 'p';
		phases[i] = statd_phase_new(name, (enum statd_phase_kind)(i % 3), NULL, NULL);
		name[0] = 'g';
		gauges[i] = statd_gauge_new(name, NULL, NULL, NULL);
	}
}

START_TEST(the_program_runs_on_whatever_its_slots_hold)
{
	struct observer *observer;
	pthread_t thread;

	ck_assert_int_eq(setenv("STATD_MAX_BYTES", "8M", 1), 0);
	declare();
	observer = observer_open(SHM_INSPECT);
	header = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, observer->fd, 0);
	ck_assert(header != MAP_FAILED);
	observer_close(observer);
	statd_add(counters[0], 1);
	seed = (uint64_t)_i;
	for (int i = 0; i < 40; i++) {
		ck_assert_int_eq(pthread_create(&thread, NULL, write_and_damage, NULL), 0);
		ck_assert_int_eq(pthread_join(thread, NULL), 0);
	}
	ck_assert_uint_ne(statd_counter_new("c0", NULL, NULL, NULL).id, 0);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_checked_fixture(tests, observer_make_dir, observer_remove_dir);
	tcase_add_loop_test(tests, the_program_runs_on_whatever_its_slots_hold, 0, 8);
}
