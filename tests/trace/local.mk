UNIT_TESTS += tests/trace/formats tests/trace/patterns tests/trace/records tests/trace/rulebook
tests_trace_formats_LDADD = $(CTL_LIBS) $(UNIT_LIBS)
tests_trace_patterns_LDADD = shm/libshm.la $(UNIT_LIBS)
tests_trace_records_LDADD = $(DAEMON_LIBS) $(UNIT_LIBS)
tests_trace_rulebook_LDADD = $(DAEMON_LIBS) $(UNIT_LIBS)

E2E_TESTS += tests/trace/test_formats.py tests/trace/test_probes.py tests/trace/test_recorder.py \
	tests/trace/test_switches.py tests/trace/test_trace.py
EXTRA_DIST += tests/trace/tracing.py
