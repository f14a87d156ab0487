/* ctl/check/verdict.h: holds a condition against the daemon's figures. */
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

struct verdict {
	enum level level;
	char *text;	   /* The finding, in words. */
	long double value; /* Of the worst match, or NaN. */
	char *unit;	   /* Of the value, or NULL. */
};

const char *level_name(enum level level);
/* Critical, then warning, then unknown: a fault that was found outranks a figure that was not. */
enum level level_worse(enum level a, enum level b);

/* The request for a condition's figures, with the keys of `selection` added. */
json_t *verdict_request(const struct condition *condition, const json_t *selection);
/* `failure` is the level if the condition does not hold for every row that has the figure. */
struct verdict verdict_of_reply(const struct condition *condition, enum level failure,
				const json_t *reply);
/* Both, and the call between them. If that fails, the
 * level is unknown. */
struct verdict verdict_ask(struct connection *connection, const struct condition *condition,
			   enum level failure, const json_t *selection);
void verdict_done(struct verdict *verdict);

/* A new {"expression", "status", "value", "unit", "text"}. */
json_t *verdict_json(const struct condition *condition, const struct verdict *verdict);
