ctl_libctl_a_SOURCES += \
	ctl/check/change_output.c ctl/check/change_output.h \
	ctl/check/compare.c ctl/check/compare.h \
	ctl/check/condition.c ctl/check/condition.h \
	ctl/check/doubt.c ctl/check/doubt.h \
	ctl/check/estimate.c ctl/check/estimate.h \
	ctl/check/gate.c ctl/check/gate.h \
	ctl/check/past.c ctl/check/past.h \
	ctl/check/perfdata.c ctl/check/perfdata.h \
	ctl/check/reading.c ctl/check/reading.h \
	ctl/check/side.c ctl/check/side.h \
	ctl/check/verdict.c ctl/check/verdict.h
