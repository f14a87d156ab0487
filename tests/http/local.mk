UNIT_TESTS += tests/http/bounds tests/http/names
tests_http_bounds_LDADD = $(UNIT_LIBS) $(DAEMON_LIBS)
tests_http_names_LDADD = $(UNIT_LIBS) $(DAEMON_LIBS)

E2E_TESTS += tests/http/test_metrics.py tests/http/test_http_server.py \
	tests/http/test_prometheus.py tests/http/test_alerts.py tests/http/test_counters.py
EXTRA_DIST += tests/http/scraping.py
