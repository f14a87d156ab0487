/* daemon/trace/switches.h: keeps the clients' switches as the rules and the readers want them. */
#pragma once

#include "daemon/trace/state.h"

/* Tells a client about one series that it has announced. */
void switches_set(struct trace *trace, struct trace_client *client, struct trace_series *series);

/* What is wanted has changed for this client, or for all in a scope and those still to come. The
 * switches follow in slices, from the event loop. */
void switches_review_client(struct trace *trace, struct trace_client *client);
void switches_review(struct trace *trace, const struct scope *scope);

/* Does one slice now. Returns whether every switch is as it should be. */
bool switches_sweep(struct trace *trace);
