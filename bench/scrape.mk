EXTRA_DIST += bench/scrape.py

if HAVE_PROMETHEUS
BENCH_PROGS += bench/scrape
bench_scrape_SOURCES = bench/scrape.cc
bench_scrape_CXXFLAGS = $(AM_CXXFLAGS) $(PROMETHEUS_CFLAGS)
bench_scrape_LDFLAGS = $(LINK_IN_PLACE)
bench_scrape_LDADD = $(CLIENT_LIBS) $(PROMETHEUS_LIBS)
endif
