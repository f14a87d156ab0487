daemon_libdaemon_a_SOURCES += daemon/codec.c daemon/codec.h
daemon_libdaemon_a_SOURCES += \
	daemon/harvest/account.c daemon/harvest/account.h daemon/harvest/archive.c \
	daemon/harvest/archive.h daemon/harvest/backup.c daemon/harvest/backup.h \
	daemon/harvest/barrier.c daemon/harvest/client.c \
	daemon/harvest/cycle.c daemon/harvest/fault.c daemon/harvest/fault.h \
	daemon/harvest/file.c daemon/harvest/file.h daemon/harvest/fresh.c \
	daemon/harvest/harvest.c daemon/harvest/harvest.h daemon/harvest/inbox.c \
	daemon/harvest/inbox.h daemon/harvest/internal.h daemon/harvest/journal.c \
	daemon/harvest/journal.h daemon/harvest/ledger.c daemon/harvest/ledger.h \
	daemon/harvest/lock.c daemon/harvest/lock.h daemon/harvest/pack.c daemon/harvest/pack.h \
	daemon/harvest/parts.c daemon/harvest/place.c daemon/harvest/place.h \
	daemon/harvest/proc.c daemon/harvest/proc.h daemon/harvest/readings.c \
	daemon/harvest/readings.h daemon/harvest/recover.c daemon/harvest/recover.h \
	daemon/harvest/replay.c daemon/harvest/roster.c daemon/harvest/snapshot.c \
	daemon/harvest/snapshot.h daemon/harvest/store.c daemon/harvest/store.h \
	daemon/harvest/threads.c daemon/harvest/watch.c daemon/harvest/watch.h \
	daemon/harvest/worker.c daemon/harvest/worker.h
