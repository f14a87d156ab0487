daemon_libdaemon_a_SOURCES += \
	daemon/trace/advice.c daemon/trace/advice.h daemon/trace/client.c daemon/trace/client.h \
	daemon/trace/filter.c daemon/trace/filter.h daemon/trace/frame.c daemon/trace/frame.h \
	daemon/trace/pack.c daemon/trace/pack.h daemon/trace/pause_log.c \
	daemon/trace/pause_log.h daemon/trace/reader.c daemon/trace/reader.h \
	daemon/trace/reader_queue.c daemon/trace/reader_queue.h daemon/trace/recorder.c \
	daemon/trace/recorder.h daemon/trace/rulebook.c daemon/trace/rulebook.h \
	daemon/trace/rules_file.c daemon/trace/rules_file.h daemon/trace/selector.c \
	daemon/trace/selector.h daemon/trace/state.h daemon/trace/switches.c \
	daemon/trace/switches.h daemon/trace/trace.c daemon/trace/trace.h daemon/trace/where.c \
	daemon/trace/where.h daemon/trace/where_parse.c daemon/trace/where_tree.h \
	daemon/query/op_trace.c
