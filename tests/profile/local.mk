# Tests of --profile, and of explain on the example server.
E2E_TESTS += tests/profile/test_server.py
UNIT_TESTS += tests/profile/spans
tests_profile_spans_LDADD = $(UNIT_LIBS) $(CTL_LIBS)
