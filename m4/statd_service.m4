# Where the service's files go, and the optional use of libsystemd.
AC_DEFUN([STATD_SERVICE], [
	STATD_OPTIONAL([SYSTEMD], [libsystemd])
])
