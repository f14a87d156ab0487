E2E_TESTS += tests/runtimes/test_pausefile.py
EXTRA_DIST += tests/runtimes/fuzz_pausefile.c tests/runtimes/corpus_pausefile tests/runtimes/logs
