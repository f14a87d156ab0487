UNIT_TESTS += tests/source/codec tests/source/files tests/source/restarts
tests_source_codec_LDADD = $(DAEMON_LIBS) $(UNIT_LIBS)
tests_source_files_LDADD = $(DAEMON_LIBS) $(UNIT_LIBS)
tests_source_restarts_SOURCES = tests/source/restarts.c tests/model/rig.c
tests_source_restarts_LDADD = $(DAEMON_LIBS) $(UNIT_LIBS)

check_PROGRAMS += tests/source/crowd tests/source/faulty tests/source/offsets tests/source/storm \
	tests/source/victim
tests_source_faulty_SOURCES = tests/source/faulty.c $(daemon_statd_SOURCES)
tests_source_faulty_LDADD = $(daemon_statd_LDADD)
tests_source_storm_LDFLAGS = $(AM_LDFLAGS) -static -no-install
tests_source_storm_LDADD = $(CLIENT_LIBS)
tests_source_crowd_LDFLAGS = $(tests_source_storm_LDFLAGS)
tests_source_crowd_LDADD = $(CLIENT_LIBS)
tests_source_victim_LDFLAGS = $(tests_source_storm_LDFLAGS)
tests_source_victim_LDADD = $(CLIENT_LIBS)

E2E_TESTS += tests/source/test_backup.py tests/source/test_history_file.py tests/source/test_os_series.py \
	tests/source/test_crashes.py tests/source/test_directory.py \
	tests/source/test_harvesting.py tests/source/test_processes.py \
	tests/source/test_large.py tests/source/test_saved.py tests/source/test_store.py
EXTRA_DIST += tests/source/harness.py tests/source/make_saved.py tests/source/saved
