/* ctl/run/timeline.h: the table of a run's series second by second. */
#pragma once

#include "ctl/client/connection.h"

#include <stdio.h>

/* For the series of `selection`, from `since` in Unix seconds for that many seconds. It prints
 * nothing for a short run. Returns 0, or explains and returns the exit status. */
int timeline_print(struct connection *connection, const json_t *selection, double since,
		   double seconds, FILE *out);
