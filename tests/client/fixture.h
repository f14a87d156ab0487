/* tests/client/fixture.h: a test that is both the client and, by an observer, its daemon. */
#pragma once

#include "tests/client/observer.h"
#include "tests/unit.h"

#include <pthread.h>
#include <statclient.h>

static struct observer *observer;

static inline void start(void)
{
	ck_assert_int_eq(statd_init("test"), 0);
	observer = observer_open(SHM_HARVEST);
}

static inline void finish(void)
{
	observer_close(observer);
	observer_remove_dir();
}

static inline void harvest(void)
{
	observer_harvest(observer, SHM_DRAIN_LIVE);
}

static inline uint64_t drops(enum shm_drop cause)
{
	return shm_reader_identity(observer->reader)->drops[cause];
}

static inline void in_thread(void *(*work)(void *))
{
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, work, NULL), 0);
	ck_assert_int_eq(pthread_join(thread, NULL), 0);
}
