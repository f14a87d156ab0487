# STATD_RUNTIMES: the libraries that runtimes/ needs, as RUNTIMES_LIBS.
AC_DEFUN([STATD_RUNTIMES], [
AC_CHECK_LIB([csv], [csv_parse], [RUNTIMES_LIBS=-lcsv], [AC_MSG_ERROR([libcsv is missing])])
AC_SUBST([RUNTIMES_LIBS])
])
