/* daemon/source/cgroup.h: reads a cgroup's throttled time and pressure, with either hierarchy. */
#pragma once

#include "daemon/store/os_series.h"

/* `cgroups` is the text of /proc/PID/cgroup. Sets those totals that the kernel has. */
void cgroup_read(const char *cgroups, struct os_figures *totals);
