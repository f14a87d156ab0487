daemon_libdaemon_a_SOURCES += daemon/codec.c daemon/codec.h daemon/harvest/harvest.h
