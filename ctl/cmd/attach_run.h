/* ctl/cmd/attach_run.h: run --attach, which measures a program and its children from their start.
 */
#pragma once

#include "ctl/cli/command.h"
#include "ctl/run/program.h"

struct attach_run;

/* These return 0, or explain and return the exit status. */

/* Sets the program's hooks. Call it before any thread is started. */
int attach_run_start(const struct invocation *invocation, struct program *program,
		     struct attach_run **ret);
/* After the program has ended, or has failed to start. Accepts NULL. */
int attach_run_finish(struct attach_run *run);
