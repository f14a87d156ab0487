/* daemon/source/system_dir.c: makes the system service's clients/, and makes it again. */
#include "daemon/source/system_dir.h"

#include "base/units.h"
#include "daemon/core/drops.h"
#include "daemon/core/log.h"
#include "daemon/core/options.h"
#include "daemon/core/systemd.h"

#include <endian.h>
#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define SHM_ROOT "/dev/shm"
#define NEW_LINK ".clients.new"

static struct posix_acl_xattr_entry acl_entry(uint16_t tag, uint16_t rights, uint32_t id)
{
	return (struct posix_acl_xattr_entry){ htole16(tag), htole16(rights), htole32(id) };
}

static int open_to_all(const char *target)
{
	const uint16_t read_write = ACL_READ | ACL_WRITE;
	const uint32_t nobody = (uint32_t)ACL_UNDEFINED_ID;
	const struct {
		struct posix_acl_xattr_header header;
		struct posix_acl_xattr_entry entries[5];
	} acl = {
		{ htole32(POSIX_ACL_XATTR_VERSION) },
		{
			acl_entry(ACL_USER_OBJ, read_write, nobody),
			acl_entry(ACL_USER, read_write, geteuid()),
			acl_entry(ACL_GROUP_OBJ, 0, nobody),
			acl_entry(ACL_MASK, read_write, nobody),
			acl_entry(ACL_OTHER, 0, nobody),
		},
	};

	if (lsetxattr(target, "system.posix_acl_default", &acl, sizeof(acl), 0) < 0)
		return -errno;
	return chmod(target, S_ISVTX | 0777) < 0 ? -errno : 0;
}

static int make_clients(int dir_fd, const char *shm)
{
	char target[PATH_MAX];
	uint64_t random;
	int r;

	if (getrandom(&random, sizeof(random), 0) < 0)
		return -errno;
	(void)snprintf(target, sizeof(target), "%s/statd.%016" PRIx64, shm, random);
	if (mkdir(target, 0700) < 0)
		return -errno;
	r = open_to_all(target);
	(void)unlinkat(dir_fd, NEW_LINK, 0);
	/* An empty directory may have been made in the link's place, after a wipe. */
	(void)unlinkat(dir_fd, SHM_CLIENTS, AT_REMOVEDIR);
	if (r == 0 && (symlinkat(target, dir_fd, NEW_LINK) < 0 ||
		       renameat(dir_fd, NEW_LINK, dir_fd, SHM_CLIENTS) < 0))
		r = -errno;
	if (r < 0)
		(void)rmdir(target);
	return r < 0 ? r : 1;
}

/* Once the target has been removed, its name is no secret, and anyone may have taken it. */
static bool is_sound(int dir_fd)
{
	char target[PATH_MAX] = "";
	struct stat status;

	return readlinkat(dir_fd, SHM_CLIENTS, target, sizeof(target) - 1) > 0 &&
	       lstat(target, &status) == 0 && status.st_mode == (S_IFDIR | S_ISVTX | 0777) &&
	       status.st_uid == geteuid();
}

int system_dir_ensure(const char *dir, const char *shm)
{
	struct stat status;
	int fd, r;

	if (mkdir(dir, 0755) == 0)
		(void)chmod(dir, 0755);
	else if (errno != EEXIST)
		return -errno;
	fd = open(dir, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	if (fstat(fd, &status) < 0 || status.st_uid != geteuid() || (status.st_mode & 022))
		r = -EPERM;
	else
		r = is_sound(fd) ? 0 : make_clients(fd, shm);
	(void)close(fd);
	return r;
}

int system_dir_set_up(void)
{
	int r = system_dir_ensure(SHM_SYSTEM_DIR, SHM_ROOT);

	if (r == -EPERM || r == -EACCES)
		return log_error(r,
				 "%s must be a directory that only this user can write to; the "
				 "service is started by: systemctl start statd",
				 SHM_SYSTEM_DIR);
	if (r < 0)
		return log_error(r, "cannot make %s/%s, with an ACL, in %s: %s", SHM_SYSTEM_DIR,
				 SHM_CLIENTS, SHM_ROOT, strerror(-r));
	return 0;
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct core *core = context;
	int r = system_dir_ensure(SHM_SYSTEM_DIR, SHM_ROOT);

	(void)fd, (void)what;
	if ((r == -EROFS || r == -EACCES || r == -EPERM) && systemd_is_listening()) {
		/* Only root can make it. systemd does at the restart, and keeps the segments. */
		log_warning("%s has gone; exiting, so that systemd makes it again", SHM_SYSTEM_DIR);
		core_quit(core, EXIT_FAILURE);
		return;
	}
	if (r > 0)
		log_warning("%s/%s had gone, and is there again", SHM_SYSTEM_DIR, SHM_CLIENTS);
	if (r < 0 && r != -EMFILE)
		drops_warn(core->drops, "system_dir", "cannot make %s/%s again: %s", SHM_SYSTEM_DIR,
			   SHM_CLIENTS, strerror(-r));
	else
		drops_warn_clear(core->drops, "system_dir");
}

/* Even root is refused: the service could not open the files that it would leave. */
static int check_owner(void)
{
	struct stat status;

	if (stat(SHM_SYSTEM_DIR, &status) == 0 && status.st_uid != geteuid())
		return log_error(
			-EPERM,
			"%s belongs to the system service; start that with \"systemctl start "
			"statd\", or name another directory with --dir",
			SHM_SYSTEM_DIR);
	return 0;
}

static void destroy(void *timer)
{
	event_free(timer);
}

int system_dir_add(struct core *core, bool is_system)
{
	static const struct module module = { .destroy = destroy };
	struct event *timer;
	int r;

	if (!is_system)
		return core->dir.source == SHM_DIR_SYSTEM ? check_owner() : 0;
	r = system_dir_set_up();
	if (r < 0)
		return r;
	timer = event_new(core->base, -1, EV_PERSIST, on_timer, core);
	if (!timer)
		return log_error(-ENOMEM, "out of memory");
	(void)daemon_set_timer(timer, NS_PER_SECOND);
	core_add(core, &module, timer);
	return 0;
}
