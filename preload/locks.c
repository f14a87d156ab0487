/* preload/locks.c: counts locks and times the waits for them. A lock is tried first, so that only
 * one that is held costs a clock read. */
#include "preload/long_wait.h"
#include "preload/next.h"
#include "preload/record.h"

#include <errno.h>
#include <pthread.h>
#include <threads.h>

#define MUTEX_KIND_ROBUST 16 /* In pthread_mutex_t, where it is part of glibc's ABI. */

struct lock_wait {
	struct wait wait;
	uint64_t start;
};

static inline void count_call(void)
{
	if (record_begin()) {
		statd_add(metrics.locks, 1);
		record_end();
	}
}

static struct lock_wait lock_wait_begin(void)
{
	struct lock_wait lock = { .wait = wait_begin(WAIT_MUTEX) };

	if (lock.wait.recorded && record_begin()) {
		statd_add(metrics.contended, 1);
		lock.start = statd_now();
		record_end();
	}
	return lock;
}

static void lock_wait_end(struct lock_wait lock, const void *address, const void *caller)
{
	if (lock.start && record_begin()) {
		uint64_t now = statd_now();

		statd_sample(metrics.lock_wait, now > lock.start ? now - lock.start : 0);
		if (now >= lock.start + LONG_WAIT_NS)
			long_wait_record((uintptr_t)address, (uintptr_t)caller, lock.start, now);
		record_end();
	}
	wait_end(lock.wait);
}

/* A try on a robust mutex is not always undone when it fails, so such a one is only looked at. */
static inline bool is_robust(pthread_mutex_t *mutex)
{
	return __atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED) & MUTEX_KIND_ROBUST;
}

static inline bool is_free_and_robust(pthread_mutex_t *mutex)
{
	return is_robust(mutex) && __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) == 0;
}

static inline int try_mutex(pthread_mutex_t *mutex)
{
	return is_robust(mutex) ? EBUSY : pthread_mutex_trylock(mutex);
}

/* The timespec of the functions wrapped here, whatever _TIME_BITS says. */
struct deadline {
	__time_t tv_sec;
	__syscall_slong_t tv_nsec;
};

/* A try would succeed where the real call refuses such arguments. */
static bool is_invalid(clockid_t clock, const struct deadline *deadline)
{
	return (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC) || !deadline ||
	       deadline->tv_nsec < 0 || deadline->tv_nsec >= 1000000000;
}

#define FIRST(first, ...) first

/* The result of `attempt` stands unless it is `busy`. If `direct` holds, there is no attempt. */
/* NOLINTBEGIN(bugprone-macro-parentheses): args has its own. */
#define LOCK(name, params, args, direct, attempt, busy)                       \
	WRAP(int, name, params)                                               \
	{                                                                     \
		struct lock_wait lock;                                        \
		int result;                                                   \
                                                                              \
		count_call();                                                 \
		if (direct)                                                   \
			return NEXT(name) args;                               \
		result = attempt;                                             \
		if (result != (busy))                                         \
			return result;                                        \
		lock = lock_wait_begin();                                     \
		result = NEXT(name) args;                                     \
		lock_wait_end(lock, FIRST args, __builtin_return_address(0)); \
		return result;                                                \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
LOCK(pthread_mutex_lock, (pthread_mutex_t *m), (m),
     is_free_and_robust(m), try_mutex(m), EBUSY)
LOCK(pthread_mutex_timedlock, (pthread_mutex_t *m, const struct deadline *t), (m, t),
     is_free_and_robust(m) || is_invalid(CLOCK_REALTIME, t), try_mutex(m), EBUSY)
LOCK(pthread_mutex_clocklock, (pthread_mutex_t *m, clockid_t c, const struct deadline *t),
     (m, c, t), is_free_and_robust(m) || is_invalid(c, t), try_mutex(m), EBUSY)

LOCK(pthread_rwlock_rdlock, (pthread_rwlock_t *l), (l),
     false, pthread_rwlock_tryrdlock(l), EBUSY)
LOCK(pthread_rwlock_wrlock, (pthread_rwlock_t *l), (l),
     false, pthread_rwlock_trywrlock(l), EBUSY)
LOCK(pthread_rwlock_timedrdlock, (pthread_rwlock_t *l, const struct deadline *t), (l, t),
     is_invalid(CLOCK_REALTIME, t), pthread_rwlock_tryrdlock(l), EBUSY)
LOCK(pthread_rwlock_timedwrlock, (pthread_rwlock_t *l, const struct deadline *t), (l, t),
     is_invalid(CLOCK_REALTIME, t), pthread_rwlock_trywrlock(l), EBUSY)
LOCK(pthread_rwlock_clockrdlock, (pthread_rwlock_t *l, clockid_t c, const struct deadline *t),
     (l, c, t), is_invalid(c, t), pthread_rwlock_tryrdlock(l), EBUSY)
LOCK(pthread_rwlock_clockwrlock, (pthread_rwlock_t *l, clockid_t c, const struct deadline *t),
     (l, c, t), is_invalid(c, t), pthread_rwlock_trywrlock(l), EBUSY)

LOCK(mtx_lock, (mtx_t *m), (m), false, mtx_trylock(m), thrd_busy)
LOCK(mtx_timedlock, (mtx_t *m, const struct deadline *t), (m, t),
     is_invalid(CLOCK_REALTIME, t), mtx_trylock(m), thrd_busy)
/* clang-format on */
