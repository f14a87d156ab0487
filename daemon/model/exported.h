/*
 * daemon/model/exported.h: keeps the exported time of a state from falling.
 *
 * The time of an open stay is taken back if its thread turns out to have left it just before. A
 * scraper would take that for a restart, so an export stands still until the truth has caught up.
 */
#pragma once

#include "daemon/model/structures.h"

/* What to export for one type of thread, whose time since `from` is now `ns`. */
struct wide exported_time(struct series *state, uint64_t type, uint64_t from, struct wide ns);
void exported_free(struct series *state);

void exported_save(const struct series *state, struct buffer *out);
void exported_load(struct series *state, struct decoder *in);
