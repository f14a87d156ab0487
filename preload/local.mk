ctl_libctl_a_SOURCES += preload/launch.c preload/launch.h
preload/launch.$(OBJEXT): AM_CPPFLAGS += -DPRELOAD_DIR='"$(pkglibdir)"' \
	-DPRELOAD_FROM_BINDIR="\"$$(realpath -ms --relative-to='$(bindir)' '$(pkglibdir)')\""
