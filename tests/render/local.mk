UNIT_TESTS += tests/render/causes tests/render/charts tests/render/mmu_tables tests/render/when
tests_render_causes_LDADD = $(UNIT_LIBS) $(CTL_LIBS)
tests_render_charts_LDADD = $(UNIT_LIBS) $(CTL_LIBS)
tests_render_mmu_tables_LDADD = $(UNIT_LIBS) $(CTL_LIBS)
tests_render_when_LDADD = $(UNIT_LIBS) $(COMMON_LIBS)

E2E_TESTS += tests/render/test_pause_tables.py
