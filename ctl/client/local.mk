ctl_libctl_a_SOURCES += \
	ctl/client/ask.c ctl/client/ask.h ctl/client/connection.c ctl/client/connection.h \
	ctl/client/file_reply.c ctl/client/file_reply.h ctl/client/nothing.c \
	ctl/client/nothing.h ctl/client/pause_file.c ctl/client/pause_file.h ctl/client/row.c \
	ctl/client/row.h ctl/client/saved.c ctl/client/saved.h \
	ctl/client/saved_replay.c ctl/client/saved_replay.h ctl/client/saved_scanner.c ctl/client/saved_scanner.h \
	ctl/client/saved_states.c ctl/client/saved_states.h \
	ctl/client/segment.c \
	ctl/client/segment.h ctl/client/stream.c ctl/client/stream.h
