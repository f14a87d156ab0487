# STATD_RUNTIMES: the libraries that runtimes/ needs, as RUNTIMES_LIBS; and erl_interface, which
# it can do without, as EI_CPPFLAGS, EI_LIBS and HAVE_EI.
AC_DEFUN([STATD_RUNTIMES], [
AC_CHECK_LIB([csv], [csv_parse], [:], [AC_MSG_ERROR([libcsv is missing])])
AC_CHECK_LIB([archive], [archive_read_support_filter_zstd], [:],
	[AC_MSG_ERROR([libarchive 3.3.3 or later is missing])])
# For --profile: libdw unwinds stacks, and the C++ library's demangler is loaded if it is there.
STATD_OPTIONAL([DW], [libdw >= 0.170 libelf])
AC_CHECK_LIB([dl], [dlopen], [DW_LIBS="$DW_LIBS -ldl"])
RUNTIMES_LIBS='-lcsv -larchive $(XXHASH_LIBS) $(DW_LIBS)'
AC_SUBST([RUNTIMES_LIBS])

AC_ARG_WITH([erlang],
	[AS_HELP_STRING([--with-erlang=DIR], [the root of Erlang/OTP, for 'statctl attach --node'])],
	[], [with_erlang=maybe])
AC_MSG_CHECKING([for erl_interface])
AS_CASE([$with_erlang],
	[no], [erlang_root=],
	[yes|maybe], [erlang_root=`erl -noshell -eval 'io:put_chars(code:root_dir()), halt().' 2>/dev/null`],
	[erlang_root=$with_erlang])
AS_IF([test "$cross_compiling.$with_erlang" = yes.maybe], [erlang_root=])
have_ei=no
AS_IF([test -n "$erlang_root" && test -f "$erlang_root/usr/include/ei.h" && test -f "$erlang_root/usr/lib/libei.a"], [
	have_ei=yes
	EI_CPPFLAGS="-idirafter $erlang_root/usr/include"
	EI_LIBS="$erlang_root/usr/lib/libei.a"
	AC_DEFINE([HAVE_EI], [1], [Define if erl_interface is there.])
])
AC_MSG_RESULT([$have_ei])
AS_CASE([$have_ei.$with_erlang], [no.no|no.maybe|yes.*], [], [AC_MSG_ERROR([erl_interface is missing])])
AC_SUBST([EI_CPPFLAGS])
AC_SUBST([EI_LIBS])
AM_CONDITIONAL([HAVE_EI], [test "$have_ei" = yes])
])
