#include "daemon/query/user.h"

#include "proto/name.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>

void user_name_of(uid_t uid, char *ret, size_t size)
{
	struct passwd entry, *found = NULL;
	char buffer[4096];

	if (getpwuid_r(uid, &entry, buffer, sizeof(buffer), &found) == 0 && found &&
	    utf8_escape(ret, size, found->pw_name, strlen(found->pw_name)) < size)
		return;
	(void)snprintf(ret, size, "%u", (unsigned)uid);
}

bool user_is_named(uid_t uid, const char *name, const char *wanted)
{
	char number[16];

	(void)snprintf(number, sizeof(number), "%u", (unsigned)uid);
	return strcmp(wanted, name) == 0 || strcmp(wanted, number) == 0;
}
