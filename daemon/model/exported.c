/* Remembers the time that was last exported for each state and type of thread. */
#include "daemon/model/exported.h"

#include "daemon/model/room.h"
#include "daemon/model/saved.h"

#include <stdlib.h>

struct exported_time {
	struct exported_time *next;
	uint64_t type, from;
	struct wide ns;
};

static struct exported_time *add(struct series *state, uint64_t type)
{
	struct exported_time *last = malloc(sizeof(*last));

	if (!last)
		return NULL;
	*last = (struct exported_time){ .next = state->exported, .type = type };
	room_charge(state->app, sizeof(*last));
	return state->exported = last;
}

struct wide exported_time(struct series *state, uint64_t type, uint64_t from, struct wide ns)
{
	struct exported_time *last = state->exported;

	while (last && last->type != type)
		last = last->next;
	if (!last && (wide_to_double(ns) == 0 || !(last = add(state, type))))
		return ns;
	if (last->from != from || wide_sub(last->ns, ns).hi < 0)
		last->ns = ns;
	last->from = from;
	return last->ns;
}

void exported_free(struct series *state)
{
	for (struct exported_time *last; (last = state->exported); free(last)) {
		state->exported = last->next;
		room_charge(state->app, -sizeof(*last));
	}
}

void exported_save(const struct series *state, struct buffer *out)
{
	for (const struct exported_time *last = state->exported; save_more(out, last);
	     last = last->next) {
		encode_uint(out, last->type);
		encode_uint(out, last->from);
		encode_wide(out, last->ns);
	}
}

void exported_load(struct series *state, struct decoder *in)
{
	struct exported_time *last;

	while (decode_bool(in) && load_made(in, last = add(state, decode_uint(in)))) {
		last->from = decode_uint(in);
		last->ns = decode_wide(in);
	}
}
