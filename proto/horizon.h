/* proto/horizon.h: the spans of the past over which figures are given. */
#pragma once

#include "base/units.h"

#include <stdint.h>

#define NS_PER_S UINT64_C(1000000000)

enum horizon {
	HORIZON_1S,
	HORIZON_10S,
	HORIZON_1M,
	HORIZON_10M,
	HORIZON_1H,
	HORIZON_10H,
	HORIZON_TOTAL,
	HORIZONS
};

/* Sets of horizons have bit 1 << h. */
#define HORIZONS_ALL ((1u << HORIZONS) - 1)
#define HORIZONS_BELOW_APP (1u << HORIZON_1S | 1u << HORIZON_10S | 1u << HORIZON_TOTAL)

/* A horizon slides in this many steps. */
#define HORIZON_STEPS 10

/* UINT64_MAX for the total. */
static inline uint64_t horizon_ns(enum horizon horizon)
{
	static const uint64_t seconds[HORIZON_TOTAL] = { 1, 10, 60, 600, 3600, 36000 };

	return horizon < HORIZON_TOTAL ? seconds[horizon] * NS_PER_S : UINT64_MAX;
}

/* The word of the JSON, such as "10s". */
const char *horizon_name(enum horizon horizon);
/* Ignores case. HORIZONS if none has that name. */
enum horizon horizon_find(const char *name);
