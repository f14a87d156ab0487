/* daemon/model/kind_rules.h: all that the model does differently for one kind of series. */
#pragma once

#include "daemon/history/step.h"
#include "proto/kind.h"
#include "stats/window.h"

struct kind_rules {
	const struct step_type *steps; /* Of its windows. NULL if it has no figures of its own. */
	enum step_shape shape;	       /* Of its steps in the history. */
	bool by_thread;		       /* Threads, types and groups have cells of it. */
	bool has_labels;	       /* And a unit. The others belong to the whole process. */
	bool is_value;		       /* It says how things stand, so a reset leaves it alone. */
};

extern const struct kind_rules kind_rules[SHM_KINDS];
