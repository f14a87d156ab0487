/* daemon/serve/http/audience.c: turns http.users into UIDs. */
#include "daemon/serve/http/audience.h"

#include "base/units.h"

#include <pwd.h>
#include <string.h>
#include <unistd.h>

static int64_t find_uid(const char *user)
{
	struct passwd entry, *found = NULL;
	char buffer[16384];
	int64_t uid;

	if (units_parse_integer(user, &uid) == 0)
		return uid;
	(void)getpwnam_r(user, &entry, buffer, sizeof(buffer), &found);
	return found ? (int64_t)found->pw_uid : -1;
}

json_t *audience_new(const struct config_strings *users, const char **ret_unknown)
{
	json_t *uids;

	if (users->n == 0)
		return json_pack("[I]", (json_int_t)geteuid());
	for (size_t i = 0; i < users->n; i++)
		if (strcmp(users->items[i], "*") == 0)
			return json_null();
	uids = json_array();
	for (size_t i = 0; i < users->n; i++) {
		int64_t uid = find_uid(users->items[i]);

		if (uid < 0) {
			*ret_unknown = users->items[i];
		} else if (json_array_append_new(uids, json_integer(uid)) < 0) {
			json_decref(uids);
			return NULL;
		}
	}
	return uids;
}

bool audience_sees(const json_t *audience, const json_t *row)
{
	const json_t *uid;
	size_t i;

	json_array_foreach(audience, i, uid)
		if (json_equal(uid, json_object_get(row, "uid")))
			return true;
	return json_is_null(audience);
}
