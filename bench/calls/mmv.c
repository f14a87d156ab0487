/* bench/calls/mmv.c: PCP's memory-mapped values, looked up once. The file is in $PCP_TMP_DIR. */
#include "bench/calls/case.h"

#include <pcp/pmapi.h>

#include <pcp/mmv_stats.h>

static void *map;
static pmAtomValue *counter, *elapsed;

LOOP(add, mmv_inc(map, counter))
LOOP(interval, mmv_stats_interval_end(map, mmv_stats_interval_start(map, elapsed, NULL, NULL)))

static uint64_t counter_total(void)
{
	return counter->ull;
}

const struct bench_case *mmv_cases(void)
{
	static const struct bench_case cases[] = {
		{ "add.mmv", add, counter_total, 0, WARM },
		{ "phase.mmv", interval, NULL, 0, WARM }, /* It keeps no count. */
		{ NULL },
	};
	static mmv_registry_t *registry;
	const pmUnits count = MMV_UNITS(0, 0, 1, 0, 0, PM_COUNT_ONE);
	const pmUnits time = MMV_UNITS(0, 1, 0, 0, PM_TIME_USEC, 0);

	if (!getenv("PCP_TMP_DIR"))
		return NULL;
	registry = mmv_stats_registry("bench", 1, 0);
	if (!registry ||
	    mmv_stats_add_metric(registry, "add", 1, MMV_TYPE_U64, MMV_SEM_COUNTER, count, 0, "",
				 "") < 0 ||
	    mmv_stats_add_metric(registry, "phase", 2, MMV_TYPE_ELAPSED, MMV_SEM_COUNTER, time, 0,
				 "", "") < 0)
		return NULL;
	map = mmv_stats_start(registry);
	if (!map)
		return NULL;
	counter = mmv_lookup_value_desc(map, "add", NULL);
	elapsed = mmv_lookup_value_desc(map, "phase", NULL);
	return counter && elapsed ? cases : NULL;
}
