# Reading logs and tables of pauses.
ctl_libctl_a_SOURCES += \
	runtimes/csv.c runtimes/csv_cell.c runtimes/csv_cell.h runtimes/event.h runtimes/go.c \
	runtimes/holes.c runtimes/holes.h runtimes/java.c runtimes/java8.c runtimes/java_details.c \
	runtimes/messages.c runtimes/node.c runtimes/parser.c runtimes/parser.h runtimes/pieces.c \
	runtimes/pieces.h runtimes/reader.c runtimes/reader.h runtimes/runs.c runtimes/runs.h \
	runtimes/safepoint.c runtimes/scan.c runtimes/scan.h runtimes/scan_date.c runtimes/unwrap.c

# Recording other processes, through libstatclient.
ctl_libctl_a_SOURCES += \
	runtimes/attachment.c runtimes/attachment.h runtimes/erlang.c runtimes/erlang.h \
	runtimes/hotspot.c runtimes/hotspot.h runtimes/hotspot_attach.c runtimes/hotspot_attach.h \
	runtimes/log_bridge.c runtimes/log_bridge.h runtimes/log_origin.c runtimes/log_origin.h \
	runtimes/log_series.c runtimes/log_series.h runtimes/log_tail.c runtimes/log_tail.h \
	runtimes/own_segment.c runtimes/own_segment.h \
	runtimes/target.c runtimes/target.h runtimes/thread_states.c runtimes/thread_states.h \
	ctl/cmd/attach.c ctl/cmd/attach_run.c ctl/cmd/attach_run.h ctl/cmd/attach_session.c \
	ctl/cmd/attach_session.h ctl/cmd/follow.c ctl/cmd/follow_position.c ctl/cmd/follow_position.h
if HAVE_EI
ctl_libctl_a_SOURCES += runtimes/erlang_node.c runtimes/erlang_node.h
endif
AM_CPPFLAGS += $(EI_CPPFLAGS)

# The static library, so that statctl runs from the build tree as it does when installed.
BRIDGE_LIBS = libclient/.libs/libstatclient.a $(EI_LIBS)
libclient/.libs/libstatclient.a: libclient/libstatclient.la ;
EXTRA_ctl_statctl_DEPENDENCIES = libclient/.libs/libstatclient.a

EXTRA_DIST += bench/attach.py
include ctl/profile/local.mk
