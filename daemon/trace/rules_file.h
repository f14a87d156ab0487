/* daemon/trace/rules_file.h: writes the file that proto/rules.h describes. */
#pragma once

#include "daemon/trace/state.h"

/* Replaces the file, or removes it if there is no rule, and tells the clients. A failure is a
 * warning in `status`: clients are then switched at their first harvest. */
void rules_file_update(struct trace *trace);

/* Writes it again if it has gone, or if the last attempt failed. */
void rules_file_maintain(struct trace *trace);
