/*
 * daemon/trace/where.h: a condition on a record's fields, such as
 *
 *     size > 4KiB and (type == "ets" or not ratio == null)
 *
 * A name is a field, else a label, else one of time_ns, name, kind, app, pid, tid and thread.
 * A comparison of a name that a record lacks is false.
 */
#pragma once

#include "proto/trace/value.h"

#define WHERE_TERMS_MAX 64 /* Comparisons. */
#define WHERE_DEPTH_MAX 32
#define WHERE_WHY_SIZE 200

struct where;

/* Returns 0, -ENOMEM, or -EINVAL with the cause in why. */
int where_parse(const char *text, struct where **ret, char why[WHERE_WHY_SIZE]);
void where_free(struct where *where); /* Accepts NULL. */

/* What each comparison means for one series of one chunk, worked out once. */
struct where_binding {
	int8_t terms[WHERE_TERMS_MAX];
};

void where_bind(const struct where *where, const struct chunk_view *view,
		const struct chunk_series *series, struct where_binding *ret);
bool where_holds(const struct where *where, const struct where_binding *binding, uint64_t time,
		 const struct value *values);

/* Shows it a series that is selected, so that it can tell a name that none of them has. */
void where_note_series(struct where *where, const struct definition *definition);
/* Whether it has been shown a series, and compares a name that none had. If so, says which. */
bool where_has_unknown_name(const struct where *where, char why[WHERE_WHY_SIZE]);
