/* daemon/serve/credentials.c: finds out who is calling. */
#include "daemon/serve/credentials.h"

#include "base/units.h"
#include "daemon/source/proc.h"

#include <errno.h>
#include <grp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

gid_t credentials_find_group(const char *name)
{
	const struct group *group;
	int64_t number;

	if (*name == '\0')
		return NO_GROUP;
	if (units_parse_integer(name, &number) == 0)
		return number >= 0 && number < NO_GROUP ? (gid_t)number : NO_GROUP;
	group = getgrnam(name);
	return group ? group->gr_gid : NO_GROUP;
}

/* The groups that the caller had as it connected, which a lookup by its name would not give. */
static bool has_supplementary_group(int fd, gid_t wanted)
{
	socklen_t size = 0;
	bool found = false;
	gid_t *groups;

	if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) == 0 || errno != ERANGE)
		return false;
	groups = malloc(size);
	if (groups && getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0)
		for (size_t i = 0; i < size / sizeof(*groups); i++)
			found |= groups[i] == wanted;
	free(groups);
	return found;
}

static void find_unit(pid_t pid, char unit[PROC_UNIT_SIZE])
{
	struct proc proc;

	proc_open(&proc);
	proc_unit(&proc, pid, unit);
	proc_close(&proc);
}

int credentials_of(int fd, gid_t admin_group, struct caller *ret)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return -errno;
	*ret = (struct caller){ .uid = peer.uid };
	if (uid_is_dynamic(peer.uid))
		find_unit(peer.pid, ret->systemd_unit);
	ret->sees_all = peer.uid == 0 || peer.uid == geteuid() ||
			(admin_group != NO_GROUP &&
			 (peer.gid == admin_group || has_supplementary_group(fd, admin_group)));
	return 0;
}
