/* libclient/sweep.c: keeps the number of dead segments bounded while no daemon runs. */
#include "libclient/sweep.h"

#include "base/sys.h"
#include "libclient/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What tmpfs adds to a directory's size for each entry. Other file systems add more. */
#define ENTRY_SIZE 20

/* 0 unless it is a dead segment of ours; else 1, plus the count that it carries. */
static uint64_t weigh(int clients, const struct dirent64 *entry)
{
	char start[offsetof(struct shm_header, drops) + 8 * (SHM_DROP_DEAD_FILES + 1)];
	uint64_t weight = 0;
	struct stat status;
	int fd;

	if (entry->d_name[0] == '.' || (entry->d_type != DT_REG && entry->d_type != DT_UNKNOWN))
		return 0;
	fd = sys_open(clients, entry->d_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0);
	if (fd < 0)
		return 0;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
	    !sys_is_locked(fd) && sys_read(fd, start, sizeof(start)) == sizeof(start) &&
	    memcmp(start, SHM_MAGIC, strlen(SHM_MAGIC)) == 0) {
		memcpy(&weight, start + sizeof(start) - sizeof(weight), sizeof(weight));
		weight++;
	}
	sys_close(fd);
	return weight;
}

/* Counts the dead, and removes those after the first `keep`. */
static uint64_t walk(int clients, uint64_t keep, uint64_t *removed)
{
	char buffer[1024] __attribute__((aligned(8)));
	uint64_t dead = 0;
	long size;

	(void)lseek(clients, 0, SEEK_SET);
	while ((size = syscall(SYS_getdents64, clients, buffer, sizeof(buffer))) > 0) {
		for (long at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)(buffer + at);
			uint64_t weight = weigh(clients, entry);

			if (weight && ++dead > keep && unlinkat(clients, entry->d_name, 0) == 0)
				*removed += weight;
			at += entry->d_reclen;
		}
	}
	return dead;
}

void sweep_dead_files(struct client_process *process, int clients)
{
	const struct settings *settings = &process->settings;
	uint32_t cap = settings->max_dead;
	uint64_t removed = 0;
	struct stat status;

	/* The size is a bound that costs no reading of the directory. */
	if (fstat(clients, &status) < 0 || status.st_size / ENTRY_SIZE <= (off_t)cap ||
	    file_find_daemon(&settings->dir) != 0 || walk(clients, UINT64_MAX, &removed) < cap)
		return;
	(void)walk(clients, cap - cap / 8 - 1, &removed);
	process_drop(process, SHM_DROP_DEAD_FILES, removed);
}
