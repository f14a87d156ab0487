/* daemon/source/cgroup.h: reads a cgroup's throttled time and pressure, with either hierarchy. */
#pragma once

#include "daemon/store/os_series.h"

/* `cgroups` is the text of /proc/PID/cgroup. Sets those totals that the kernel has. */
void cgroup_read(const char *cgroups, struct os_figures *totals);

/* Hashes of the cgroups that those come from. Under version 1, processes can share either one. */
struct cgroup_ids {
	uint64_t throttled, pressure;
};

struct cgroup_ids cgroup_ids_of(const char *cgroups);
