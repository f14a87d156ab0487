ctl_libctl_a_SOURCES += ctl/pausefile/command.c ctl/pausefile/csv.c \
	ctl/pausefile/csv_cell.c ctl/pausefile/csv_cell.h ctl/pausefile/curve.c \
	ctl/pausefile/jvm.c ctl/pausefile/jvm.h ctl/pausefile/jvm_legacy.c \
	ctl/pausefile/jvm_runs.c ctl/pausefile/jvm_unified.c ctl/pausefile/lines.c \
	ctl/pausefile/lines.h ctl/pausefile/pausefile.c ctl/pausefile/pausefile.h \
	ctl/pausefile/reply.c ctl/pausefile/reply.h ctl/pausefile/scan.c ctl/pausefile/scan.h \
	ctl/pausefile/show.c ctl/pausefile/show.h ctl/pausefile/source.c ctl/pausefile/source.h
