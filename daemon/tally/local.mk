daemon_libdaemon_a_SOURCES += daemon/tally/owner.h daemon/tally/tally.h
