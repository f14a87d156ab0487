# The library that `statctl run --preload` loads into a program.
pkglib_LTLIBRARIES = preload/libstatd-preload.la
preload_wrappers = preload/alloc.c preload/exec.c preload/locks.c preload/threads.c preload/waits.c
preload_libstatd_preload_la_SOURCES = $(preload_wrappers) preload/boehm.c preload/boehm.h \
	preload/loadable.c preload/loadable.h preload/long_wait.c preload/long_wait.h \
	preload/symbol.c preload/symbol.h preload/next.c preload/next.h \
	preload/record.c preload/record.h preload/thread_type.c \
	preload/thread_type.h
# malloc() is called before AddressSanitizer is ready, and dynamic TLS would call malloc(). A thread
# that is cancelled unwinds through the wrappers.
preload_libstatd_preload_la_CFLAGS = $(AM_CFLAGS) -fno-sanitize=address -fvisibility=hidden \
	-ftls-model=initial-exec -fno-plt -fasynchronous-unwind-tables
# Wherever it is installed, it must find libstatclient: else the program would not start at all.
preload_libstatd_preload_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -shared -Wl,-z,now \
	-Wl,-rpath,'$$ORIGIN/..' -Wl,--version-script=preload/versions.map
preload_libstatd_preload_la_LIBTOOLFLAGS = --tag=disable-static
preload_libstatd_preload_la_LIBADD = $(CLIENT_LIBS) -ldl
EXTRA_preload_libstatd_preload_la_DEPENDENCIES = preload/versions.map

ctl_libctl_a_SOURCES += preload/loadable.c

BUILT_SOURCES += preload/versions.h
CLEANFILES += preload/versions.h preload/versions.map
EXTRA_DIST += preload/versions.awk
libc_versions = LC_ALL=C $(OBJDUMP) -T "`$(CC) $(CFLAGS) $(LDFLAGS) -print-file-name=libc.so.6`" | \
	$(AWK) -f $(srcdir)/preload/versions.awk

preload/versions.h: preload/versions.awk
	$(AM_V_GEN)$(MKDIR_P) preload && $(libc_versions) >$@.tmp && mv $@.tmp $@

preload/versions.map: preload/versions.h $(preload_wrappers)
	$(AM_V_GEN)wrapped=`for file in $(preload_wrappers); do $(COMPILE) -E $(srcdir)/$$file; done | \
		grep -ow 'wrap_[[:alnum:]_]*' | sed 's/^wrap_//' | sort -u | xargs` && \
		$(libc_versions) wrapped="$$wrapped" >$@.tmp && mv $@.tmp $@

$(preload_libstatd_preload_la_OBJECTS): preload/versions.h

# libtool links it again as it is installed, against the installed libstatclient.
install_preload = install-pkglibLTLIBRARIES
$(install_preload): install-libLTLIBRARIES
