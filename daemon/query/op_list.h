/* daemon/query/op_list.h: the rows of `list`, `reset` and `forget`: one for each series. */
#pragma once

#include "daemon/query/identity.h"
#include "daemon/query/op.h"

struct list_row {
	struct row_owner owner;
	struct row_series series;
	const char *event_fields; /* As an event declares them; NULL for other kinds. */
};

/* Writes members of an object that is open. */
void list_row_emit_members(const struct list_row *row, struct emit *out);

/* A scraper adds up the series of the users that this call sees: see struct user. */
void keep_expired_series(const struct op_call *call);
