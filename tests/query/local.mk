# Tests of the ops and their rows.
UNIT_TESTS += tests/query/fields
tests_query_fields_LDADD = $(COMMON_LIBS) $(UNIT_LIBS)
E2E_TESTS += tests/query/test_keys.py tests/query/test_evidence.py
