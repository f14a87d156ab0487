/*
 * ctl/check/verdict.h: holds a condition against the daemon's figures.
 *
 * A row that breaks the limit fails it, whatever else is wrong. OK takes evidence: a row within the
 * limit, and no doubt (ctl/check/doubt.h) about any row that matches.
 */
#pragma once

#include "ctl/check/condition.h"
#include "ctl/client/connection.h"

/* The exit statuses of a monitoring plugin. */
enum level {
	LEVEL_OK,
	LEVEL_WARNING,
	LEVEL_CRITICAL,
	LEVEL_UNKNOWN,
};

/* What a condition is judged on. */
struct scope {
	const json_t *selection; /* Keys for the request, or NULL. */
	enum {
		SCOPE_LIVE,   /* Each app must be running, or have been at the range's end. */
		SCOPE_TOTALS, /* One that has ended is judged too, over "total" or a range. */
		SCOPE_RUN,    /* The figures are those at the end of a run. */
		SCOPE_FILE,   /* The same, as they were saved. */
	} kind;
	const char *doubt; /* About all of it, or NULL. */
};

struct verdict {
	enum level level;
	char *text;	   /* The finding, in words. */
	long double value; /* Of the worst match, or NaN. */
	char *unit;	   /* Of the value, or NULL. */
};

const char *level_name(enum level level);
/* Critical, then warning, then unknown: a fault that was found outranks a figure that was not. */
enum level level_worse(enum level a, enum level b);

/* `failure` is the level if a row breaks the limit. If the request fails, the level is unknown. */
struct verdict verdict_ask(struct connection *connection, const struct condition *condition,
			   enum level failure, const struct scope *scope);
void verdict_done(struct verdict *verdict);

/* A new {"expression", "status", "value", "unit", "text"}. */
json_t *verdict_json(const struct condition *condition, const struct verdict *verdict);
