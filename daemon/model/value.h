/* daemon/model/value.h: the values of levels and gauges, and what is known of their past. */
#pragma once

#include "daemon/model/structures.h"
#include "stats/track.h"

/* As track_read(), from the cell's birth on. Heed the result's `unknown` after track_close(). */
struct track_step value_read(const struct model *model, const struct cell *cell, struct span span);
