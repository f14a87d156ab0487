daemon_libdaemon_a_SOURCES += \
	daemon/core/caller.h daemon/core/core.c daemon/core/core.h daemon/core/codec.c daemon/core/codec.h daemon/core/config.h \
	daemon/core/config_file.c daemon/core/config_keys.c daemon/core/config_value.c \
	daemon/core/config_value.h daemon/core/drops.c daemon/core/drops.h daemon/core/fdstore.c \
	daemon/core/fdstore.h daemon/core/file.c daemon/core/file.h daemon/core/log.c \
	daemon/core/log.h daemon/core/options.c daemon/core/options.h daemon/core/scheduler.c \
	daemon/core/scheduler.h daemon/core/systemd.c daemon/core/systemd.h daemon/core/worker.c \
	daemon/core/worker.h
