# Finds dygraphs, which the page embeds: the copy in a release tarball, else the system's.
AC_DEFUN([STATD_WEB], [
	AC_ARG_WITH([dygraphs],
		[AS_HELP_STRING([--with-dygraphs=DIR], [take dygraph.js and dygraph.min.js from DIR])],
		[DYGRAPHS=$withval],
		[DYGRAPHS=$srcdir/web/dygraphs
		 test -d "$DYGRAPHS" || DYGRAPHS=/usr/share/javascript/dygraphs])
	AS_IF([test ! -f "$DYGRAPHS/dygraph.min.js"], [AC_MSG_ERROR(
		[cannot find dygraphs 2: install libjs-dygraphs, or give --with-dygraphs=DIR])])
	AC_SUBST([DYGRAPHS])
])
