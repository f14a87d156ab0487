ctl_libctl_a_SOURCES += \
	ctl/check/compare.c ctl/check/compare.h ctl/check/condition.c ctl/check/condition.h \
	ctl/check/verdict.c ctl/check/verdict.h
