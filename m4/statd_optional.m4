# STATD_OPTIONAL(NAME, MODULES): NAME_CFLAGS and NAME_LIBS, and HAVE_NAME as both a C macro and an
# automake conditional, for a pkg-config dependency that the build can do without.
AC_DEFUN([STATD_OPTIONAL], [
	PKG_CHECK_MODULES([$1], [$2], [have_$1=yes], [have_$1=no])
	AS_IF([test "$have_$1" = yes], [AC_DEFINE([HAVE_$1], [1], [Define if $2 is there.])])
	AM_CONDITIONAL([HAVE_$1], [test "$have_$1" = yes])
])
