ctl_libctl_a_SOURCES += ctl/report/report.c ctl/report/report.h
