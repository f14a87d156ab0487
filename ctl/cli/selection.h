/* ctl/cli/selection.h: the options that pick and group rows, and the request that they make. */
#pragma once

#include "ctl/cli/command.h"

#include <jansson.h>

/* For command.selection. Each adds the key of the same name to the request. */
enum {
	SELECT_MATCH = 1 << 0, /* No option: the command's arguments are patterns. */
	SELECT_EXCLUDE = 1 << 1,
	SELECT_APP = 1 << 2,
	SELECT_USER = 1 << 3,
	SELECT_PID = 1 << 4,
	SELECT_TYPE = 1 << 5,
	SELECT_GROUP = 1 << 6,
	SELECT_BY = 1 << 7,
	SELECT_OVER = 1 << 8,
	SELECT_WITHOUT = 1 << 9,
	SELECT_NO_ZEROS = 1 << 10,
	SELECT_FOR = 1 << 11,
	SELECT_FILE = 1 << 12 | 1 << 13, /* --file and --run, which add no key: see ask_open(). */
	SELECT_RANGE = 3 << 14,		 /* --since and --until, as Unix seconds. */
	SELECT_STEP = 1 << 16,

	SELECT_SERIES = SELECT_MATCH | SELECT_EXCLUDE | SELECT_APP | SELECT_USER,
	SELECT_THREADS = SELECT_APP | SELECT_USER | SELECT_PID | SELECT_TYPE | SELECT_GROUP,
};

/* The option of bit `index`, or NULL past the last. That of SELECT_MATCH has no name. */
const struct command_option *selection_option(unsigned index);

/* A new {"op":op,"fresh":true}. */
json_t *request_for(const char *op);
/* The same with the selection: match, exclude, over and without are lists. Returns 0, or explains
 * and returns the exit status for wrong usage. */
int selection_request(const struct invocation *invocation, const char *op, json_t **ret);

/* The horizon for a table that shows one: "for" after --for, "range" after --since or --until, the
 * first of --over, else `fallback`. */
const char *selection_horizon(const json_t *request, const char *fallback);

/* Returns 0 if the pattern is well formed, else explains and returns the status for wrong usage. */
int selection_check_pattern(const struct invocation *invocation, const char *pattern);
/* The comma-separated items of all the values of an option, as a new list. */
json_t *selection_items(const struct invocation *invocation, const char *name);
/* Adds the values of a repeated option as a list of patterns, under its name. Returns as above. */
int selection_add_patterns(const struct invocation *invocation, const char *name, json_t *request);

/* Leaves out the series that the daemon gives each app. */
void selection_exclude_os(json_t *request);
