# Tests of files of pauses, and of attach and follow on real runtimes.
E2E_TESTS += tests/runtimes/test_attach.py tests/runtimes/test_attach_jvm.py \
	tests/runtimes/test_follow.py tests/runtimes/test_logs.py tests/runtimes/test_pausefile.py
if HAVE_EI
E2E_TESTS += tests/runtimes/test_attach_erlang.py
endif
EXTRA_DIST += tests/runtimes/bridges.py tests/runtimes/corpus_pausefile \
	tests/runtimes/fuzz_pausefile.c tests/runtimes/logs tests/runtimes/pauses.py \
	tests/runtimes/targets

UNIT_TESTS += tests/runtimes/text
tests_runtimes_text_LDADD = $(UNIT_LIBS) $(COMMON_LIBS)

include tests/profile/local.mk
