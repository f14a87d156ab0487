/* ctl/client/nothing.h: says why a reply has no rows. */
#pragma once

#include "ctl/cli/command.h"

#include <jansson.h>

/* Asks the daemon what there is, so as to name the likely slip, and says so on stderr. */
void nothing_explain(const struct invocation *invocation, const json_t *request);
/* Only the causes that any empty table may have: rules that disable series, and programs of other
 * users. For a command that has said what it did not find. */
void nothing_explain_hidden(const struct invocation *invocation);
/* From a status reply: what the caller is limited to, to be freed; or NULL if it sees all. */
char *nothing_unseen(const json_t *status);
