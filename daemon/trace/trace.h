/*
 * daemon/trace/trace.h: switches series on and off in the clients, and passes what they trace to
 * readers and to the flight recorder. It watches the harvest. Event-loop thread only.
 */
#pragma once

#include "daemon/core/core.h"
#include "daemon/query/op.h"
#include "proto/rules.h"

int trace_add(struct core *core, struct harvest *harvest, struct trace **ret);

extern const struct op op_enable;
extern const struct op op_disable;
extern const struct op op_trace;
extern const struct op op_record;

/* Whether the config and the callers' rules leave such a series on. With pid 0, in every process
 * of its app. */
bool trace_is_enabled(const struct trace *trace, const struct shm_subject *subject);
