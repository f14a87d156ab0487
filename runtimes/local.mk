# Reading logs and tables of pauses.
ctl_libctl_a_SOURCES += \
	runtimes/csv.c runtimes/csv_cell.c runtimes/csv_cell.h runtimes/event.h runtimes/go.c \
	runtimes/holes.c runtimes/holes.h runtimes/java.c runtimes/java8.c runtimes/java_details.c \
	runtimes/messages.c runtimes/node.c runtimes/parser.c runtimes/parser.h runtimes/pieces.c \
	runtimes/pieces.h runtimes/reader.c runtimes/reader.h runtimes/runs.c runtimes/runs.h \
	runtimes/safepoint.c runtimes/scan.c runtimes/scan.h runtimes/scan_date.c runtimes/unwrap.c

BRIDGE_LIBS =
