/*
 * daemon/source/segment_dir.h: the files in clients/. It finds them, offers each to the roster, and
 * remembers those that were turned away, so that each is counted once.
 */
#pragma once

#include "daemon/core/file.h"
#include "shm/reader.h"

struct account;
struct entry;
struct harvest;
struct inbox;

/* Returns 0 or a negative errno. */
int inbox_new(struct harvest *harvest, struct inbox **ret);
void inbox_free(struct inbox *inbox); /* Accepts NULL. */

/* Watches the directory that is now called clients/, unless it does so already. Returns 0 or a
 * negative errno. */
int inbox_open(struct inbox *inbox);

/* Learns of every file that is there by now, and returns how many have ever been queued. */
uint64_t inbox_look(struct inbox *inbox);
/* Offers the queued files while there is room. Returns how many have ever left the queue. */
uint64_t inbox_admit(struct inbox *inbox);
bool inbox_has_backlog(const struct inbox *inbox);  /* The last inbox_admit() ran out of room. */
bool inbox_has_waiting(const struct inbox *inbox);  /* Some file has yet to be read. */
void inbox_retry(struct inbox *inbox);		    /* Queues those that a limit kept out. */
void inbox_tend(struct inbox *inbox, uint64_t now); /* About once a second. */

/* Nothing more will be read from this file. If `damage` is NULL its client has ended, and it is
 * unlinked; else it is named in `status` and kept for a while. Takes over the account. */
void inbox_retire(struct inbox *inbox, struct entry *entry, struct account *account,
		  const char *damage);
