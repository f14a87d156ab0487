/* daemon/query/status.h: the op `status`, the daemon's health. */
#pragma once

#include "daemon/query/op.h"

extern const struct op op_status;
