/* tests/client/host.h: ways in which a program treats the library. `host NAME [ARG]` runs one. */
#pragma once

#include <err.h>
#include <statclient.h>

#define VALUE 1000003
#define EXPECT(condition) \
	((condition) ? (void)0 : err(1, "%s:%d: %s", __FILE__, __LINE__, #condition))

struct scenario {
	const char *name;
	void (*run)(const char *arg);
};

/* Each list ends in a NULL name. */
extern const struct scenario thread_scenarios[], process_scenarios[];

/* Declared before a scenario starts, as "writes" and "samples". */
extern statd_counter writes;
extern statd_sampler samples;

/* Adds 1 to the one and samples VALUE into the other, `count` times. */
void write_times(long count);
void in_threads(int count, void *(*work)(void *), void *arg);
