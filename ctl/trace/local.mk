ctl_libctl_a_SOURCES += ctl/trace/capture.h
