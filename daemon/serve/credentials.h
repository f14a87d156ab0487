/* daemon/serve/credentials.h: who is at the other end of the socket, as the kernel vouches for it.
 */
#pragma once

#include "daemon/query/op.h"

#define NO_GROUP ((gid_t)-1)

/* The group with that name or number, or NO_GROUP. It may ask a directory service, and block. */
gid_t credentials_find_group(const char *name);

/* Returns 0 or a negative errno. */
int credentials_of(int fd, gid_t admin_group, struct caller *ret);
