# Where the service's files go, and the optional use of libsystemd.
AC_DEFUN([STATD_SERVICE], [
	AC_ARG_WITH([systemd],
		[AS_HELP_STRING([--without-systemd], [do not link libsystemd, even if it is there])])
	AS_IF([test "$with_systemd" = no], [systemd_module="libsystemd < 0"],
		[systemd_module=libsystemd])
	STATD_OPTIONAL([SYSTEMD], [$systemd_module])
	AS_IF([test "$with_systemd$have_SYSTEMD" = yesno], [AC_MSG_ERROR([libsystemd is missing])])

	AC_ARG_WITH([systemdsystemunitdir],
		[AS_HELP_STRING([--with-systemdsystemunitdir=DIR],
			[system units @<:@PREFIX/lib/systemd/system@:>@])],
		[], [with_systemdsystemunitdir='${prefix}/lib/systemd/system'])
	AC_SUBST([systemdsystemunitdir], [$with_systemdsystemunitdir])

	# Debian's inih can be told at run time to take long lines.
	saved_CPPFLAGS=$CPPFLAGS
	CPPFLAGS="$CPPFLAGS $INIH_CFLAGS"
	AC_CHECK_DECLS([ini_max_line], [], [], [[#include <ini.h>]])
	CPPFLAGS=$saved_CPPFLAGS
])
