/*
 * libclient/sweep.c: keeps the number of dead segments bounded while no daemon runs.
 *
 * In a crowded directory, a new client adds up a few dead segments of one app into one. Only where
 * that does not keep up, as when each has labels of its own, are some removed unread.
 */
#include "libclient/sweep.h"

#include "base/sys.h"
#include "libclient/digest.h"
#include "libclient/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What tmpfs adds to a directory's size for each entry. Other file systems add more. */
#define ENTRY_SIZE 20
#define SAMPLE 48u /* About so many files are opened, chosen by chance. */
#define FOLDED_MOST 16u
#define FOLDED_BYTES_MOST (16u << 20)

struct listing {
	int clients;
	const char *own; /* On overlayfs, closing that would let go of its lock. */
	long size, at;
	char buffer[1024] __attribute__((aligned(8)));
};

/* A dead segment of this user's. */
struct dead {
	int fd;
	struct shm_header *header;
	char name[24];
};

struct fold {
	struct digest *digest;
	struct dead taken[FOLDED_MOST];
	uint32_t count;
	uint64_t bytes;
	bool has_failed;
};

static void list_again(struct listing *listing)
{
	(void)lseek(listing->clients, 0, SEEK_SET);
	listing->size = listing->at = 0;
}

/* The next name that may be a segment's, or NULL. */
static const char *list_next(struct listing *listing)
{
	for (;;) {
		const struct dirent64 *entry;

		if (listing->at == listing->size) {
			listing->at = 0;
			listing->size = syscall(SYS_getdents64, listing->clients, listing->buffer,
						sizeof(listing->buffer));
		}
		if (listing->size <= 0)
			return NULL;
		entry = (const void *)(listing->buffer + listing->at);
		listing->at += entry->d_reclen;
		if (entry->d_name[0] != '.' &&
		    (entry->d_type == DT_REG || entry->d_type == DT_UNKNOWN) &&
		    strlen(entry->d_name) < sizeof(((struct dead *)NULL)->name) &&
		    strcmp(entry->d_name, listing->own) != 0)
			return entry->d_name;
	}
}

static void let_go(const struct dead *dead)
{
	if (dead->header)
		sys_unmap(dead->header, SHM_PAGE);
	sys_close(dead->fd);
}

/* False unless it is one. Its lock keeps other clients away until let_go(). */
static bool open_dead(int clients, const char *name, struct dead *ret)
{
	char start[offsetof(struct shm_header, flags)];
	const uint32_t version = SHM_VERSION;
	struct stat status;

	*ret = (struct dead){ .fd = sys_open(clients, name,
					     O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0) };
	if (ret->fd < 0)
		return false;
	memory_copy(ret->name, name, strlen(name));
	if (sys_lock(ret->fd) == 0 && fstat(ret->fd, &status) == 0 && S_ISREG(status.st_mode) &&
	    status.st_uid == geteuid() && status.st_nlink && status.st_size >= (off_t)SHM_PAGE &&
	    sys_read(ret->fd, start, sizeof(start)) == sizeof(start) &&
	    memcmp(start, SHM_MAGIC, strlen(SHM_MAGIC)) == 0 &&
	    memcmp(start + strlen(SHM_MAGIC), &version, sizeof(version)) == 0)
		ret->header = sys_map(SHM_PAGE, MAP_SHARED, ret->fd, 0);
	if (!ret->header)
		let_go(ret);
	return ret->header;
}

static bool change_hold(const struct dead *dead, uint32_t from, uint32_t to)
{
	return shm_swap_if(&dead->header->hold, &from, to);
}

