/* ctl/cmd/top.h: the full-screen view. */
#pragma once

#include "ctl/cli/command.h"

extern const struct command command_top;
