/* The table of kinds. */
#include "daemon/model/kind_rules.h"

#include "stats/count.h"
#include "stats/samples.h"
#include "stats/stays.h"
#include "stats/track.h"

const struct kind_rules kind_rules[SHM_KINDS] = {
	[SHM_COUNTER] = { .steps = &count_type,
			  .shape = STEP_COUNT,
			  .by_thread = true,
			  .has_labels = true },
	[SHM_LEVEL] = { .steps = &track_type,
			.shape = STEP_VALUE,
			.by_thread = true,
			.has_labels = true,
			.is_value = true },
	[SHM_GAUGE] = { .steps = &track_type,
			.shape = STEP_VALUE,
			.has_labels = true,
			.is_value = true },
	[SHM_SAMPLER] = { .steps = &samples_type,
			  .shape = STEP_SAMPLES,
			  .by_thread = true,
			  .has_labels = true },
	[SHM_PHASE] = { .steps = &samples_type,
			.shape = STEP_SAMPLES,
			.by_thread = true,
			.has_labels = true },
	[SHM_STATE] = { .steps = &stays_type, .shape = STEP_TIME, .by_thread = true },
	[SHM_EVENT] = { .has_labels = true },
};
