/* libclient/histogram.h: adds samples to a slot's histograms, for when its log is full. */
#pragma once

#include "libclient/cell.h"

/* Adds to a histogram of the thread's own. False if there is no room, or it may take no more. */
bool histogram_add(struct writer *writer, struct shm_sampler *cell, uint64_t id, uint64_t value);
/* Adds to the one that all threads share. `writer` is this thread's. */
bool histogram_add_shared(struct writer *writer, uint64_t id, uint64_t value);
/* Takes now the room that either of those may need. */
bool histogram_prepare(struct writer *writer, struct shm_sampler *cell, uint64_t id);
