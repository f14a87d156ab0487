# What the benchmark's peers need. All are optional.
AC_DEFUN([STATD_BENCH], [])
