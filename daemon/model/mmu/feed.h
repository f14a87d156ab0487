/*
 * daemon/model/mmu/feed.h: hands pauses and worst windows to the history, at their own times.
 *
 * A window counts in the second in which it ends, and may be given again, since the worst is kept.
 * Paused time must be given once. Nothing is given past the start of a pause in progress, which may
 * yet be cancelled.
 */
#pragma once

#include "daemon/model/mmu/records.h"

/* Call it before the pause is logged: gives what it adds to seconds that have been fed. */
void mmu_feed_late(struct pause_record *record, struct mmu_pause pause);
