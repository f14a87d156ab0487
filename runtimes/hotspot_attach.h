/* runtimes/hotspot_attach.h: gives a running HotSpot JVM a diagnostic command, as jcmd does. */
#pragma once

#include "runtimes/target.h"

/* Every HotSpot has a thread of this name. */
#define HOTSPOT_THREAD "VM Thread"

enum hotspot_readiness {
	HOTSPOT_ABSENT,	 /* It is no JVM, or it has yet to finish starting. */
	HOTSPOT_REFUSES, /* target->why says why it must not be asked. */
	HOTSPOT_READY,
};

bool hotspot_is_loaded(const struct target *target);
/* Only looks. */
enum hotspot_readiness hotspot_readiness(struct target *target);
/* Adds the JVM's answer to `ret`. Returns 0, or as target_fail(). The first command makes the JVM
 * listen, by a signal that is sent only if it is HOTSPOT_READY. */
int hotspot_command(struct target *target, const char *command, struct buffer *ret);

/* A JVM takes commands, and files, only from its own user. If we are root, we are that user from
 * the first of these calls to the second. */
void hotspot_become_user(const struct target *target);
void hotspot_become_ourselves(void);
