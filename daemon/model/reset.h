/* daemon/model/reset.h: what the ops `reset` and `forget` do to one series. */
#pragma once

#include "daemon/model/structures.h"

/* Makes its horizons begin now. Resetting a ratio resets its sides; a state, every state of its
 * app; and a pause or a stall, its app's MMU. */
void series_reset(struct model *model, struct series *series);
/* Resets it and hides it until its next write. If nobody holds it, expiry_purge() frees it. */
void series_forget(struct model *model, struct series *series);
