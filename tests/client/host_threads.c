/* Scenarios within one process. Each prints how many writes it made, unless that is its ARG. */
#include "tests/client/host.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

static atomic_long made;

static long number(const char *arg)
{
	return strtol(arg, NULL, 10);
}

static void *write_in_thread(void *count)
{
	write_times((long)count);
	return NULL;
}

static void plain(const char *arg)
{
	write_times(number(arg));
}

static void eight_threads(const char *arg)
{
	in_threads(8, write_in_thread, (void *)(number(arg) / 8));
}

static void short_threads(const char *arg)
{
	for (long i = 0; i < number(arg); i += 10)
		in_threads(10, write_in_thread, (void *)1);
}

static void *write_and_meet(void *barrier)
{
	write_times(1);
	(void)pthread_barrier_wait(barrier);
	return NULL;
}

static void many_threads(const char *arg)
{
	pthread_barrier_t barrier;

	EXPECT(pthread_barrier_init(&barrier, NULL, (unsigned)number(arg)) == 0);
	in_threads((int)number(arg), write_and_meet, &barrier);
}

static void on_alarm(int signal)
{
	(void)signal;
	write_times(1); /* NOLINT(bugprone-signal-handler): that it is safe is the point. */
	made++;
}

static void handlers(const char *arg)
{
	struct itimerval often = { { 0, 50 }, { 0, 50 } };
	long own = 0;

	EXPECT(signal(SIGALRM, on_alarm) != SIG_ERR && setitimer(ITIMER_REAL, &often, NULL) == 0);
	for (; made < number(arg); own += 100)
		write_times(100);
	EXPECT(signal(SIGALRM, SIG_IGN) != SIG_ERR);
	printf("%ld\n", own + made);
}

static pthread_key_t key;

static void write_in_every_round(void *value)
{
	write_times(1);
	made++;
	(void)pthread_setspecific(key, value);
}

static void *arm_destructor(void *unused)
{
	write_in_every_round(&key);
	return unused;
}

static void write_at_exit(void)
{
	write_times(1);
	printf("%ld\n", made + 1);
}

static void destructors(const char *arg)
{
	EXPECT(pthread_key_create(&key, write_in_every_round) == 0 && atexit(write_at_exit) == 0);
	for (long i = 0; i < number(arg); i++)
		in_threads(1, arm_destructor, NULL);
}

static void *write_until_cancelled(void *started)
{
	write_times(1);
	(void)pthread_barrier_wait(started);
	/* NOLINTNEXTLINE: to be cancelled in mid-write is the point. */
	(void)pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	for (; made >= 0; made++)
		write_times(1);
	return NULL;
}

static void cancelled(const char *arg)
{
	pthread_barrier_t started;
	pthread_t thread;

	EXPECT(pthread_barrier_init(&started, NULL, 2) == 0);
	for (long i = 0; i < number(arg); i++, made++) {
		EXPECT(pthread_create(&thread, NULL, write_until_cancelled, &started) == 0);
		(void)pthread_barrier_wait(&started);
		EXPECT(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
	}
	printf("%ld\n", (long)made);
}

static void label_each(const char *arg)
{
	char value[24];

	for (long i = 0; i < number(arg); i++) {
		(void)snprintf(value, sizeof(value), "%ld", i);
		statd_add(statd_counter_new("each", NULL, NULL, STATD_LABELS("id", value)), 1);
	}
}

static void pauses(const char *arg)
{
	statd_phase pause = statd_phase_new("pause", STATD_PAUSE, NULL, NULL);

	for (long i = 0; i < number(arg); i++)
		statd_end(statd_begin(pause));
}

static void *use_everything(void *unused)
{
	statd_event event = statd_event_new("event", "text:str");
	statd_gauge gauge = statd_gauge_new("gauge", NULL, NULL, STATD_LABELS("k", "v"));

	statd_thread_set("worker", 0, "group");
	statd_enter(statd_state_new("work"));
	for (int i = 0; i < 100; i++) {
		STATD_SCOPE(statd_phase_new("stall", STATD_STALL, NULL, NULL));
		STATD_EMIT(event, "text");
		statd_set(gauge, 2.5);
		statd_sample(statd_sampler_new("spread", "ns", NULL, NULL), UINT64_C(1) << i % 60);
		statd_add(statd_counter_new("steal.attempt", NULL, NULL, NULL), 4);
		statd_add(statd_counter_new("steal.success", NULL, NULL, NULL), 1);
		write_times(1);
	}
	statd_release(gauge);
	return unused;
}

/* With 800 writes. */
static void everything(const char *arg)
{
	(void)arg;
	(void)statd_ratio_new("tries", "steal.attempt+steal.success", "writes", NULL);
	in_threads(4, use_everything, NULL);
	in_threads(4, use_everything, NULL);
}

const struct scenario thread_scenarios[] = {
	{ "plain", plain },
	{ "eight-threads", eight_threads },
	{ "short-threads", short_threads },
	{ "many-threads", many_threads },
	{ "handlers", handlers },
	{ "destructors", destructors },
	{ "cancelled", cancelled },
	{ "label-each", label_each },
	{ "pauses", pauses },
	{ "everything", everything },
	{ NULL, NULL },
};
