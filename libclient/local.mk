lib_LTLIBRARIES += libclient/libstatclient.la
include_HEADERS = libclient/statclient.h
pkgconfig_DATA = libclient/statclient.pc

libclient_libstatclient_la_SOURCES = libclient/client.h libclient/probes.h libclient/bridge.c \
	libclient/cell.c libclient/cell.h libclient/clock.c libclient/clock.h \
	libclient/digest.c libclient/digest.h \
	libclient/error.c libclient/error.h libclient/event.c libclient/file.c libclient/file.h \
	libclient/heap.c libclient/heap.h libclient/histogram.c libclient/histogram.h \
	libclient/laps.c libclient/laps.h \
	libclient/log.c libclient/log.h libclient/memory.c libclient/memory.h \
	libclient/numbers.c libclient/numbers.h libclient/phase.c libclient/phase.h \
	libclient/prepare.c libclient/process.c libclient/process.h \
	libclient/publish.c libclient/publish.h libclient/registry.c libclient/registry.h \
	libclient/report.c libclient/report.h libclient/sample.c libclient/sample.h \
	libclient/series.c libclient/series.h libclient/settings.c libclient/settings.h \
	libclient/state.c libclient/state.h libclient/sweep.c libclient/sweep.h \
	libclient/text.c libclient/text.h libclient/thread.c libclient/thread.h \
	libclient/timers.c libclient/timers.h libclient/with.c libclient/worst.c libclient/worst.h \
	libclient/totals.c libclient/totals.h libclient/tracing.c libclient/tracing.h \
	libclient/write.c libclient/write.h libclient/writer.c libclient/writer.h

# The static library is PIC too, for plugins.
libclient_libstatclient_la_CFLAGS = $(AM_CFLAGS) $(LIBRARY_CFLAGS)
libclient_libstatclient_la_LIBADD = shm/libshm.la
# nodelete: threads that have written call the library when they end, even after dlclose().
# now: the lazy binder is not async-signal-safe.
libclient_libstatclient_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:0 \
	-Wl,--version-script=$(srcdir)/libclient/statclient.sym -Wl,-z,nodelete -Wl,-z,now \
	-Wl,--gc-sections
libclient_libstatclient_la_LINK = CC='$(CC)' AR='$(AR)' OBJCOPY='$(OBJCOPY)' \
	$(SHELL) $(srcdir)/libclient/seal libclient/.libs/libstatclient.a \
	$(LIBTOOL) $(AM_V_lt) --tag=CC $(AM_LIBTOOLFLAGS) $(LIBTOOLFLAGS) --mode=link $(CCLD) \
	$(libclient_libstatclient_la_CFLAGS) $(CFLAGS) $(libclient_libstatclient_la_LDFLAGS) \
	$(LDFLAGS) -o $@
EXTRA_libclient_libstatclient_la_DEPENDENCIES = libclient/statclient.sym libclient/seal
EXTRA_DIST += libclient/statclient.sym libclient/seal
