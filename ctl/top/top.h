/* ctl/top/top.h: the full-screen view. */
#pragma once

#include "ctl/command.h"

extern const struct command command_top;
