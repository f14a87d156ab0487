# What the benchmark's peers need. All are optional.
AC_DEFUN([STATD_BENCH], [
	STATD_OPTIONAL([LTTNG], [lttng-ust >= 2.13])
	STATD_OPTIONAL([PROMETHEUS], [prometheus-cpp-core])
	have_MMV=no
	AC_CHECK_HEADER([pcp/mmv_stats.h], [AC_CHECK_LIB([pcp_mmv], [mmv_inc], [have_MMV=yes])], [],
		[#include <pcp/pmapi.h>])
	AS_IF([test "$have_MMV" = yes], [AC_DEFINE([HAVE_MMV], [1], [Define if PCP's MMV is there.])])
	AM_CONDITIONAL([HAVE_MMV], [test "$have_MMV" = yes])
	AC_PATH_PROG([PYTHON], [python3], [python3])
])
