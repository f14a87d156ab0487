/* daemon/serve/http/http.h: serves /metrics and the live report, if http.listen is set. */
#pragma once

#include "daemon/query/op.h"

int http_add(const struct backend *backend);

/* The text of /metrics for a caller on the socket: each row's "text" is its next piece. With the
 * key "uids", a list, only those users' series are in it. */
extern const struct op op_prometheus;
