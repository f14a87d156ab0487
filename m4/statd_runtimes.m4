# STATD_RUNTIMES: the libraries that runtimes/ needs, as RUNTIMES_LIBS.
AC_DEFUN([STATD_RUNTIMES], [
AC_CHECK_LIB([csv], [csv_parse], [:], [AC_MSG_ERROR([libcsv is missing])])
AC_CHECK_LIB([archive], [archive_read_support_filter_zstd], [:],
	[AC_MSG_ERROR([libarchive 3.3.3 or later is missing])])
RUNTIMES_LIBS='-lcsv -larchive $(XXHASH_LIBS)'
AC_SUBST([RUNTIMES_LIBS])
])
