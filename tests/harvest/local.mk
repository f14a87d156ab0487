UNIT_TESTS += tests/harvest/codec tests/harvest/files tests/harvest/restarts
tests_harvest_codec_LDADD = $(DAEMON_LIBS) $(UNIT_LIBS)
tests_harvest_files_LDADD = $(DAEMON_LIBS) $(UNIT_LIBS)
tests_harvest_restarts_SOURCES = tests/harvest/restarts.c tests/tally/rig.c
tests_harvest_restarts_LDADD = $(DAEMON_LIBS) $(UNIT_LIBS)

check_PROGRAMS += tests/harvest/faulty tests/harvest/storm
tests_harvest_faulty_SOURCES = tests/harvest/faulty.c daemon/main.c
tests_harvest_faulty_LDADD = $(daemon_statd_LDADD)
tests_harvest_storm_LDFLAGS = $(AM_LDFLAGS) -static -no-install
tests_harvest_storm_LDADD = $(CLIENT_LIBS)

E2E_TESTS += tests/harvest/test_crashes.py tests/harvest/test_directory.py \
	tests/harvest/test_harvesting.py tests/harvest/test_processes.py \
	tests/harvest/test_saved.py tests/harvest/test_store.py
EXTRA_DIST += tests/harvest/harness.py tests/harvest/saved
