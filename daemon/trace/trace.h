/*
 * daemon/trace/trace.h: switches series on and off in the clients, and passes what they trace to
 * readers and to the flight recorder. It watches the harvest. Event-loop thread only.
 */
#pragma once

#include "daemon/core/core.h"
#include "proto/rules.h"

struct harvest;
struct trace;

int trace_add(struct core *core, struct harvest *harvest, struct trace **ret);

/* Whether the config and the callers' rules leave such a series on. With pid 0, in every process
 * of its app. */
bool trace_is_enabled(const struct trace *trace, const struct shm_subject *subject);
/* How many rules disable something that the caller may see. */
size_t trace_count_disabling(const struct trace *trace, const struct caller *caller);
