/* Apart from daemon.c, so that a test of one module need not link them all. */
#include "daemon/daemon.h"

#include <event2/event.h>
#include <time.h>

uint64_t daemon_now(void)
{
	struct timespec now;

	(void)clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int daemon_set_timer(struct event *timer, uint64_t ns)
{
	uint64_t us = ns / 1000 + (ns % 1000 != 0);

	return event_add(timer,
			 &(struct timeval){ (time_t)(us / 1000000), (suseconds_t)(us % 1000000) });
}
