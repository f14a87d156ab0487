UNIT_TESTS += tests/query/exports tests/query/fields tests/query/past tests/query/services \
	tests/query/worst
tests_query_exports_SOURCES = tests/query/exports.c $(MODEL_EXPECT)
tests_query_exports_LDADD = $(MODEL_TEST_LIBS)
tests_query_fields_LDADD = $(COMMON_LIBS) $(UNIT_LIBS)
tests_query_past_SOURCES = tests/query/past.c $(MODEL_WORLD) tests/model/truth.c
tests_query_past_LDADD = $(MODEL_TEST_LIBS)
tests_query_services_SOURCES = tests/query/services.c $(MODEL_EXPECT)
tests_query_services_LDADD = $(MODEL_TEST_LIBS)
tests_query_worst_SOURCES = tests/query/worst.c $(MODEL_EXPECT)
tests_query_worst_LDADD = $(MODEL_TEST_LIBS)

check_PROGRAMS += tests/query/flood tests/query/requests
tests_query_flood_LDFLAGS = $(AM_LDFLAGS) -static -no-install
tests_query_flood_LDADD = $(CLIENT_LIBS)
tests_query_requests_LDFLAGS = $(AM_LDFLAGS) -static -no-install
tests_query_requests_LDADD = $(CLIENT_LIBS)

E2E_TESTS += tests/query/test_evidence.py tests/query/test_keys.py tests/query/test_ranges.py \
	tests/query/test_worst.py
