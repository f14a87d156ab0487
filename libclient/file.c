/* libclient/file.c: makes, locks and names the segment's file, and makes it again if it is lost. */
#include "libclient/file.h"

#include "base/sys.h"
#include "libclient/cell.h"
#include "libclient/error.h"
#include "libclient/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#define SIZE_MIN (384u << 10)

static uint64_t random_id(void)
{
	uint64_t id;

	if (syscall(SYS_getrandom, &id, sizeof(id), GRND_NONBLOCK) != sizeof(id))
		id = sys_clock(CLOCK_REALTIME) * 0x9e3779b97f4a7c15 ^ (uint64_t)getpid() ^
		     (uintptr_t)&id;
	return id | UINT64_C(1) << 63;
}

static void set_name(struct file *file, const char *prefix)
{
	size_t length = 0;

	sys_append(file->name, sizeof(file->name), &length, prefix);
	sys_append_number(file->name, sizeof(file->name), &length, file->id, 16);
}

static void set_path(const struct file *file, struct client_process *process)
{
	size_t length = 0;

	sys_append(process->path, sizeof(process->path), &length, process->settings.dir.path);
	sys_append(process->path, sizeof(process->path), &length, "/" SHM_CLIENTS "/");
	sys_append(process->path, sizeof(process->path), &length, file->name);
}

static uint64_t inode_of(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* The service's directory lets the daemon in by a default ACL, for which the group bits are the
 * mask. Anywhere else they would let in the user's group. */
static mode_t mode_for(int clients)
{
	struct stat status;

	return fstat(clients, &status) == 0 && (status.st_mode & S_ISVTX) &&
			       fgetxattr(clients, "system.posix_acl_default", NULL, 0) > 0
		       ? 0660
		       : 0600;
}

/* Passing RLIMIT_FSIZE would raise SIGXFSZ. */
static uint32_t size_for(const struct settings *settings)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < settings->max_bytes)
		return (uint32_t)limit.rlim_cur;
	return settings->max_bytes;
}

static int set_size(int fd, const struct client_process *process)
{
	if (process->heap.size < SIZE_MIN || size_for(&process->settings) < process->heap.size)
		return -EFBIG;
	return ftruncate(fd, process->heap.size) < 0 ? -errno : 0;
}

static int create(struct file *file, const struct client_process *process)
{
	int r = shm_dir_open_clients(&process->settings.dir);

	file->id = random_id();
	if (r < 0)
		return r;
	file->clients = r;
	set_name(file, SHM_UNFINISHED_PREFIX);
	r = sys_open(file->clients, file->name, O_RDWR | O_CREAT | O_EXCL, mode_for(file->clients));
	if (r < 0)
		return r;
	file->fd = r;
	r = sys_lock(file->fd);
	/* Unlike the other, this lock shows its holder's pid in /proc/locks, to any namespace. */
	(void)flock(file->fd, LOCK_EX | LOCK_NB);
	return r < 0 ? r : set_size(file->fd, process);
}

static int fail(const struct client_process *process, int error)
{
	const char *cause = error_of_mapping(error);

	if (error == EFBIG)
		cause = "ulimit -f is under 384 KiB";
	else if (error == EPERM)
		cause = "it belongs to another user, is open to others or is a symlink";
	return error_set(error, "cannot make a segment in ", process->settings.dir.path, ": ",
			 cause);
}

int file_make(struct file *file, struct client_process *process)
{
	struct heap *heap = &process->heap;
	int r;

	heap->arena = &process->arena;
	heap->path = process->path;
	heap->size = size_for(&process->settings);
	process->root = inode_of("/");
	r = create(file, process);
	if (r == 0)
		r = heap_start(heap, file->fd);
	if (r < 0)
		(void)fail(process, -r);
	/* $STATD_REPORT needs no directory. */
	if (r == -ENOSPC || r == -EDQUOT || (r < 0 && process->settings.report)) {
		file_discard(file);
		heap_stop(heap);
		file->fd = memfd_create("statd", MFD_CLOEXEC);
		if (file->fd >= 0 && set_size(file->fd, process) == 0 &&
		    heap_start(heap, file->fd) == 0)
			r = 0;
	}
	process->header = heap->header;
	return r < 0 ? fail(process, -r) : 0;
}

/*
 * The lock says that this process lives, and the mapping holds it. But on overlayfs a mapping is of
 * the file below, so there a descriptor has to stay, with a lock that no child inherits.
 */
static void keep_lock(struct file *file)
{
	struct flock lock = { .l_type = F_WRLCK };
	int fd;

	sys_close(file->fd);
	file->fd = -1;
	fd = sys_open(file->clients, file->name, O_RDWR | O_NOFOLLOW, 0);
	if (fd >= 0 && (sys_is_locked(fd) || fcntl(fd, F_SETLK, &lock) < 0))
		sys_close(fd);
	else if (fd >= 0)
		(void)flock(fd, LOCK_EX | LOCK_NB);
}

