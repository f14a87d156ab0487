/* libclient/phase.h: what the end of a thread needs of its timers. */
#pragma once

#include "libclient/writer.h"

/* Ends, as left by longjmp(), each STATD_SCOPE of a pause that it is in but the first `keep`. */
void phase_abandon_scopes(struct writer *writer, uint32_t keep);
