# Tests of --profile, and of explain on the example server.
UNIT_TESTS += tests/profile/spans
tests_profile_spans_LDADD = $(UNIT_LIBS) $(CTL_LIBS)
