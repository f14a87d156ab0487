ctl_libctl_a_SOURCES += \
	ctl/run/health.c ctl/run/health.h \
	ctl/run/preload.c ctl/run/preload.h ctl/run/private.c ctl/run/private.h \
	ctl/run/program.c ctl/run/program.h \
	ctl/run/save.c ctl/run/slowest.c ctl/run/slowest.h \
	ctl/run/summary.c ctl/run/summary.h ctl/run/timeline.c ctl/run/timeline.h
ctl/run/private.$(OBJEXT): AM_CPPFLAGS += -DSTATD_BINDIR='"$(bindir)"'
ctl/run/preload.$(OBJEXT): AM_CPPFLAGS += -DPRELOAD_DIR='"$(pkglibdir)"' \
	-DPRELOAD_FROM_BINDIR="\"$$(realpath -ms --relative-to='$(bindir)' '$(pkglibdir)')\""
