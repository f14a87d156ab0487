/* base/memory.c: ends the program when an allocation fails. */
#include "base/memory.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

bool memory_failure_is_fatal;

void *must(void *allocated)
{
	if (allocated)
		return allocated;
	(void)fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
	exit(EXIT_FAILURE);
}
