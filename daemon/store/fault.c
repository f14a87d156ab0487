#include "daemon/store/fault.h"

__attribute__((weak)) void fault_point(const char *step)
{
	(void)step;
}
