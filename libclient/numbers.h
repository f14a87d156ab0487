/* libclient/numbers.h: what statd_prepare() needs of gauges and levels. */
#pragma once

#include "libclient/write.h"

/* The process's cell of a gauge or a level, which is made if need be. NULL if there is no room. */
struct shm_value *numbers_value(const struct write *write);
