#include "libclient/file.h"

#include "base/sys.h"
#include "libclient/error.h"
#include "libclient/sweep.h"
#include "libclient/window.h"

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

#define SIZE_MIN (SHM_HEAP + (64u << 10))

static uint64_t random_id(void)
{
	uint64_t id;

	if (syscall(SYS_getrandom, &id, sizeof(id), GRND_NONBLOCK) != sizeof(id))
		id = sys_clock(CLOCK_REALTIME) * 0x9e3779b97f4a7c15 ^ (uint64_t)getpid() ^
		     (uintptr_t)&id;
	return id | UINT64_C(1) << 63;
}

static void set_name(struct file *file, struct process *process, const char *prefix)
{
	size_t length = 0;

	sys_append(file->name, sizeof(file->name), &length, prefix);
	sys_append_number(file->name, sizeof(file->name), &length, file->id, 16);
	length = 0;
	sys_append(process->path, sizeof(process->path), &length, process->settings.dir.path);
	sys_append(process->path, sizeof(process->path), &length, "/" SHM_CLIENTS "/");
	sys_append(process->path, sizeof(process->path), &length, file->name);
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

static int map(struct process *process, int locked)
{
	uint32_t size = size_for(&process->settings);
	int r;

	if (size < SIZE_MIN)
		return -EFBIG;
	if (ftruncate(locked, (off_t)size) < 0)
		return -errno;
	process->header = sys_map(SHM_HEAP, MAP_SHARED, locked, 0);
	if (!process->header)
		return -errno;
	(void)sys_advise(process->header, SHM_HEAP, MADV_DONTFORK);
	process->gates = (uint8_t *)process->header + SHM_GATES;
	r = heap_back(process->header, SHM_GATES + 1);
	if (r < 0)
		return r;
	process->heap.header = process->header;
	process->heap.arena = &process->arena;
	process->heap.path = process->path;
	process->heap.size = size;
	return heap_start(&process->heap, locked);
}

static int make_in_directory(struct file *file, struct process *process)
{
	int locked, r;

	r = shm_dir_open_clients(&process->settings.dir);
	if (r < 0)
		return r;
	file->clients = r;
	set_name(file, process, SHM_UNFINISHED_PREFIX);
	locked = sys_open(file->clients, file->name, O_RDWR | O_CREAT | O_EXCL,
			  mode_for(file->clients));
	if (locked < 0)
		return locked;
	file->plain = sys_open(file->clients, file->name, O_RDWR | O_NOFOLLOW, 0);
	r = file->plain < 0 ? file->plain : sys_lock(locked);
	/* Unlike the other, this lock shows its holder's pid in /proc/locks, to any namespace. */
	(void)flock(locked, LOCK_EX | LOCK_NB);
	if (r == 0)
		r = map(process, locked);
	sys_close(locked);
	return r;
}

/* $STATD_REPORT needs no directory. */
static int make_in_memory(struct file *file, struct process *process)
{
	file->plain = memfd_create("statd", MFD_CLOEXEC);
	return file->plain < 0 ? -errno : map(process, file->plain);
}

static int fail(const struct process *process, int error)
{
	const char *cause = error_text(error);

	if (error == EFBIG)
		cause = "ulimit -f is under 384 KiB";
	else if (error == EPERM)
		cause = "it belongs to another user, is open to others or is a symlink";
	return error_set(error, "cannot make a segment in ", process->settings.dir.path, ": ",
			 cause);
}

int file_make(struct file *file, struct process *process)
{
	int r;

	file->id = random_id();
	r = make_in_directory(file, process);
	if (r < 0 && process->settings.report && !process->heap.region) {
		file_discard(file);
		if (process->header)
			sys_unmap(process->header, SHM_HEAP);
		process->header = NULL;
		if (make_in_memory(file, process) == 0)
			return 0;
	}
	return r < 0 ? fail(process, -r) : 0;
}

int file_reveal(struct file *file, struct process *process)
{
	struct file unfinished = *file;

	if (file->clients < 0)
		return 0;
	set_name(file, process, "");
	if (renameat(file->clients, unfinished.name, file->clients, file->name) == 0)
		return 0;
	*file = unfinished;
	return fail(process, errno);
}

/*
 * A child inherits the window, since inline code reads it before it can know of the fork. So it is
 * mapped through a descriptor that has no lock: that of the other says that this process lives.
 */
static void move_header(const struct file *file, struct process *process)
{
	struct shm_header *old = process->header, *header = window_open(file->plain);

	if (!header)
		return;
	shm_store(&process->header, header);
	shm_store(&process->heap.header, header);
	shm_store(&process->gates, (uint8_t *)header + SHM_GATES);
	/* Another thread may still have the old address, so it stays valid. */
	(void)sys_advise(old, SHM_HEAP, MADV_DONTNEED);
}

void file_keep(struct file *file, struct process *process)
{
	uint64_t removed;

	move_header(file, process);
	sys_close(file->plain);
	if (file->clients < 0)
		return;
	removed = sweep_dead_files(&process->settings, file->clients);
	if (removed)
		process_drop(process, SHM_DROP_DEAD_FILES, removed);
	sys_close(file->clients);
}

void file_discard(struct file *file)
{
	if (file->plain >= 0)
		sys_close(file->plain);
	file->plain = -1;
	if (file->clients < 0)
		return;
	(void)unlinkat(file->clients, file->name, 0);
	sys_close(file->clients);
	file->clients = -1;
}
