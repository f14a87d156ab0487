# A test is a Check program (add it to UNIT_TESTS) or a pytest file (add it to E2E_TESTS).
# Programs that only tests run go in check_PROGRAMS.
UNIT_TESTS =
E2E_TESTS =
UNIT_LIBS = tests/libunit.a $(CHECK_LIBS)

if HAVE_CHECK
check_LIBRARIES = tests/libunit.a
tests_libunit_a_SOURCES = tests/unit.c tests/unit.h
check_PROGRAMS += $(UNIT_TESTS)
TESTS += $(UNIT_TESTS)
endif

if HAVE_PYTEST
TESTS += $(E2E_TESTS)
endif
EXTRA_DIST += $(E2E_TESTS) tests/allowed-skips

TEST_EXTENSIONS = .py
PY_LOG_COMPILER = $(PYTEST)
AM_PY_LOG_FLAGS = -q -rs -p no:cacheprovider
AM_TESTS_ENVIRONMENT = \
	export STATD_BUILD='$(abs_top_builddir)' STATD_SOURCE='$(abs_top_srcdir)' \
	STATD_SANITIZE='$(SANITIZE)' CC='$(CC)' CXX='$(CXX)' PYTHONDONTWRITEBYTECODE=1;
