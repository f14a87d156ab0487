/* What the examples share that has nothing to do with statd. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The number in argv[index], or `otherwise` if there is none. Exits on any other text. */
static inline double argument(int argc, char **argv, int index, double otherwise, double max,
			      const char *usage)
{
	char *end = NULL;
	double value = index < argc ? strtod(argv[index], &end) : otherwise;

	if ((end && (end == argv[index] || *end)) || !(value >= 0 && value <= max)) {
		fprintf(stderr, "usage: %s %s\n%s is not a number from 0 to %.0f\n", argv[0], usage,
			argv[index], max);
		exit(2);
	}
	return value;
}

static inline double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Sleeps on through signals, such as those by which a collector stops threads. */
static inline void sleep_for(double seconds)
{
	struct timespec left = { .tv_sec = (time_t)seconds };

	left.tv_nsec = (long)((seconds - (double)left.tv_sec) * 1e9);
	while (nanosleep(&left, &left) < 0)
		;
}

/* For a function that returns an error number, as pthread_create() does. */
static inline void must(int error, const char *what)
{
	if (error) {
		fprintf(stderr, "cannot %s: %s\n", what, strerror(error));
		exit(1);
	}
}
