# Arithmetic, with no I/O and no clock.
stats_libstats_a_SOURCES += \
	stats/count.c stats/count.h stats/histogram.c stats/histogram.h stats/mmu.c stats/mmu.h \
	stats/mmu_log.c stats/mmu_log.h stats/mmu_phases.c stats/mmu_phases.h stats/number.c \
	stats/number.h stats/samples.c stats/samples.h stats/stays.c stats/stays.h \
	stats/timeline.c stats/timeline.h stats/track.c stats/track.h stats/trend.c stats/trend.h \
	stats/window.c stats/window.h
