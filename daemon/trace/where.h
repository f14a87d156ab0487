/*
 * daemon/trace/where.h: a condition on a record's fields, such as
 *
 *     size > 4KiB and (type == "ets" or not ratio == null)
 *
 * A name is a field, else a label, else one of name, kind, app, pid, tid and thread. A comparison
 * of a name that a record lacks is false.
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
bool where_holds(const struct where *where, const struct where_binding *binding,
		 const struct value *values);

/* Bit i stands for the i-th comparison. */
uint64_t where_all_terms(const struct where *where);
/* The comparisons whose name this series' records have. */
uint64_t where_known_terms(const struct where *where, const struct definition *definition);
const char *where_term_name(const struct where *where, size_t term);
