/* libclient/compact.h: bounds a bank that many threads have passed through, with no daemon. */
#pragma once

#include "libclient/lane.h"

/* With the slot held, between two threads: if the open bank is large, adds up its ended threads by
 * type and group. The result replaces the bank by one store, so a kill loses nothing. */
void compact_if_large(struct lane *lane);
