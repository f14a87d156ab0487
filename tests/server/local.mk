UNIT_TESTS += tests/server/emit tests/server/parts tests/server/request
tests_server_emit_LDADD = $(DAEMON_LIBS) $(UNIT_LIBS)
tests_server_parts_LDADD = $(DAEMON_LIBS) $(UNIT_LIBS)
tests_server_request_LDADD = $(DAEMON_LIBS) $(UNIT_LIBS)

E2E_TESTS += tests/server/test_settings.py tests/server/test_socket.py \
	tests/server/test_statd.py tests/server/test_users.py tests/server/test_daemon_manual.py \
	tests/server/test_service_files.py
EXTRA_DIST += tests/server/fuzz_request.c tests/server/corpus_request tests/systemd

# It runs `make install`, during which libtool takes the preload library away to link it again.
install_log = tests/server/test_service_files.log
$(install_log): $(filter-out $(install_log),$(TEST_LOGS))
