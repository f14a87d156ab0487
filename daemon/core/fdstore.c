/* daemon/core/fdstore.c: gives descriptors to systemd, and takes them back after a restart. */
#include "daemon/core/fdstore.h"

#include "daemon/core/systemd.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Each message costs the service manager a walk over the store, and blocks us while its queue is
 * full. Most of a storm of clients end before their turn comes. */
#define KEPT_PER_FLUSH 200

#define NAME_LENGTH 16

struct kept_fd {
	uint64_t id;
	int fd;
};

struct kept_fds {
	struct kept_fd *items;
	size_t n;
};

struct fdstore {
	bool is_used;
	int socket;
	struct kept_fds inherited;
	struct kept_fds put_off; /* Their descriptors are borrowed. */
	unsigned kept;		 /* Since the last flush. */
};

static int append(struct kept_fds *list, uint64_t id, int fd)
{
	struct kept_fd *items = reallocarray(list->items, list->n + 1, sizeof(*items));

	if (!items)
		return -ENOMEM;
	items[list->n++] = (struct kept_fd){ id, fd };
	list->items = items;
	return 0;
}

static bool is_listening_unix_socket(int fd)
{
	int domain, listening;
	socklen_t size = sizeof(int);

	return getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == AF_UNIX &&
	       getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) == 0 && listening;
}

static void inherit(void *context, int fd, const char *name)
{
	struct fdstore *store = context;
	bool is_id = strlen(name) == NAME_LENGTH && strspn(name, "0123456789abcdef") == NAME_LENGTH;

	if (store->socket < 0 && is_listening_unix_socket(fd))
		store->socket = fd;
	else if (!is_id || append(&store->inherited, strtoull(name, NULL, 16), fd) < 0)
		(void)close(fd);
}

int fdstore_new(struct fdstore **ret)
{
	struct fdstore *store = calloc(1, sizeof(*store));

	if (!store)
		return -ENOMEM;
	store->socket = -1;
	store->is_used = systemd_is_listening();
	systemd_each_passed_fd(inherit, store);
	*ret = store;
	return 0;
}

void fdstore_free(struct fdstore *store)
{
	if (!store)
		return;
	for (size_t i = 0; i < store->inherited.n; i++)
		(void)close(store->inherited.items[i].fd);
	if (store->socket >= 0)
		(void)close(store->socket);
	free(store->inherited.items);
	free(store->put_off.items);
	free(store);
}

static void hand_over(struct fdstore *store, uint64_t id, int fd)
{
	systemd_tell(fd, "FDSTORE=1\nFDPOLL=0\nFDNAME=%016" PRIx64, id);
	store->kept++;
}

void fdstore_keep(struct fdstore *store, uint64_t id, int fd)
{
	if (!store->is_used)
		return;
	if (store->kept < KEPT_PER_FLUSH || append(&store->put_off, id, fd) < 0)
		hand_over(store, id, fd);
}

void fdstore_drop(struct fdstore *store, uint64_t id)
{
	struct kept_fds *put_off = &store->put_off;

	for (size_t i = put_off->n; i-- > 0;) {
		if (put_off->items[i].id == id) {
			put_off->n--;
			memmove(put_off->items + i, put_off->items + i + 1,
				(put_off->n - i) * sizeof(*put_off->items));
			return;
		}
	}
	if (store->is_used)
		systemd_tell(-1, "FDSTOREREMOVE=1\nFDNAME=%016" PRIx64, id);
}

void fdstore_flush(struct fdstore *store, bool all)
{
	struct kept_fds *put_off = &store->put_off;
	size_t n = all || put_off->n < KEPT_PER_FLUSH ? put_off->n : KEPT_PER_FLUSH;

	store->kept = 0;
	if (n == 0)
		return;
	for (size_t i = 0; i < n; i++)
		hand_over(store, put_off->items[i].id, put_off->items[i].fd);
	put_off->n -= n;
	memmove(put_off->items, put_off->items + n, put_off->n * sizeof(*put_off->items));
}

int fdstore_take(struct fdstore *store, uint64_t *ret_id)
{
	if (store->inherited.n == 0)
		return -ENOENT;
	*ret_id = store->inherited.items[--store->inherited.n].id;
	return store->inherited.items[store->inherited.n].fd;
}

int fdstore_take_socket(struct fdstore *store)
{
	int fd = store->socket;

	store->socket = -1;
	return fd < 0 ? -ENOENT : fd;
}
