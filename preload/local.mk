# malloc() is called before AddressSanitizer is ready, and dynamic TLS would call malloc().
pkglib_LTLIBRARIES = preload/libstatd-preload.la
preload_libstatd_preload_la_SOURCES = preload/account.c preload/account.h preload/alloc.c \
	preload/boehm.c preload/boehm.h preload/identity.c preload/identity.h preload/locks.c \
	preload/next.c preload/next.h preload/threads.c preload/waits.c
preload_libstatd_preload_la_CFLAGS = $(AM_CFLAGS) -fno-sanitize=address -fvisibility=hidden \
	-ftls-model=initial-exec -fno-plt
# Wherever it is installed, it must find libstatclient: else the program would not start at all.
preload_libstatd_preload_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -shared -Wl,-z,now \
	-Wl,-rpath,'$$ORIGIN/..'
preload_libstatd_preload_la_LIBTOOLFLAGS = --tag=disable-static
preload_libstatd_preload_la_LIBADD = $(CLIENT_LIBS) -ldl
if HAVE_TWO_CONDITION_KINDS
preload_libstatd_preload_la_LDFLAGS += -Wl,--version-script=$(srcdir)/preload/condition.map
endif
EXTRA_DIST += preload/condition.map

# libtool links it again as it is installed, against the installed libstatclient.
install_preload = install-pkglibLTLIBRARIES
$(install_preload): install-libLTLIBRARIES
