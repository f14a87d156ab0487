/* bench/common.h: what the benchmark's programs share. run.py starts them all. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

static inline _Noreturn void die(const char *what)
{
	perror(what);
	exit(1);
}

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* argv[index], which must be a number from 1 to max. */
static inline unsigned count_argument(int argc, char **argv, int index, unsigned max,
				      const char *usage)
{
	char *end = NULL;
	unsigned long value = index < argc ? strtoul(argv[index], &end, 10) : 0;

	if (value < 1 || value > max || *end) {
		fprintf(stderr, "usage: %s %s\n", argv[0], usage);
		exit(2);
	}
	return (unsigned)value;
}
