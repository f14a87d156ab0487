UNIT_TESTS += tests/ctl/conditions tests/ctl/intervals tests/ctl/rendering tests/ctl/units
tests_ctl_conditions_SOURCES = tests/ctl/conditions.c tests/ctl/literal.h
tests_ctl_conditions_LDADD = $(UNIT_LIBS) $(CTL_LIBS)
tests_ctl_intervals_LDADD = $(UNIT_LIBS) $(CTL_LIBS)
tests_ctl_rendering_LDADD = $(UNIT_LIBS) $(CTL_LIBS)
tests_ctl_units_LDADD = $(UNIT_LIBS) $(COMMON_LIBS)
UNIT_TESTS += tests/ctl/estimates tests/ctl/scanning
tests_ctl_estimates_LDADD = $(UNIT_LIBS) $(CTL_LIBS)
tests_ctl_scanning_LDADD = $(UNIT_LIBS) $(CTL_LIBS)

check_PROGRAMS += tests/ctl/server
tests_ctl_server_LDADD = $(CLIENT_LIBS)
tests_ctl_server_LDFLAGS = $(AM_LDFLAGS) -static -no-install

E2E_TESTS += tests/ctl/test_ctl_check.py tests/ctl/test_ctl_files.py \
	tests/ctl/test_ctl_queries.py tests/ctl/test_ctl_run.py tests/ctl/test_ctl_usage.py \
	tests/ctl/test_ctl_manual.py tests/ctl/test_ctl_stream.py tests/ctl/test_ctl_watch.py
E2E_TESTS += tests/ctl/test_ctl_options.py tests/ctl/test_ctl_runs.py tests/ctl/test_ctl_worst.py

EXTRA_DIST += tests/ctl/run-1.0.json tests/ctl/safepoints.txt
EXTRA_DIST += tests/ctl/ctl_support.py tests/ctl/fuzz_check.c tests/ctl/corpus
