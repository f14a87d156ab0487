/* daemon/serve/ops.h: the table of ops that a caller on the socket may ask for. */
#pragma once

#include "daemon/query/op.h"

/* For backend.ops. Ends with NULL. */
extern const struct op *const served_ops[];
