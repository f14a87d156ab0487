HISTORY_RIG = tests/history/rig.c tests/history/rig.h

UNIT_TESTS += tests/history/ranges tests/history/durability
tests_history_ranges_SOURCES = tests/history/ranges.c $(HISTORY_RIG)
tests_history_ranges_LDADD = $(UNIT_LIBS) $(DAEMON_LIBS)
tests_history_durability_SOURCES = tests/history/durability.c $(HISTORY_RIG)
tests_history_durability_LDADD = $(UNIT_LIBS) $(DAEMON_LIBS)

check_PROGRAMS += bench/history
bench_history_SOURCES = bench/history.c $(HISTORY_RIG)
bench_history_LDADD = $(DAEMON_LIBS)
bench: bench/history
EXTRA_DIST += bench/past.py

E2E_TESTS += tests/history/test_commands.py tests/history/test_past.py
