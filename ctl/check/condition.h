/*
 * ctl/check/condition.h: an expression that says which figures are acceptable.
 *
 *     PATTERN[:FIELD][:HORIZON]  OPERATOR  LIMIT
 *     mmu:WINDOW[:HORIZON]       OPERATOR  LIMIT
 *     state:NAME[:HORIZON]       OPERATOR  LIMIT
 *
 * A series may be called "mmu" or "state": a FIELD or HORIZON in second place says so.
 */
#pragma once

#include "proto/field.h"
#include "proto/horizon.h"

#define CONDITION_WHY_SIZE 512

enum subject {
	SUBJECT_SERIES,
	SUBJECT_MMU,
	SUBJECT_STATE,
};

/* The outcomes of comparing a figure with the limit. An operator is the set of those it accepts. */
enum {
	ACCEPT_BELOW = 1 << 0,
	ACCEPT_EQUAL = 1 << 1,
	ACCEPT_ABOVE = 1 << 2,
};

struct condition {
	char *figure; /* As typed, up to the operator. */
	enum subject subject;
	char *name;	    /* The pattern, or the state. */
	struct field field; /* Of a series. */
	int64_t window_ns;  /* Of the MMU. */
	enum horizon horizon;
	bool over_range; /* For the caller to set: a range of the history stands for the horizon. */
	bool has_horizon; /* It was typed, and is not the default. */
	const char *operator_text;
	unsigned accepts;
	char *limit; /* As typed, less any "/s". What "5m" means depends on the series' unit. */
	bool per_second;
};

/* Returns 0, or -EINVAL with the cause in why. Either way, condition_done() must follow. */
int condition_parse(const char *text, struct condition *ret, char why[CONDITION_WHY_SIZE]);
/* The same for a limit on the change between runs, as in "req:p99 < +10%" or "ops:rate > -5%".
 * condition_limit() with no unit gives it as a fraction. */
int condition_parse_change(const char *text, struct condition *ret, char why[CONDITION_WHY_SIZE]);
void condition_done(struct condition *condition);

/* Whether a series that its pattern matches is not meant: one that the daemon makes for every app,
 * such as os.cpu, unless the pattern starts with a letter. */
bool condition_leaves_out(const struct condition *condition, const char *name);

/* The name under which a row has its figures. */
const char *condition_horizon(const struct condition *condition);

/* The limit in `unit`, which may be NULL. Returns 0, or -EINVAL if it is another
 * kind of quantity. */
int condition_limit(const struct condition *condition, const char *unit, long double *ret);
bool condition_holds(const struct condition *condition, long double figure, long double limit);

/* How many ns or bytes one `unit` is, such as 1000 for "us"; 0 if it is no time, or no size. */
int64_t unit_in_ns(const char *unit);
int64_t unit_in_bytes(const char *unit);
