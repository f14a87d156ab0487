/* libclient/write.h: the parts of a write that phases share. */
#pragma once

#include "libclient/lane.h"

/* With the slot held. value is under 2^63. */
void write_sample(struct lane *lane, uint64_t id, uint64_t value);

/* Counts a value that is out of range. */
void write_refuse(void);
