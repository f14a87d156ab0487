/* ctl/profile/span.h: what the kernel saw during one slow sample. */
#pragma once

#include "ctl/profile/perf.h"

/* A new request of the op `profile` for this row of `worst`, which has its parts. Unwinding takes
 * time, so it goes on reading `perf`, unless that is NULL. */
json_t *span_profile(struct perf *perf, struct timeline *timeline, struct stacks *stacks,
		     const json_t *row);
