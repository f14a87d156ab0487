/* The table of kinds. */
#include "daemon/model/kind_rules.h"

#include "stats/count.h"
#include "stats/samples.h"
#include "stats/stays.h"
#include "stats/track.h"

const struct kind_rules kind_rules[SHM_KINDS] = {
	[SHM_COUNTER] = { .steps = &count_type, .by_thread = true, .has_labels = true },
	[SHM_LEVEL] = { .steps = &track_type,
			.by_thread = true,
			.has_labels = true,
			.is_value = true },
	[SHM_GAUGE] = { .steps = &track_type, .has_labels = true, .is_value = true },
	[SHM_SAMPLER] = { .steps = &samples_type, .by_thread = true, .has_labels = true },
	[SHM_PHASE] = { .steps = &samples_type, .by_thread = true, .has_labels = true },
	[SHM_STATE] = { .steps = &stays_type, .by_thread = true },
	[SHM_EVENT] = { .has_labels = true },
};
