/* ctl/client/saved_states.h: makes rows of `states` at a higher level from saved rows by thread. */
#pragma once

#include <jansson.h>

/* `sums` is an object, empty at first. It gets a row for each type, group, process or app, as `by`
 * says. */
void state_sums_add(json_t *sums, const char *by, const json_t *thread);
