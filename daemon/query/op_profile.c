/*
 * daemon/query/op_profile.c: keeps what a profiler saw of slow samples, for the op `worst`.
 *
 * The daemon has no right to profile, so the user's own statctl does, and sends the result here.
 */
#include "daemon/query/op_profile.h"

#include "base/units.h"
#include "daemon/core/log.h"

#include <errno.h>
#include <stdlib.h>

#define BYTES_PER_USER ((size_t)8 * 1024 * 1024)
#define BYTES_IN_ALL (4 * BYTES_PER_USER)
/* Each counts for at least this much, which bounds their number and so the cost of a search. */
#define LEAST_BYTES 2048
#define MOST_BYTES ((size_t)256 * 1024)
#define RECENT_NS (60 * NS_PER_SECOND)
#define STALE_NS (86400 * NS_PER_SECOND)

/* Which sample a profile is of. */
struct profile_key {
	uid_t uid;
	int64_t pid, tid, end_ns, value;
};

struct kept_profile {
	struct profile_key key;
	uint64_t added_ns;
	size_t size;
	char *text;
};

struct profiles {
	struct buffer kept;
};

static size_t count(const struct profiles *profiles)
{
	return BUFFER_COUNT(&profiles->kept, struct kept_profile);
}

static struct kept_profile *at(const struct profiles *profiles, size_t i)
{
	return BUFFER_ITEMS(&profiles->kept, struct kept_profile) + i;
}

static void drop(struct profiles *profiles, struct kept_profile *profile)
{
	free(profile->text);
	*profile = *at(profiles, count(profiles) - 1);
	buffer_truncate(&profiles->kept, profiles->kept.size - sizeof(*profile));
}

static void destroy(void *self)
{
	struct profiles *profiles = self;

	for (size_t i = 0; i < count(profiles); i++)
		free(at(profiles, i)->text);
	buffer_done(&profiles->kept);
	free(profiles);
}

int profiles_add(struct core *core, struct profiles **ret)
{
	static const struct module module = { .destroy = destroy };

	*ret = calloc(1, sizeof(**ret));
	if (!*ret)
		return log_error(-ENOMEM, "out of memory");
	core_add(core, &module, *ret);
	return 0;
}

static struct kept_profile *find(const struct profiles *profiles, struct profile_key key)
{
	for (size_t i = 0; i < count(profiles); i++) {
		const struct profile_key *its = &at(profiles, i)->key;

		if (its->end_ns == key.end_ns && its->value == key.value && its->tid == key.tid &&
		    its->pid == key.pid && its->uid == key.uid)
			return at(profiles, i);
	}
	return NULL;
}

json_t *profiles_find(const struct profiles *profiles, uid_t uid, const struct worst_row *row)
{
	struct profile_key key = { uid, row->details.pid, row->details.tid, (int64_t)row->end_ns,
				   (int64_t)row->value };
	const struct kept_profile *profile;

	if (!profiles)
		return NULL;
	profile = find(profiles, key);
	/* Root may profile anyone. */
	key.uid = 0;
	profile = profile ?: find(profiles, key);
	return profile ? json_loads(profile->text, 0, NULL) : NULL;
}

/* The shortest sample's goes first, but a day-old one before it, and the last minute's after. */
static bool is_worth_less(const struct kept_profile *a, const struct kept_profile *b, uint64_t now)
{
	int a_age = (now - a->added_ns > RECENT_NS) + (now - a->added_ns > STALE_NS);
	int b_age = (now - b->added_ns > RECENT_NS) + (now - b->added_ns > STALE_NS);

	return a_age != b_age ? a_age > b_age : a->key.value < b->key.value;
}

/* Drops one if that is needed to fit `size` more: the user's own, if it has used its share. */
static bool make_room(struct profiles *profiles, uid_t uid, size_t size, uint64_t now)
{
	struct kept_profile *least = NULL, *users_least = NULL;
	size_t all = size, users = size;

	for (size_t i = 0; i < count(profiles); i++) {
		struct kept_profile *profile = at(profiles, i);

		all += profile->size;
		if (!least || is_worth_less(profile, least, now))
			least = profile;
		if (profile->key.uid != uid)
			continue;
		users += profile->size;
		if (!users_least || is_worth_less(profile, users_least, now))
			users_least = profile;
	}
	least = users > BYTES_PER_USER ? users_least : all > BYTES_IN_ALL ? least : NULL;
	if (least)
		drop(profiles, least);
	return least;
}

