/* daemon/trace/advice.h: why a trace may show less than its reader expects. */
#pragma once

#include "daemon/trace/state.h"
#include "daemon/trace/where.h"

/* Writes each reason as a string of a list. `where` may be NULL; last_ns is 0 for the present. */
void advise_reader(const struct trace *trace, const struct selector *selector,
		   const struct where *where, uint64_t last_ns, struct emit *out);
