/*
 * daemon/store/migrate.h: turns the snapshot and the journal of an earlier release into today's, in
 * memory. No other file knows an earlier form of those two.
 *
 * Each call leaves alone a file that is not of an earlier version. It returns 0, -ENOMEM, or
 * -EBADMSG if the file is damaged.
 */
#pragma once

#include "base/buffer.h"

int migrate_snapshot(struct buffer *file);
/* Of a damaged journal, the records before the damage are kept. */
int migrate_journal(struct buffer *file);