static bool is_part(json_t *part, int64_t value)
{
	json_int_t start, ns, tid;
	const char *kind;

	return json_unpack(part, "{sssIsIsI!}", "kind", &kind, "start_ns", &start, "ns", &ns, "tid",
			   &tid) == 0 &&
	       (strcmp(kind, "preempted") == 0 || strcmp(kind, "blocked") == 0) && start >= 0 &&
	       ns >= 0 && start <= value && ns <= value - start;
}

static bool is_stack(json_t *stack)
{
	json_t *frames, *frame;
	json_int_t samples;
	size_t i;

	if (json_unpack(stack, "{sosI!}", "frames", &frames, "samples", &samples) < 0 ||
	    !json_is_array(frames) || samples < 1)
		return false;
	json_array_foreach(frames, i, frame)
		if (!json_is_string(frame))
			return false;
	return true;
}

static int read_key(struct op_call *call, struct profile_key *ret)
{
	const struct request *request = call->request;

	*ret = (struct profile_key){ .uid = call->caller.uid, .pid = request->pid };
	if (!ret->pid || request_integer(request, "tid", 1, INT32_MAX, &ret->tid, call->why) <= 0 ||
	    request_integer(request, "end_ns", 0, INT64_MAX, &ret->end_ns, call->why) <= 0 ||
	    request_integer(request, "value", 0, INT64_MAX, &ret->value, call->why) <= 0)
		return op_fail(call, -EINVAL,
			       "pid, tid, end_ns and value must be those of a row of worst");
	return 0;
}

/* To be freed. */
static int read_text(struct op_call *call, int64_t value, char **ret)
{
	json_t *parts = json_object_get(call->request->json, "parts"), *item, *profile;
	json_t *stacks = json_object_get(call->request->json, "stacks");
	bool is_complete = true, is_valid = json_is_array(parts) && json_is_array(stacks);
	size_t i;

	if (request_bool(call->request, "complete", &is_complete, call->why) < 0)
		return -EINVAL;
	json_array_foreach(parts, i, item)
		is_valid &= is_part(item, value);
	json_array_foreach(stacks, i, item)
		is_valid &= is_stack(item);
	if (!is_valid)
		return op_fail(call, -EINVAL,
			       "parts must be a list of {kind,start_ns,ns,tid} inside the sample, "
			       "and stacks one of {frames,samples}");
	profile = json_pack("{sbsOsO}", "complete", is_complete, "parts", parts, "stacks", stacks);
	*ret = json_dumps(profile, JSON_COMPACT);
	json_decref(profile);
	return *ret ? 0 : op_fail(call, -ENOMEM, "out of memory");
}

static int open_profile(struct op_call *call)
{
	struct profiles *profiles = call->backend->profiles;
	struct kept_profile profile = { .added_ns = call->now }, *before;
	int r = read_key(call, &profile.key) ?: read_text(call, profile.key.value, &profile.text);

	if (r < 0 || !profile.text)
		return r;
	profile.size = strlen(profile.text) + LEAST_BYTES;
	if (profile.size > MOST_BYTES || !buffer_reserve(&profiles->kept, sizeof(profile))) {
		free(profile.text);
		return op_fail(call, -E2BIG, "there is no room for a profile of %zu bytes",
			       profile.size);
	}
	before = find(profiles, profile.key);
	if (before)
		drop(profiles, before);
	while (make_room(profiles, profile.key.uid, profile.size, call->now))
		continue;
	buffer_add(&profiles->kept, &profile, sizeof(profile));
	return 0;
}

const struct op op_profile = {
	.name = "profile",
	.keys = "pid tid end_ns value complete parts stacks",
	.changes = true,
	.open = open_profile,
};
