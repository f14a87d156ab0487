/* runtimes/own_segment.c: looks for a daemon's segments among the mappings of a process. */
#include "runtimes/own_segment.h"

#include "base/label.h"
#include "base/units.h"
#include "proto/dir.h"
#include "shm/layout.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define IN_PATH "/" SHM_CLIENTS "/"
/* A process has mapped and named its segment this soon after it made the file. */
#define SETTLING NS_PER_SECOND

/* Only the file's name is compared, which is random: a container has another path to it. */
static bool is_segment(const struct own_segment_search *search, const char *name)
{
	char path[PATH_MAX], app[SHM_APP_MAX + 1] = "";
	struct shm_header header;
	bool is_found;
	int fd;

	(void)snprintf(path, sizeof(path), "%s" IN_PATH "%.*s", search->dir,
		       (int)strcspn(name, "/\n"), name);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (fd < 0)
		return false;
	is_found = pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
		   (!search->app ||
		    (pread(fd, app, SHM_APP_MAX, header.app) > 0 && strcmp(app, search->app) == 0));
	(void)close(fd);
	return is_found;
}

bool own_segment_find(struct own_segment_search *search, const struct target *target)
{
	struct buffer maps = { 0 };
	char clients[PATH_MAX];
	bool is_found = false;
	struct stat info;

	(void)snprintf(clients, sizeof(clients), "%s/" SHM_CLIENTS, search->dir);
	if (target->uid != geteuid() || stat(clients, &info) < 0 ||
	    info.st_mtim.tv_sec * NS_PER_SECOND + info.st_mtim.tv_nsec < search->settled_ns)
		return false;
	search->settled_ns = clock_ns(CLOCK_REALTIME) - SETTLING;
	(void)target_read(target, "maps", &maps);
	for (const char *at = maps.data; !is_found && (at = strstr(at, IN_PATH)); at++)
		is_found = is_segment(search, at + strlen(IN_PATH));
	buffer_done(&maps);
	return is_found;
}
