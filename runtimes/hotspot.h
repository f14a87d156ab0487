/* runtimes/hotspot.h: turns on a log of our own in a JVM, records it, and turns it off again. */
#pragma once

#include "runtimes/log_bridge.h"

#define HOTSPOT_TOO_OLD (-2)

struct hotspot;

struct hotspot_options {
	bool no_safepoints;
	bool is_new; /* The JVM was to be measured from its start. */
};

/* The target is borrowed, and must be HOTSPOT_READY. Returns 0, HOTSPOT_TOO_OLD or -1, and with
 * either of those the cause in target->why. */
int hotspot_start(struct target *target, struct hotspot_options options, struct hotspot **ret);
/* Returns 0, or as target_fail(). */
int hotspot_record(struct hotspot *hotspot);
/* Records the rest. Returns 0, or as target_fail(). */
int hotspot_stop(struct hotspot *hotspot);
void hotspot_free(struct hotspot *hotspot); /* Accepts NULL. */
struct log_bridge *hotspot_bridge(const struct hotspot *hotspot);

/*
 * For a child that waits to exec() `program`. If that is the launcher of Java 11 or later, returns
 * as hotspot_start(), with the option that has it log from its start, to be freed. Else
 * HOTSPOT_TOO_OLD.
 */
int hotspot_prepare(struct target *target, const char *program, struct hotspot_options options,
		    struct hotspot **ret, char **ret_option);
