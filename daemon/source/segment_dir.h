/*
 * daemon/source/segment_dir.h: the files in clients/. It finds them, offers each to be opened, and
 * remembers those that were turned away, so that each is counted once.
 */
#pragma once

#include "daemon/core/file.h"
#include "shm/reader.h"

struct segment_record;
struct dir_file;
struct harvest;
struct segment_dir;

/* Returns 0 or a negative errno. */
int segment_dir_new(struct harvest *harvest, struct segment_dir **ret);
void segment_dir_free(struct segment_dir *dir); /* Accepts NULL. */

/* Watches the directory that is now called clients/, unless it does so already. Returns 0 or a
 * negative errno. */
int segment_dir_open(struct segment_dir *dir);

/* Queues every new file that is there by now. Files are numbered as they are queued, and this
 * returns the last number. */
uint64_t segment_dir_look(struct segment_dir *dir);
/* Offers some of the queued files up to that number, if there is room. Returns whether it did. */
bool segment_dir_admit(struct segment_dir *dir, uint64_t last_arrival);
uint32_t segment_dir_queued(const struct segment_dir *dir, uint64_t last_arrival); /* How many. */
bool segment_dir_has_waiting(const struct segment_dir *dir); /* Some file has yet to be opened. */
void segment_dir_retry(struct segment_dir *dir); /* Queues those that a limit kept out. */
void segment_dir_maintain(struct segment_dir *dir, uint64_t now); /* About once a second. */

/* Nothing more will be read from this file. If `damage` is NULL its client has ended, and it is
 * unlinked; else it is named in `status` and kept for a while. Takes over the record. */
void segment_dir_finish(struct segment_dir *dir, struct dir_file *entry,
			struct segment_record *record, const char *damage);
