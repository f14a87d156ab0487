/* proto/os.c: the names of the os.* series. */
#include "proto/os.h"

#include <stddef.h>

#define PRESSURE "Time for which some task in the app's cgroups waited for this resource"

const struct os_declaration os_declarations[OS_FIGURES] = {
	[OS_EXITS] = { "os.exits", "", "Processes that have ended, in any way", NULL },
	[OS_CRASHES] = { "os.crashes", "", "Processes that have ended without calling exit()",
			 NULL },
	[OS_CPU] = { "os.cpu", "ns", "Time on a CPU", NULL },
	[OS_CPU_WAIT] = { "os.cpu_wait", "ns", "Time for which threads could run, but had no CPU",
			  NULL },
	[OS_MAJOR_FAULTS] = { "os.major_faults", "", "Page faults that waited for a disk", NULL },
	[OS_RESIDENT] = { "os.resident", "bytes", "Resident memory", NULL },
	[OS_THROTTLED] = { "os.throttled", "ns",
			   "Time for which the app's cgroups were held at their CPU limit", NULL },
	[OS_CPU_PRESSURE] = { "os.pressure", "ns", PRESSURE, "cpu" },
	[OS_MEMORY_PRESSURE] = { "os.pressure", "ns", PRESSURE, "memory" },
	[OS_IO_PRESSURE] = { "os.pressure", "ns", PRESSURE, "io" },
};
