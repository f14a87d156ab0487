/* ctl/trace/record.h: `statctl trace --record`, --no-record and --recording. */
#pragma once

#include "ctl/cli/command.h"

bool record_is_asked(const struct invocation *invocation);
int record_run(const struct invocation *invocation); /* Returns the exit status. */
