/* ctl/cmd/status.h: the part of `status` that other commands show too. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* "3 segment_full, 1 thread_limit" from an object of counts, or NULL if all are 0. To be freed. */
char *status_drops(const json_t *dropped);
/* A line for each of the reply's warnings and problems. */
void status_print_troubles(FILE *out, const json_t *reply);
