TALLY_RIG = tests/tally/rig.c tests/tally/rig.h
TALLY_EXPECT = $(TALLY_RIG) tests/tally/expect.c tests/tally/expect.h
TALLY_TEST_LIBS = $(UNIT_LIBS) $(DAEMON_LIBS) daemon/libabsent.a

UNIT_TESTS += tests/tally/oracle
tests_tally_oracle_SOURCES = tests/tally/oracle.c tests/tally/world.c tests/tally/world.h \
	$(TALLY_EXPECT)
tests_tally_oracle_LDADD = $(TALLY_TEST_LIBS)

EXTRA_PROGRAMS += tests/tally/bench
tests_tally_bench_SOURCES = tests/tally/bench.c $(TALLY_RIG)
tests_tally_bench_LDADD = $(DAEMON_LIBS) daemon/libabsent.a
