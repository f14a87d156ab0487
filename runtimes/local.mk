ctl_libctl_a_SOURCES += \
	runtimes/csv.c runtimes/csv_cell.c runtimes/csv_cell.h runtimes/jvm.c runtimes/jvm.h \
	runtimes/jvm_legacy.c runtimes/jvm_runs.c runtimes/jvm_unified.c runtimes/lines.c \
	runtimes/lines.h runtimes/pausefile.c runtimes/pausefile.h runtimes/scan.c \
	runtimes/scan.h
