# Tests of the ops and their rows.
UNIT_TESTS += tests/query/fields
tests_query_fields_LDADD = $(COMMON_LIBS) $(UNIT_LIBS)
