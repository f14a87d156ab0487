E2E_TESTS += tests/workloads/test_bench.py tests/workloads/test_examples.py \
	tests/workloads/test_preload.py tests/workloads/test_preload_run.py \
	tests/workloads/test_puppet.py tests/workloads/test_tutorial.py

check_PROGRAMS += tests/workloads/subject
tests_workloads_subject_SOURCES = tests/workloads/subject.c
tests_workloads_subject_LDADD = -ldl -lrt

if HAVE_GC
check_LTLIBRARIES += tests/workloads/libgc_plugin.la
tests_workloads_libgc_plugin_la_SOURCES = tests/workloads/gc_plugin.c
tests_workloads_libgc_plugin_la_CFLAGS = $(AM_CFLAGS) $(GC_CFLAGS)
tests_workloads_libgc_plugin_la_LDFLAGS = $(BENCH_SHARED)
tests_workloads_libgc_plugin_la_LIBADD = $(GC_LIBS)
endif
