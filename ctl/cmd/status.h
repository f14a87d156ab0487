/* ctl/cmd/status.h: has moved. */
#pragma once

#include "ctl/run/health.h"

#define status_drops health_drops
#define status_print_troubles health_print_troubles
