bin_PROGRAMS += daemon/statd
daemon_statd_SOURCES = daemon/main.c
daemon_statd_LDADD = $(DAEMON_LIBS)

AM_CPPFLAGS += -DSYSCONFDIR='"$(sysconfdir)"'

daemon_libdaemon_a_SOURCES += \
	daemon/clock.c \
	daemon/config.h daemon/config_file.c daemon/config_keys.c \
	daemon/config_value.c daemon/config_value.h \
	daemon/connection.c daemon/connection.h \
	daemon/credentials.c daemon/credentials.h \
	daemon/daemon.c daemon/daemon.h \
	daemon/drops.c daemon/drops.h \
	daemon/emit.c daemon/emit.h \
	daemon/fdstore.c daemon/fdstore.h \
	daemon/job.c daemon/job.h \
	daemon/lines.c daemon/lines.h \
	daemon/listener.c daemon/listener.h \
	daemon/log.c daemon/log.h \
	daemon/modules.c daemon/modules.h \
	daemon/notify.c daemon/notify.h \
	daemon/op.c daemon/op.h \
	daemon/options.c daemon/options.h \
	daemon/query.c daemon/query.h \
	daemon/scheduler.c daemon/scheduler.h \
	daemon/server.c daemon/server.h \
	daemon/status.c daemon/status.h \
	daemon/summary.c daemon/summary.h \
	daemon/system_dir.c daemon/system_dir.h \
	daemon/systemd.c daemon/systemd.h