int file_rename(struct file *file)
{
	struct file hidden = *file;

	set_name(file, "");
	if (renameat(file->clients, hidden.name, file->clients, file->name) < 0) {
		*file = hidden;
		return -errno;
	}
	return 0;
}

static int reveal(struct file *file, struct client_process *process)
{
	int r;

	keep_lock(file);
	r = file_rename(file);
	if (r == 0)
		set_path(file, process);
	return r;
}

int file_make_dead(struct file *file, const struct client_process *process,
		   struct shm_header *image)
{
	int r = image->used <= process->heap.size ? create(file, process) : -EFBIG;

	image->id = file->id;
	if (r == 0 && sys_write_at(file->fd, image, image->used, 0) != (ssize_t)image->used)
		r = -ENOSPC;
	if (file->fd >= 0)
		sys_close(file->fd);
	file->fd = -1;
	return r;
}

int file_reveal(struct file *file, struct client_process *process)
{
	int r = file->clients < 0 ? 0 : reveal(file, process);

	return r < 0 ? fail(process, -r) : 0;
}

void file_close(struct file *file)
{
	if (file->fd >= 0)
		sys_close(file->fd);
	if (file->clients >= 0)
		sys_close(file->clients);
	file->fd = file->clients = -1;
}

void file_discard(struct file *file)
{
	if (file->clients >= 0)
		(void)unlinkat(file->clients, file->name, 0);
	file_close(file);
}

int file_find_daemon(const struct shm_dir *dir)
{
	int top = sys_open(AT_FDCWD, dir->path, O_PATH | O_DIRECTORY, 0), lock;
	bool locked;

	if (top < 0)
		return top;
	lock = sys_open(top, SHM_LOCK, O_RDONLY | O_NONBLOCK, 0);
	sys_close(top);
	if (lock < 0)
		return lock == -ENOENT ? 0 : lock;
	locked = sys_is_locked(lock);
	sys_close(lock);
	return locked;
}

static bool copy_region(const struct heap_region *region, int fd)
{
	uint32_t size = shm_load(&region->used);

	return sys_write_at(fd, region->memory, size, region->offset) == (ssize_t)size;
}

/*
 * Puts the new file in the old one's place, at the same addresses, so that no pointer changes.
 * Other threads' next writes find their cells disarmed, and wait. One that is stopped in mid-write
 * goes on in the new file, unless it wakes just as its region is being copied.
 */
static bool move(struct file *file, struct client_process *process)
{
	uint32_t idle = 0, hold = SHM_HOLD_NONE;
	struct heap *heap = &process->heap;
	const void *none = NULL;
	struct stat status;
	bool may_move;

	/* A trial, which takes the room. */
	for (const struct heap_region *region = shm_acquire(&heap->region); region;
	     region = region->previous)
		if (!copy_region(region, file->fd))
			return false;
	if (fstat(file->fd, &status) < 0 || !shm_swap_if(&process->mover, &none, &this_thread))
		return false;
	may_move = shm_swap_if(&heap->extending, &idle, HEAP_FROZEN);
	if (may_move && shm_swap_if(&process->header->hold, &hold, SHM_HOLD_MOVED)) {
		cell_disarm_all(process);
		sys_nap();
		for (const struct heap_region *region = heap->region; region;
		     region = region->previous) {
			(void)copy_region(region, file->fd);
			(void)sys_map_at(region->memory, region->size, MAP_SHARED | MAP_FIXED,
					 file->fd, region->offset);
			(void)sys_advise(region->memory, region->size, MADV_DONTFORK);
		}
		heap->inode = status.st_ino;
		process->header->id = file->id;
		shm_release(&process->header->hold, SHM_HOLD_NONE);
	}
	if (may_move)
		(void)shm_add(&heap->extending, HEAP_FROZEN);
	shm_release(&process->mover, NULL);
	process_count_lost(process);
	return may_move && hold == SHM_HOLD_NONE;
}

static bool is_wanted(const struct client_process *process, bool is_exiting)
{
	/* After a chroot() the file is out of sight, and need not be gone. */
	if ((process->path[0] && (inode_of(process->path) || errno != ENOENT)) ||
	    inode_of("/") != process->root)
		return false;
	/* A directory that has been removed with its daemon is not made again. */
	return !process->path[0] || file_find_daemon(&process->settings.dir) >= !is_exiting;
}

void file_restore(struct client_process *process, bool is_exiting)
{
	struct file file = FILE_NONE;
	int saved = errno;

	if (!shm_load(&is_confined) && is_wanted(process, is_exiting) &&
	    create(&file, process) == 0 && move(&file, process) && reveal(&file, process) == 0)
		file_close(&file);
	else
		file_discard(&file);
	errno = saved;
}
