# Arithmetic and containers, with no I/O and no clock.
stats_libstats_a_SOURCES += stats/horizon.h stats/table.c stats/table.h

include stats/mmu.mk
