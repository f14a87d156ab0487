# Whether this architecture's glibc has two versions of pthread_cond_wait. See condition.map.
AC_DEFUN([STATD_PRELOAD], [
	AC_CACHE_CHECK([for two kinds of condition variable], [statd_cv_two_conditions], [
		AC_LINK_IFELSE([AC_LANG_PROGRAM([[
			extern int newer(void);
			__asm__(".symver newer, pthread_cond_wait@GLIBC_2.3.2");]], [[return newer();]])],
			[statd_cv_two_conditions=yes], [statd_cv_two_conditions=no])])
	AM_CONDITIONAL([HAVE_TWO_CONDITION_KINDS], [test "$statd_cv_two_conditions" = yes])
])
