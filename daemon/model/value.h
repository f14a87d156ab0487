/*
 * daemon/model/value.h: the values of levels and gauges, and what is known of their past.
 *
 * A process reports each value with its extremes, and an app's is merged from those of its live
 * processes. A level's adds only make the rows by thread, type and group, unless it is per_thread.
 * The extremes of a sum are not known, since those of its parts need not coincide.
 */
#pragma once

#include "daemon/model/structures.h"
#include "stats/track.h"

/* What a handle was given since the last report. */
struct value_report {
	struct number value, min, max;
	bool spans_gap; /* So there is no telling for how long each value held. */
};

/* The binding has a level or a gauge. Those that can fail return 0 or -ENOMEM. */
int value_report(struct model *model, struct binding *binding, struct value_report report);
/* `cell` is the adding thread's. */
int value_add(struct model *model, struct binding *binding, struct cell *cell, struct wide amount);
/* From now on its level is the sum of its adds. */
void value_set_per_thread(struct model *model, struct binding *binding);
/* Changes what it adds to its process's level, as it comes to another series or leaves one. */
void value_set_part(struct model *model, struct binding *binding, struct wide part);
/* Takes the value of a process that has just ended out of its app's. */
void value_withdraw(struct model *model, struct cell *process_cell);

/* An app's value is merged once a harvest, not once a write. */
void value_unsettle(struct model *model, struct series *series);
void values_settle(struct model *model);

/* As track_read(), from the cell's birth on. Heed the result's `unknown` after track_close(). */
struct track_step value_read(const struct model *model, const struct cell *cell, struct span span);

/* The extremes that do not follow from those of several parts, as flags of stats/track.h. */
unsigned value_unknown_of_several(enum shm_merge merge);
/* Such flags as those of a step of the history. */
unsigned value_step_flags(unsigned unknown);
