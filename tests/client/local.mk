OBSERVER = tests/client/observer.c tests/client/observer.h
# With the library inside, so that it runs for any user and from any place.
STANDALONE = $(AM_LDFLAGS) -static -no-install

UNIT_TESTS += tests/client/writes tests/client/handles tests/client/interrupted \
	tests/client/damaged tests/client/worst tests/client/room
tests_client_writes_SOURCES = tests/client/writes.c tests/client/fixture.h $(OBSERVER)
tests_client_writes_LDFLAGS = $(STANDALONE)
tests_client_writes_LDADD = $(UNIT_LIBS) $(CLIENT_LIBS) shm/libshm.la
tests_client_worst_SOURCES = tests/client/worst.c tests/client/fixture.h $(OBSERVER)
tests_client_worst_LDFLAGS = $(STANDALONE)
tests_client_worst_LDADD = $(UNIT_LIBS) $(CLIENT_LIBS) shm/libshm.la
tests_client_room_SOURCES = tests/client/room.c tests/client/fixture.h $(OBSERVER)
tests_client_room_LDFLAGS = $(STANDALONE)
tests_client_room_LDADD = $(UNIT_LIBS) $(CLIENT_LIBS) shm/libshm.la
tests_client_handles_SOURCES = tests/client/handles.c tests/client/fixture.h $(OBSERVER)
tests_client_handles_LDFLAGS = $(STANDALONE)
tests_client_handles_LDADD = $(UNIT_LIBS) $(CLIENT_LIBS) shm/libshm.la
tests_client_interrupted_SOURCES = tests/client/interrupted.c $(OBSERVER)
tests_client_interrupted_LDFLAGS = $(STANDALONE)
tests_client_interrupted_LDADD = $(UNIT_LIBS) $(CLIENT_LIBS) shm/libshm.la
tests_client_damaged_SOURCES = tests/client/damaged.c $(OBSERVER)
tests_client_damaged_LDFLAGS = $(STANDALONE)
tests_client_damaged_LDADD = $(UNIT_LIBS) $(CLIENT_LIBS) shm/libshm.la

check_PROGRAMS += tests/client/selftest
tests_client_selftest_SOURCES = tests/client/selftest.c $(OBSERVER)
tests_client_selftest_LDFLAGS = $(STANDALONE)
tests_client_selftest_LDADD = $(CLIENT_LIBS) shm/libshm.la

check_PROGRAMS += tests/client/host
tests_client_host_SOURCES = tests/client/host.c tests/client/host.h \
	tests/client/host_process.c tests/client/host_threads.c
tests_client_host_LDFLAGS = $(STANDALONE)
tests_client_host_LDADD = $(CLIENT_LIBS) -ldl

E2E_TESTS += tests/client/test_hosts.py tests/client/test_promises.py
EXTRA_DIST += tests/client/layout.pml tests/client/building.py tests/client/corpus_segment \
	tests/client/fibres.c tests/client/fields.c tests/client/fuzz_segment.c tests/client/loader.c tests/client/plugin.c
