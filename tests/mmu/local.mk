UNIT_TESTS += tests/mmu/arithmetic tests/mmu/lives tests/mmu/module tests/mmu/replies
MMU_ORACLE = tests/mmu/oracle.c tests/mmu/oracle.h
MMU_RIG = tests/mmu/rig.c tests/mmu/rig.h
tests_mmu_arithmetic_SOURCES = tests/mmu/arithmetic.c $(MMU_ORACLE)
tests_mmu_arithmetic_LDADD = $(COMMON_LIBS) $(UNIT_LIBS)
tests_mmu_lives_SOURCES = tests/mmu/lives.c $(MMU_ORACLE) $(MMU_RIG)
tests_mmu_lives_LDADD = $(DAEMON_LIBS) $(UNIT_LIBS)
tests_mmu_module_SOURCES = tests/mmu/module.c $(MMU_RIG)
tests_mmu_module_LDADD = $(DAEMON_LIBS) $(UNIT_LIBS)

tests_mmu_replies_SOURCES = tests/mmu/replies.c $(MODEL_EXPECT)
tests_mmu_replies_LDADD = $(MODEL_TEST_LIBS)

# Not a test: it prints what pauses cost the daemon.
check_PROGRAMS += tests/mmu/cost
tests_mmu_cost_SOURCES = tests/mmu/cost.c $(MMU_RIG)
tests_mmu_cost_LDADD = $(DAEMON_LIBS)

E2E_TESTS += tests/mmu/test_mmu_live.py
