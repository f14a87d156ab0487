/* daemon/query/op_profile.h: keeps what a profiler saw of slow samples, for the op `worst`. */
#pragma once

#include "daemon/query/op.h"
#include "daemon/query/op_worst.h"

/* The core owns it. Returns 0 or -ENOMEM. */
int profiles_add(struct core *core, struct profiles **ret);
/* A new reference to {"complete":..., "parts":[...], "stacks":[...]} for this sample of that user,
 * or NULL if there is none. `profiles` may be NULL. */
json_t *profiles_find(const struct profiles *profiles, uid_t uid, const struct worst_row *row);
