/* daemon/serve/summary.h: logs the daemon's health, and chosen series, every summary.interval. */
#pragma once

#include "daemon/query/op.h"

#define SUMMARY_SIZE 200

int summary_add(const struct backend *backend);

/* "3 clients, 1,204 series, 0 dropped" */
char *summary_of_health(char out[SUMMARY_SIZE], const struct backend *backend);
