E2E_TESTS += tests/runtimes/test_pausefile.py tests/runtimes/test_logs.py
EXTRA_DIST += tests/runtimes/fuzz_pausefile.c tests/runtimes/corpus_pausefile tests/runtimes/logs \
	tests/runtimes/pauses.py tests/runtimes/targets

UNIT_TESTS += tests/runtimes/text
tests_runtimes_text_LDADD = $(UNIT_LIBS) $(COMMON_LIBS)
