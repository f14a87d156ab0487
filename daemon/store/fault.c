/* daemon/store/fault.c: the fault_point() of a daemon that is not under test. */
#include "daemon/store/fault.h"

__attribute__((weak)) void fault_point(const char *step)
{
	(void)step;
}
