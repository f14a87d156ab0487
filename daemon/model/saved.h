/*
 * daemon/model/saved.h: what model_save() writes and model_load() reads.
 *
 *     version, clocks, timeline, the rows of recent counters
 *     apps:       identity, series, cells, app groups (with cells), processes
 *       process:  identity, cells, clients (with bindings), groups and threads (with cells)
 *     clients that have no process yet
 *     the MMU's own
 *
 * Each item of a list follows a true, and a false ends the list. Cells and bindings name their
 * series by its id. A thread's cells come after those above them, so that they can be tied again
 * as they are read.
 *
 * Version 2 only adds fields, which a load of version 1 leaves at 0.
 */
#pragma once

#include "daemon/core/codec.h"
#include "stats/window.h"

#define MODEL_VERSION 2

/* No time is later, so that sums of times cannot overflow. */
#define SAVED_TIME_LIMIT (UINT64_C(1) << 62)

void save_window(struct encoder *out, const struct window *window, const struct step_type *type);
/* Into an empty window, which has room allocated afterwards. */
void load_window(struct decoder *in, struct window *window, const struct window_rules *rules);
