UNIT_TESTS += tests/trace/formats tests/trace/patterns
tests_trace_formats_LDADD = $(CTL_LIBS) $(UNIT_LIBS)
tests_trace_patterns_LDADD = shm/libshm.la $(UNIT_LIBS)
