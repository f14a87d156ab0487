TALLY_RIG = tests/tally/rig.c tests/tally/rig.h
TALLY_EXPECT = $(TALLY_RIG) tests/tally/expect.c tests/tally/expect.h
TALLY_WORLD = $(TALLY_EXPECT) tests/tally/world.c tests/tally/world.h
TALLY_TEST_LIBS = $(UNIT_LIBS) $(DAEMON_LIBS)

UNIT_TESTS += tests/tally/containers tests/tally/gaps tests/tally/limits tests/tally/oracle \
	tests/tally/rows tests/tally/saved tests/tally/slices
tests_tally_containers_SOURCES = tests/tally/containers.c
tests_tally_containers_LDADD = $(TALLY_TEST_LIBS)
tests_tally_gaps_SOURCES = tests/tally/gaps.c $(TALLY_EXPECT)
tests_tally_gaps_LDADD = $(TALLY_TEST_LIBS)
tests_tally_rows_SOURCES = tests/tally/rows.c $(TALLY_EXPECT)
tests_tally_rows_LDADD = $(TALLY_TEST_LIBS)
tests_tally_limits_SOURCES = tests/tally/limits.c $(TALLY_EXPECT)
tests_tally_limits_LDADD = $(TALLY_TEST_LIBS)
tests_tally_saved_SOURCES = tests/tally/saved.c $(TALLY_WORLD)
tests_tally_saved_LDADD = $(TALLY_TEST_LIBS)
tests_tally_slices_SOURCES = tests/tally/slices.c $(TALLY_EXPECT)
tests_tally_slices_LDADD = $(TALLY_TEST_LIBS)
tests_tally_oracle_SOURCES = tests/tally/oracle.c tests/tally/truth.c tests/tally/truth.h \
	$(TALLY_WORLD)
tests_tally_oracle_LDADD = $(TALLY_TEST_LIBS)

E2E_TESTS += tests/tally/test_figures.py
