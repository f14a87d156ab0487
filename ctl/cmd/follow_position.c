/* ctl/cmd/follow_position.c: keeps how far a log has been followed, for the next follower. */
#include "ctl/cmd/follow_position.h"

#include "base/memory.h"
#include "ctl/cli/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* A follower that has just been told to end may still hold the lock. */
#define LOCK_TRIES 100
#define LOCK_TRY_MS 10

static char *state_folder(void)
{
	const char *service = getenv("STATE_DIRECTORY"), *state = getenv("XDG_STATE_HOME");
	const struct passwd *user = getenv("HOME") ? NULL : getpwuid(geteuid());

	if (service && *service)
		return text_format("%.*s", (int)strcspn(service, ":"), service);
	if (state && *state)
		return text_format("%s/statd", state);
	return text_format("%s/.local/state/statd", user ? user->pw_dir : getenv("HOME") ?: "");
}

int position_open(const char *log, const char *daemon_dir, const char *app, char **ret_folder)
{
	char *folder = *ret_folder = state_folder();
	char *key = text_format("%s\n%s\n%s", log, daemon_dir, app);
	char *path =
		text_format("%s/follow-%016jx", folder, (uintmax_t)XXH3_64bits(key, strlen(key)));
	int fd, tries = 0;

	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		(void)mkdir(path, 0700);
	}
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	fd = fd < 0 ? -errno : fd;
	free(key);
	free(path);
	while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
		if (++tries == LOCK_TRIES) {
			(void)close(fd);
			return -EWOULDBLOCK;
		}
		(void)poll(NULL, 0, LOCK_TRY_MS);
	}
	return fd;
}

bool position_load(int fd, struct log_position *ret)
{
	return pread(fd, ret, sizeof(*ret), 0) == sizeof(*ret) && ret->offset >= 0 &&
	       ret->changed_ns >= 0;
}

bool position_save(int fd, const struct log_position *position)
{
	return pwrite(fd, position, sizeof(*position), 0) == sizeof(*position);
}
