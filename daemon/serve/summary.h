/* daemon/serve/summary.h: logs the daemon's health, and chosen series, every summary.interval. */
#pragma once

#include "daemon/query/op.h"
#include "daemon/query/query.h"

#define SUMMARY_SIZE 200

int summary_add(const struct backend *backend);

/* Starts a query that sees all, and takes over `request`. If memory runs out, *ret stays NULL. */
void summary_ask(const struct backend *backend, json_t *request, const struct query_reader *reader,
		 struct query **ret);

/* "3 clients, 1,204 series, 0 dropped", from the reply to `status`. NULL if that failed. */
char *summary_of_status(char out[SUMMARY_SIZE], const json_t *reply);
