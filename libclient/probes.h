/* libclient/probes.h: USDT probes, which cost a load and a branch until a tracer attaches. */
#pragma once

#ifdef HAVE_CONFIG_H
#include "config.h"
#endif

#ifdef HAVE_SYS_SDT_H
#define _SDT_HAS_SEMAPHORES 1
#define SDT_USE_VARIADIC
#include <sys/sdt.h>

#define PROBE_DEFINE(name) \
	volatile unsigned short statd_##name##_semaphore __attribute__((used, section(".probes")))
#define PROBE_IS_ON(name) statd_##name##_semaphore
#define PROBE(name, ...)                                       \
	do {                                                   \
		if (__builtin_expect(PROBE_IS_ON(name), 0))    \
			STAP_PROBEV(statd, name, __VA_ARGS__); \
	} while (0)
#else
#define PROBE_DEFINE(name) extern int statd_##name##_unused
#define PROBE_IS_ON(name) 0
#define PROBE(name, ...) ((void)0)
#endif
