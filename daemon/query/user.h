/* daemon/query/user.h: users as rows and requests name them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The name, or the number as text if there is none that fits. It may ask the network: keep it. */
void user_name_of(uid_t uid, char *ret, size_t size);
/* Whether a request's `user` means this one. */
bool user_is_named(uid_t uid, const char *name, const char *wanted);
