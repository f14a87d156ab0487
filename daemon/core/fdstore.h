/*
 * daemon/core/fdstore.h: systemd's descriptor store, which keeps segments open while the daemon
 * restarts, so that one that was unlinked is not lost. Without systemd nothing is kept, and every
 * call does nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct fdstore;

/* Takes what systemd has passed to this process. Returns 0 or -ENOMEM. */
int fdstore_new(struct fdstore **ret);
void fdstore_free(struct fdstore *store); /* Accepts NULL. Closes what nobody took. */

/* Has systemd keep a duplicate of fd under `id`, such as the segment's, until fdstore_drop(). In a
 * storm of new clients that is put off, so fd must stay open until it is dropped. */
void fdstore_keep(struct fdstore *store, uint64_t id, int fd);
void fdstore_drop(struct fdstore *store, uint64_t id);
/* Hands over some of what was put off, or all. Call it each second, and before the exit. */
void fdstore_flush(struct fdstore *store, bool all);

/* Returns the next descriptor that an earlier daemon kept, now the caller's, or -ENOENT. systemd
 * goes on keeping it. */
int fdstore_take(struct fdstore *store, uint64_t *ret_id);
/* Returns the listening socket of socket activation, now the caller's, or -ENOENT. */
int fdstore_take_socket(struct fdstore *store);
