/* daemon/serve/notify.h: keeps systemd informed: the watchdog, the status line, the descriptor
 * store. */
#pragma once

#include "daemon/daemon.h"

extern const struct module notify_module;
