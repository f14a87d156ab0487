daemon_libdaemon_a_SOURCES += daemon/trace/trace.h
