/* ctl/client/saved_states.c: adds the time in each state, and works out the shares anew. */
#include "ctl/client/saved_states.h"

#include "base/memory.h"
#include "ctl/client/row.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static json_t *child(json_t *object, const char *key)
{
	if (!json_object_get(object, key))
		(void)json_object_set_new_nocheck(object, key, json_object());
	return json_object_get(object, key);
}

static void add_member(json_t *sum, const json_t *part, const char *key)
{
	const json_t *so_far = json_object_get(sum, key);
	long double value =
		(so_far ? row_exact(so_far) : 0) + row_exact(json_object_get(part, key));

	(void)json_object_set_new(sum, key, row_json_number(value));
}

static void add_states(json_t *sum, const json_t *part)
{
	double seconds = fmax(row_number(sum, "seconds"), row_number(part, "seconds"));
	json_t *states = child(sum, "counters"), *state;
	const char *name;
	double ns = 0;

	add_member(sum, part, "thread_seconds");
	(void)json_object_set_new(sum, "seconds", row_json_number(seconds));
	if (json_object_get(part, "missing"))
		(void)json_object_set(sum, "missing", json_object_get(part, "missing"));
	json_object_foreach(json_object_get(part, "counters"), name, state) {
		add_member(child(states, name), state, "ns");
		add_member(child(states, name), state, "entries");
	}
	json_object_foreach(states, name, state)
		ns += row_number(state, "ns");
	json_object_foreach(states, name, state)
		(void)json_object_set_new(
			state, "share",
			row_json_number(ns > 0 ? row_number(state, "ns") / ns : NAN));
}

void state_sums_add(json_t *sums, const char *by, const json_t *thread)
{
	const char *const keys[] = { "app", "user", "uid", "systemd_unit",
				     strcmp(by, "process") == 0 ? "pid" : by };
	json_t *owner = json_object(), *sum, *over;
	const char *horizon;
	char *key;

	for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++)
		(void)json_object_set(owner, keys[i], json_object_get(thread, keys[i]));
	key = must(json_dumps(owner, JSON_COMPACT));
	sum = child(sums, key);
	(void)json_object_update(sum, owner);
	if (row_is_disabled(thread))
		(void)json_object_set_new(sum, "enabled", json_false());
	json_object_foreach(json_object_get(thread, "over"), horizon, over)
		add_states(child(child(sum, "over"), horizon), over);
	json_decref(owner);
	free(key);
}
