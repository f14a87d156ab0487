/* ctl/check/past.h: a range of the daemon's history, as one side of a comparison. */
#pragma once

#include "ctl/cli/command.h"
#include "ctl/client/saved.h"

struct past {
	double since, until; /* As asked, in Unix seconds. */
	double from, to;     /* What the figures cover, once they are read. */
};

/* Reads an option's value, "FROM..TO". Returns 0, or explains and returns the exit status. */
int past_parse(const struct invocation *invocation, const char *option, struct past *ret);
/* Ranges take whole seconds. If `next` begins in the one in which this ends, only `next` gets it.
 */
void past_stop_short_of(struct past *past, const struct past *next);
/* Asks for the range's series, states and MMU, and returns as saved_open(). */
int past_open(const struct invocation *invocation, struct past *past, struct saved *ret);
