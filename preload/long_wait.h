/* preload/long_wait.h: records a long wait for a lock under the names of the lock and of its
 * caller. */
#pragma once

#include <stdint.h>

#define LONG_WAIT_NS 1000000

/* Between record_begin() and record_end(). `caller` is a return address. */
void long_wait_record(uintptr_t lock, uintptr_t caller, uint64_t start, uint64_t end);
