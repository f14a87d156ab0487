# `make bench` runs everything; `make bench BENCH='calls --json out.json'` passes arguments.
# The programs are built by `make check` too, so that they keep up with the code.
BENCH_PROGS = bench/calls/calls bench/client bench/client-disabled bench/fleet bench/hardship \
	bench/page_load bench/pool-disabled bench/rows bench/spin bench/trace_writer
BENCH_MODULES = bench/calls/libshared.la
check_PROGRAMS += $(BENCH_PROGS)
check_LTLIBRARIES += $(BENCH_MODULES)
EXTRA_DIST += bench/costs.py bench/figures.py bench/footprint.py bench/hardship.py bench/peers.py \
	bench/programs.py bench/rig.py bench/run.py bench/scale.py bench/trace_rate.py
EXTRA_DIST += bench/devtools.py bench/page.py

.PHONY: bench
bench: all
	$(AM_V_at)$(MAKE) $(AM_MAKEFLAGS) $(BENCH_PROGS) $(BENCH_MODULES)
	$(AM_V_at)$(PYTHON) -B $(srcdir)/bench/run.py --build $(abs_top_builddir) $(BENCH)

# Where a loop of a few cycles happens to lie would otherwise decide a comparison.
BENCH_ALIGN = -falign-functions=64 -falign-loops=64
# Without -rpath, libtool makes no shared library of what is not installed.
BENCH_SHARED = $(AM_LDFLAGS) -shared -avoid-version -rpath /nowhere

bench_calls_calls_SOURCES = bench/calls/baseline.c bench/calls/case.h bench/calls/main.c \
	bench/calls/statd.c bench/calls/statsd.c bench/common.h
bench_calls_calls_CFLAGS = $(AM_CFLAGS) $(BENCH_ALIGN) $(LTTNG_CFLAGS)
bench_calls_calls_LDFLAGS = $(LINK_IN_PLACE)
bench_calls_calls_LDADD = bench/calls/libshared.la $(CLIENT_LIBS) -lm
bench_calls_libshared_la_SOURCES = bench/calls/shared.c
bench_calls_libshared_la_CFLAGS = $(AM_CFLAGS) $(BENCH_ALIGN)
bench_calls_libshared_la_LDFLAGS = $(BENCH_SHARED)
bench_calls_libshared_la_LIBADD = $(CLIENT_LIBS)

if HAVE_MMV
bench_calls_calls_SOURCES += bench/calls/mmv.c
bench_calls_calls_LDADD += -lpcp_mmv
endif

if HAVE_PROMETHEUS
check_LTLIBRARIES += bench/calls/libprometheus.la
bench_calls_libprometheus_la_SOURCES = bench/calls/prometheus.cc
bench_calls_libprometheus_la_CXXFLAGS = $(AM_CXXFLAGS) $(BENCH_ALIGN) $(PROMETHEUS_CFLAGS)
bench_calls_libprometheus_la_LIBTOOLFLAGS = --tag=disable-shared
bench_calls_calls_LDADD += bench/calls/libprometheus.la $(PROMETHEUS_LIBS) -lstdc++
endif

if HAVE_LTTNG
bench_calls_calls_SOURCES += bench/calls/lttng.c bench/calls/lttng_events.h
bench_calls_calls_LDADD += -ldl
BENCH_MODULES += bench/calls/libprobes.la
bench_calls_libprobes_la_SOURCES = bench/calls/lttng_probes.c
bench_calls_libprobes_la_CFLAGS = $(AM_CFLAGS) $(LTTNG_CFLAGS)
bench_calls_libprobes_la_LDFLAGS = $(BENCH_SHARED)
bench_calls_libprobes_la_LIBADD = $(LTTNG_LIBS)
endif

bench_client_SOURCES = bench/client.c
bench_client_LDFLAGS = $(LINK_IN_PLACE)
bench_client_LDADD = $(CLIENT_LIBS)
bench_client_disabled_SOURCES = bench/client.c
bench_client_disabled_CPPFLAGS = $(AM_CPPFLAGS) -DSTATD_DISABLE
bench_pool_disabled_SOURCES = examples/pool.c
bench_pool_disabled_CPPFLAGS = $(AM_CPPFLAGS) -DSTATD_DISABLE
bench_fleet_SOURCES = bench/fleet.c
bench_fleet_LDFLAGS = $(LINK_IN_PLACE)
bench_fleet_LDADD = $(CLIENT_LIBS)
bench_page_load_SOURCES = bench/page_load.c
bench_page_load_LDFLAGS = $(LINK_IN_PLACE)
bench_page_load_LDADD = $(CLIENT_LIBS)
bench_hardship_SOURCES = bench/hardship.c
bench_hardship_LDFLAGS = $(LINK_IN_PLACE)
bench_hardship_LDADD = $(CLIENT_LIBS)
bench_spin_SOURCES = bench/spin.c
bench_spin_LDFLAGS = $(LINK_IN_PLACE)
bench_spin_LDADD = $(CLIENT_LIBS)
bench_trace_writer_SOURCES = bench/trace_writer.c
bench_trace_writer_LDFLAGS = $(LINK_IN_PLACE)
bench_trace_writer_LDADD = $(CLIENT_LIBS)
bench_rows_SOURCES = bench/rows.c
bench_rows_LDADD = $(DAEMON_LIBS)
