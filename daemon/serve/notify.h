/* daemon/serve/notify.h: keeps systemd informed: the watchdog, the status line, the descriptor
 * store. */
#pragma once

#include "daemon/query/op.h"

int notify_add(const struct backend *backend);
