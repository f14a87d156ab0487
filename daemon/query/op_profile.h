/* daemon/query/op_profile.h: keeps what a profiler saw of slow samples, for the op `worst`. */
#pragma once

#include "daemon/query/op.h"

struct profiles;

extern const struct op op_profile;

struct profiles *profiles_new(void); /* NULL if there is no memory. */
void profiles_free(struct profiles *profiles);

/* Which sample a profile is of. */
struct profile_key {
	uid_t uid;
	int64_t pid, tid, end_ns, value;
};

/* A new reference to {"complete":..., "parts":[...], "stacks":[...]}, or NULL if there is none. */
json_t *profiles_find(const struct profiles *profiles, struct profile_key key);
