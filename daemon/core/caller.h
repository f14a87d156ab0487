/* daemon/core/caller.h: who is asking, and what they may see. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <sys/types.h>

struct caller {
	uid_t uid;
	bool sees_all;		/* Root, the daemon's own user, or a member of _statd. */
	char systemd_unit[256]; /* Only if uid_is_dynamic(); "" if it is not known. */
};

static inline bool caller_sees(const struct caller *caller, uid_t owner)
{
	return caller->sees_all || caller->uid == owner;
}

/* systemd lends these UIDs to one DynamicUser= unit after another. */
static inline bool uid_is_dynamic(uid_t uid)
{
	return uid >= 61184 && uid <= 65519;
}

/* The same for what a client of `unit` wrote, which may be NULL: whoever has a dynamic UID now is
 * not shown what its last holder left. */
static inline bool caller_sees_unit(const struct caller *caller, uid_t owner, const char *unit)
{
	if (caller->sees_all || !uid_is_dynamic(owner))
		return caller_sees(caller, owner);
	return caller->uid == owner && strcmp(caller->systemd_unit, unit ? unit : "") == 0;
}
