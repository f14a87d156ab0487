# One make for the whole tree. Each folder's local.mk adds to the variables declared here.
ACLOCAL_AMFLAGS = -I m4

WARNINGS = -Wall -Wextra -Wconversion -Wshadow $(WERROR)
AM_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I$(top_srcdir) -I$(top_srcdir)/libclient \
	$(EVENT_CFLAGS) $(JANSSON_CFLAGS) $(SQLITE_CFLAGS) $(INIH_CFLAGS) $(SYSTEMD_CFLAGS) \
	$(XXHASH_CFLAGS) $(ZLIB_CFLAGS) $(CURL_CFLAGS) $(ZSTD_CFLAGS) $(PROTOBUF_C_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread $(WARNINGS) -Wmissing-prototypes $(SANITIZE)
AM_CXXFLAGS = -std=gnu++17 -pthread $(WARNINGS) $(SANITIZE)
AM_LDFLAGS = -pthread $(SANITIZE)
# For the code in libstatclient.
LIBRARY_CFLAGS = -fPIC -fvisibility=hidden -ffunction-sections -fno-semantic-interposition

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
BUILT_SOURCES =
CLEANFILES =
TESTS =
EXTRA_DIST = LICENSE NEWS README.md docs scripts setup.cfg

# Everything but main(), so that tests link what the programs link.
noinst_LIBRARIES = base/libbase.a stats/libstats.a proto/libproto.a daemon/libdaemon.a ctl/libctl.a
base_libbase_a_SOURCES =
stats_libstats_a_SOURCES =
proto_libproto_a_SOURCES =
daemon_libdaemon_a_SOURCES =
ctl_libctl_a_SOURCES =
# What libstatclient shares with the programs.
noinst_LTLIBRARIES += shm/libshm.la
shm_libshm_la_CFLAGS = $(AM_CFLAGS) $(LIBRARY_CFLAGS)
shm_libshm_la_SOURCES =
COMMON_LIBS = proto/libproto.a stats/libstats.a base/libbase.a shm/libshm.la $(JANSSON_LIBS) -lm
DAEMON_LIBS = daemon/libdaemon.a $(COMMON_LIBS) $(EVENT_LIBS) $(SQLITE_LIBS) $(INIH_LIBS) \
	$(SYSTEMD_LIBS) $(XXHASH_LIBS) $(ZLIB_LIBS) $(CURL_LIBS) $(ZSTD_LIBS) $(PROTOBUF_C_LIBS)
CTL_LIBS = ctl/libctl.a $(BRIDGE_LIBS) $(COMMON_LIBS) $(CURSES_LIBS) $(RUNTIMES_LIBS)
CLIENT_LIBS = libclient/libstatclient.la

include base/local.mk
include shm/local.mk
include stats/local.mk
include proto/local.mk
include web/local.mk
include runtimes/local.mk
include libclient/local.mk
include daemon/local.mk
include ctl/local.mk
include bindings/local.mk
include preload/local.mk
include examples/local.mk
include bench/local.mk
include bench/scrape.mk
include etc/local.mk
include man/local.mk
include tests/local.mk
include tests/support/local.mk
include tests/client/local.mk
include tests/source/local.mk
include tests/model/local.mk
include tests/mmu/local.mk
include tests/runtimes/local.mk
include tests/bindings/local.mk
include tests/history/local.mk
include tests/kubernetes/local.mk
include tests/otlp/local.mk
include tests/query/local.mk
include tests/server/local.mk
include tests/ctl/local.mk
include tests/render/local.mk
include tests/trace/local.mk
include tests/views/local.mk
include tests/workloads/local.mk
include tests/http/local.mk

built-sources: $(BUILT_SOURCES)
.PHONY: built-sources
