# Arithmetic and containers, with no I/O and no clock.
stats_libstats_a_SOURCES += stats/count.c stats/count.h stats/histogram.c stats/histogram.h \
	stats/horizon.h stats/number.c stats/number.h stats/samples.c stats/samples.h \
	stats/stays.c stats/stays.h stats/table.c stats/table.h stats/timeline.c stats/timeline.h \
	stats/track.c stats/track.h stats/tree.c stats/tree.h stats/trend.c stats/trend.h \
	stats/window.c stats/window.h

include stats/mmu.mk
