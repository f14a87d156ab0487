/* ctl/check/perfdata.h: the performance data at the end of a monitoring plugin's line. */
#pragma once

#include "ctl/check/verdict.h"

/* Prints " 'figure'=value;warning;critical" on stdout. One of the conditions may be NULL. */
void perfdata_print(const struct verdict *verdict, const struct condition *warning,
		    const struct condition *critical);
