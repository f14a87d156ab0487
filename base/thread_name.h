/* base/thread_name.h: finds a thread's type and id in its name. */
#pragma once

#include <string.h>

#define THREAD_ID_DIGITS_MAX 9

/* Cuts "worker-12" to "worker" and returns 12, so that the threads of a pool share a type. Digits
 * with no separator before them are part of the name, as in "python3". */
static inline int thread_name_cut_id(char *name, int otherwise)
{
	size_t end = strlen(name), digits = end, stem;
	int id = 0;

	while (digits > 0 && name[digits - 1] >= '0' && name[digits - 1] <= '9')
		digits--;
	for (stem = digits; stem > 0 && strchr("-_ #:/", name[stem - 1]);)
		stem--;
	if (digits == end || end - digits > THREAD_ID_DIGITS_MAX || stem == digits || stem == 0)
		return otherwise;
	for (size_t i = digits; i < end; i++)
		id = id * 10 + (name[i] - '0');
	name[stem] = '\0';
	return id;
}
