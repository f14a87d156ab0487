# The arithmetic of minimum mutator utilisation.
stats_libstats_a_SOURCES += stats/mmu.c stats/mmu.h stats/mmu_curve.c stats/mmu_curve.h \
	stats/mmu_log.c stats/mmu_log.h stats/mmu_phases.c stats/mmu_phases.h
