MODEL_RIG = tests/model/rig.c tests/model/rig.h
MODEL_EXPECT = $(MODEL_RIG) tests/model/expect.c tests/model/expect.h
MODEL_WORLD = $(MODEL_EXPECT) tests/model/world.c tests/model/world.h
MODEL_TEST_LIBS = $(UNIT_LIBS) $(DAEMON_LIBS)

UNIT_TESTS += tests/model/containers tests/model/gaps tests/model/limits tests/model/oracle \
	tests/model/rows tests/model/saved tests/model/slices
tests_model_containers_SOURCES = tests/model/containers.c
tests_model_containers_LDADD = $(MODEL_TEST_LIBS)
tests_model_gaps_SOURCES = tests/model/gaps.c $(MODEL_EXPECT)
tests_model_gaps_LDADD = $(MODEL_TEST_LIBS)
tests_model_rows_SOURCES = tests/model/rows.c $(MODEL_EXPECT)
tests_model_rows_LDADD = $(MODEL_TEST_LIBS)
tests_model_limits_SOURCES = tests/model/limits.c $(MODEL_EXPECT)
tests_model_limits_LDADD = $(MODEL_TEST_LIBS)
tests_model_saved_SOURCES = tests/model/saved.c $(MODEL_WORLD)
tests_model_saved_LDADD = $(MODEL_TEST_LIBS)
tests_model_slices_SOURCES = tests/model/slices.c $(MODEL_EXPECT)
tests_model_slices_LDADD = $(MODEL_TEST_LIBS)
tests_model_oracle_SOURCES = tests/model/oracle.c tests/model/truth.c tests/model/truth.h \
	$(MODEL_WORLD)
tests_model_oracle_LDADD = $(MODEL_TEST_LIBS)

UNIT_TESTS += tests/model/threads tests/model/values
tests_model_values_SOURCES = tests/model/values.c $(MODEL_EXPECT)
tests_model_values_LDADD = $(MODEL_TEST_LIBS)
tests_model_threads_SOURCES = tests/model/threads.c $(MODEL_EXPECT)
tests_model_threads_LDADD = $(MODEL_TEST_LIBS)

UNIT_TESTS += tests/model/feed
tests_model_feed_SOURCES = tests/model/feed.c tests/model/truth.c $(MODEL_WORLD)
tests_model_feed_LDADD = $(MODEL_TEST_LIBS)

E2E_TESTS += tests/model/test_figures.py
