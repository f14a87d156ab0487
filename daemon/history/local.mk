daemon_libdaemon_a_SOURCES += \
	daemon/history/block.c daemon/history/block.h daemon/history/bounds.c \
	daemon/history/bounds.h daemon/history/compact.c daemon/history/compact.h \
	daemon/history/database.c daemon/history/database.h daemon/history/history.c \
	daemon/history/history.h daemon/history/maintain.c daemon/history/maintain.h \
	daemon/history/pending.c daemon/history/pending.h daemon/history/read.c \
	daemon/history/search.c daemon/history/series.c daemon/history/series.h \
	daemon/history/state.h daemon/history/step.c daemon/history/step.h \
	daemon/history/worker.c daemon/history/write.c daemon/history/write.h
