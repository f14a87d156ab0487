/* ctl/check/gate.h: holds a limit on a change against a comparison of runs. */
#pragma once

#include "base/units.h"
#include "ctl/check/compare.h"
#include "ctl/check/verdict.h"

/* Critical for a regression, unknown if the runs cannot tell. The worst figure that the condition
 * names counts, and the verdict's value is its change. */
struct verdict gate_judge(const struct comparison *comparison, const struct condition *condition);

/* "+12.3 %" */
char *change_text(char out[UNITS_SIZE], double change);
