AC_PREREQ([2.69])
AC_INIT([statd], [1.1.0])
AC_CONFIG_SRCDIR([libclient/statclient.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
AC_CHECK_TOOL([OBJCOPY], [objcopy])
: "${AR_FLAGS=cr}"
AC_SUBST([ARFLAGS], [cr])
LT_INIT
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

PKG_CHECK_MODULES([EVENT], [libevent_core >= 2.1 libevent_extra >= 2.1])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.13])
PKG_CHECK_MODULES([SQLITE], [sqlite3])
PKG_CHECK_MODULES([INIH], [inih])
PKG_CHECK_MODULES([XXHASH], [libxxhash >= 0.8])
PKG_CHECK_MODULES([CURL], [libcurl >= 7.66])
PKG_CHECK_MODULES([ZLIB], [zlib])
PKG_CHECK_MODULES([ZSTD], [libzstd >= 1.4])
PKG_CHECK_MODULES([PROTOBUF_C], [libprotobuf-c])
AC_PATH_PROG([PROTOC_C], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c, the compiler of protobuf-c, is missing])])
STATD_RUNTIMES
STATD_WEB

STATD_OPTIONAL([CURSES], [ncursesw])
STATD_OPTIONAL([CHECK], [check >= 0.12])
STATD_OPTIONAL([GC], [bdw-gc >= 7.6])
AC_CHECK_HEADERS([sys/sdt.h])
STATD_SERVICE
STATD_BENCH

AC_PATH_PROGS([PYTEST], [pytest-3 pytest], [no])
AM_CONDITIONAL([HAVE_PYTEST], [test "$PYTEST" != no])

AC_ARG_ENABLE([werror],
	[AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_ARG_ENABLE([sanitizers],
	[AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
	[SANITIZE="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZE])
AM_CONDITIONAL([SANITIZED], [test "$enable_sanitizers" = yes])

AC_CONFIG_FILES([Makefile libclient/statclient.pc])
AC_OUTPUT

AC_MSG_NOTICE([statctl top (ncursesw): $have_CURSES])
AC_MSG_NOTICE([systemd notification:   $have_SYSTEMD])
AC_MSG_NOTICE([USDT probes:            $ac_cv_header_sys_sdt_h])
AC_MSG_NOTICE([unit tests (check):     $have_CHECK])
AC_MSG_NOTICE([end-to-end tests:       $PYTEST])
