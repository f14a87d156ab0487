/* ctl/trace/parts.h: one slow phase and its parts, as a trace for Perfetto. */
#pragma once

#include <jansson.h>

/* A new object in the Trace Event Format, from a row of `worst`. Its time starts with the phase. */
json_t *parts_trace(const json_t *row);
