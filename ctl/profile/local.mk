ctl_libctl_a_SOURCES += \
	ctl/profile/perf.c ctl/profile/perf.h ctl/profile/profiler.c ctl/profile/profiler.h \
	ctl/profile/span.c ctl/profile/span.h ctl/profile/stacks.c ctl/profile/stacks.h \
	ctl/profile/timeline.c ctl/profile/timeline.h
