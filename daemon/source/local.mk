daemon_libdaemon_a_SOURCES += \
	daemon/source/cgroup.c daemon/source/cgroup.h \
	daemon/source/cycle.c daemon/source/drain.c daemon/source/fresh.c \
	daemon/source/harvest.c daemon/source/harvest.h daemon/source/internal.h \
	daemon/source/open_segments.c daemon/source/os_readings.c daemon/source/pid_lookup.c \
	daemon/source/proc.c daemon/source/proc.h \
	daemon/source/readings.c daemon/source/readings.h \
	daemon/source/run_dir.c daemon/source/run_dir.h \
	daemon/source/segment_dir.c daemon/source/segment_dir.h \
	daemon/source/system_dir.c daemon/source/system_dir.h \
	daemon/source/thread_times.c daemon/source/watch.c daemon/source/watch.h
