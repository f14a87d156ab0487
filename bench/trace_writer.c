/* Emits RATE events a second for SECONDS from one thread, then prints how many and for how long. */
#include <statclient.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NS_PER_SECOND 1000000000
#define BURSTS_PER_SECOND 1000

static uint64_t now_ns(void)
{
	struct timespec now;

	(void)clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static void sleep_until(uint64_t ns)
{
	struct timespec time = { (time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND) };

	(void)clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

int main(int argc, char **argv)
{
	statd_event event = statd_event_new("carrier.create", "type:str serial:uint fill:float");
	uint64_t rate, bursts, start, serial = 0;

	if (argc != 3) {
		(void)fprintf(stderr, "usage: %s RATE SECONDS\n", argv[0]);
		return 2;
	}
	rate = strtoull(argv[1], NULL, 10);
	bursts = (uint64_t)(strtod(argv[2], NULL) * BURSTS_PER_SECOND);
	start = now_ns();
	for (uint64_t burst = 1; burst <= bursts; burst++) {
		for (; serial < rate * burst / BURSTS_PER_SECOND; serial++)
			STATD_EMIT(event, "ets_alloc", serial, (double)(serial % 997) / 997);
		sleep_until(start + burst * (NS_PER_SECOND / BURSTS_PER_SECOND));
	}
	printf("%" PRIu64 " %" PRIu64 "\n", serial, now_ns() - start);
	return EXIT_SUCCESS;
}
