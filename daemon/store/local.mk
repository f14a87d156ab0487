daemon_libdaemon_a_SOURCES += \
	daemon/store/backup.c daemon/store/backup.h \
	daemon/store/checkpointer.c daemon/store/checkpointer.h \
	daemon/store/fault.c daemon/store/fault.h \
	daemon/store/journal.c daemon/store/journal.h \
	daemon/store/journal_file.c daemon/store/journal_file.h \
	daemon/store/lock.c daemon/store/lock.h \
	daemon/store/migrate.c daemon/store/migrate.h \
	daemon/store/os_series.c daemon/store/os_series.h \
	daemon/store/pack.c daemon/store/pack.h \
	daemon/store/parts.c \
	daemon/store/recover.c daemon/store/recover.h \
	daemon/store/replay.c \
	daemon/store/segment_record.c daemon/store/segment_record.h \
	daemon/store/snapshot.c daemon/store/snapshot.h \
	daemon/store/store.c daemon/store/store.h
