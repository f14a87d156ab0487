/* ctl/cmd/report_data.h: asks the daemon for all that a saved page holds. */
#pragma once

#include <jansson.h>

struct connection;

/* Puts each reply into `replies`, under the name by which web/saved.js finds it. Returns as
 * connection_call(). */
int report_gather(struct connection *connection, const json_t *selection, json_t *replies);
