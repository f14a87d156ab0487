# The arithmetic of minimum mutator utilisation.
stats_libstats_a_SOURCES += stats/mmu_curve.h
