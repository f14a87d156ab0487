/* libclient/sample.h: a sample of a sampler or a phase, where the inline path could not put it. */
#pragma once

#include "libclient/write.h"

/* `value` is under 2^63. If there is no room for it, that is counted. */
void sample_write(const struct write *write, uint64_t value, enum statd_form_ form);
