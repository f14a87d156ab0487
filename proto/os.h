/* proto/os.h: the series that the daemon gives each app, from what the kernel says of it. */
#pragma once

/* These numbers are stored. */
enum os_figure {
	OS_EXITS,
	OS_CRASHES,
	OS_CPU,
	OS_CPU_WAIT,
	OS_MAJOR_FAULTS,
	OS_RESIDENT,
	OS_THROTTLED, /* This and the rest are of its cgroup. */
	OS_CPU_PRESSURE,
	OS_MEMORY_PRESSURE,
	OS_IO_PRESSURE,
	OS_FIGURES
};

struct os_declaration {
	const char *name, *unit, *help;
	const char *resource; /* The label that tells those of one name apart, or NULL. */
};

extern const struct os_declaration os_declarations[OS_FIGURES];
