/* The names of kinds and of drops. */
#include "proto/kind.h"

#include <string.h>

const char *shm_kind_name(enum shm_kind kind)
{
	static const char *const names[SHM_KINDS] = {
		[SHM_COUNTER] = "counter", [SHM_LEVEL] = "level", [SHM_GAUGE] = "gauge",
		[SHM_SAMPLER] = "sampler", [SHM_PHASE] = "phase", [SHM_RATIO] = "ratio",
		[SHM_STATE] = "state",	   [SHM_EVENT] = "event", [SHM_TAG] = "tag",
	};

	return kind >= SHM_COUNTER && kind < SHM_KINDS ? names[kind] : "unknown";
}

enum shm_kind shm_kind_find(const char *name)
{
	for (enum shm_kind kind = SHM_COUNTER; name && kind < SHM_KINDS; kind++)
		if (strcmp(shm_kind_name(kind), name) == 0)
			return kind;
	return 0;
}

const char *shm_drop_name(enum shm_drop drop)
{
	static const char *const names[SHM_DROPS] = {
		[SHM_DROP_RANGE] = "value_out_of_range", [SHM_DROP_SPACE] = "segment_full",
		[SHM_DROP_THREADS] = "thread_limit",	 [SHM_DROP_SERIES] = "client_series_limit",
		[SHM_DROP_MISMATCH] = "event_mismatch",	 [SHM_DROP_DEAD_FILES] = "dead_segments",
		[SHM_DROP_REFUSED] = "bad_declaration",	 [SHM_DROP_SETTING] = "bad_environment",
	};

	return drop < SHM_DROPS ? names[drop] : "unknown";
}
