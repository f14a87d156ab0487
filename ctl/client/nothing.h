/* ctl/client/nothing.h: says why a reply has no rows. */
#pragma once

#include "ctl/cli/command.h"

#include <jansson.h>

/* Asks the daemon what there is, so as to name the likely slip, and says so on stderr. */
void nothing_explain(const struct invocation *invocation, const json_t *request);