/* A copy is read, since a hole in a mapping of a full tmpfs would raise SIGBUS. */
static bool take(struct fold *fold, const struct dead *dead)
{
	uint32_t size = shm_load(&dead->header->used);
	bool is_taken;
	char *copy;

	/* One that a daemon knows is left to it. The claim of a client that was killed is as good
	 * as ours. */
	if (!fold->digest || fold->has_failed || fold->count == FOLDED_MOST || size < SHM_PAGE ||
	    shm_load(&dead->header->committed) || fold->bytes + size > FOLDED_BYTES_MOST ||
	    !(change_hold(dead, SHM_HOLD_NONE, SHM_HOLD_FOLDING) ||
	      shm_load(&dead->header->hold) == SHM_HOLD_FOLDING))
		return false;
	copy = shm_resize(NULL, size);
	fold->bytes += size;
	is_taken = copy && lseek(dead->fd, 0, SEEK_SET) == 0 &&
		   sys_read(dead->fd, copy, size) == (ssize_t)size &&
		   digest_matches(fold->digest, copy, size);
	if (is_taken) {
		fold->has_failed = !digest_add(fold->digest, copy, size);
		fold->taken[fold->count++] = *dead;
	}
	shm_free(copy);
	return is_taken;
}

/*
 * Any drain takes a claim away, so if a daemon has come meanwhile, this gives up. A kill loses
 * totals only between the first SHM_HOLD_MOVED and the rename, which is the next system call.
 */
static void commit(struct fold *fold, struct client_process *process)
{
	struct shm_header *image =
		fold->count > 1 && !fold->has_failed ? digest_finish(fold->digest) : NULL;
	struct file file = FILE_NONE;
	uint32_t moved = 0;

	if (image && file_make_dead(&file, process, image) == 0)
		while (moved < fold->count &&
		       change_hold(&fold->taken[moved], SHM_HOLD_FOLDING, SHM_HOLD_MOVED))
			moved++;
	if (moved && moved == fold->count && file_rename(&file) == 0) {
		while (moved--)
			(void)unlinkat(file.clients, fold->taken[moved].name, 0);
		file_close(&file);
		return;
	}
	while (moved--)
		(void)change_hold(&fold->taken[moved], SHM_HOLD_MOVED, SHM_HOLD_NONE);
	file_discard(&file);
}

/* Returns about how many dead segments there are, of so many files. */
static uint64_t fold_some(struct client_process *process, struct listing *listing, uint64_t files)
{
	struct fold fold = { .digest = digest_new() };
	uint64_t stride = files / SAMPLE + 1, found = 0;
	struct dead dead;

	list_again(listing);
	for (const char *name; (name = list_next(listing));) {
		if (shm_mix(sys_hash(SYS_HASH_START, name), process->header->id) % stride ||
		    !open_dead(listing->clients, name, &dead))
			continue;
		found++;
		if (!take(&fold, &dead))
			let_go(&dead);
	}
	commit(&fold, process);
	for (uint32_t i = 0; i < fold.count; i++)
		let_go(&fold.taken[i]);
	digest_free(fold.digest);
	return found * stride;
}

/* Counts the dead, and removes those after the first `keep`. */
static uint64_t walk(struct listing *listing, uint64_t keep, uint64_t *removed)
{
	uint64_t count = 0;
	struct dead dead;

	list_again(listing);
	for (const char *name; (name = list_next(listing));) {
		if (!open_dead(listing->clients, name, &dead))
			continue;
		if (++count > keep && unlinkat(listing->clients, name, 0) == 0)
			*removed += (dead.header->n_folded ? dead.header->n_folded : 1) +
				    dead.header->drops[SHM_DROP_DEAD_FILES];
		let_go(&dead);
	}
	return count;
}

void sweep_dead_files(struct client_process *process, const struct file *own)
{
	struct listing listing = { .clients = own->clients, .own = own->name };
	uint32_t cap = process->settings.max_dead;
	uint64_t files = 0, removed = 0;
	struct stat status;

	/* The size is a bound that costs no reading of the directory. */
	if (fstat(own->clients, &status) < 0 || status.st_size / ENTRY_SIZE <= (off_t)(cap / 4) ||
	    file_find_daemon(&process->settings.dir) != 0)
		return;
	for (list_again(&listing); list_next(&listing);)
		files++;
	if (files <= cap / 4 || fold_some(process, &listing, files) < cap / 2 || files < cap ||
	    walk(&listing, UINT64_MAX, &removed) < cap)
		return;
	(void)walk(&listing, cap - cap / 8 - 1, &removed);
	process_drop(process, SHM_DROP_DEAD_FILES, removed);
}
