/* ctl/client/saved.h: reads a file that `statctl run --json`, or get, states or mmu with --json,
 * wrote. */
#pragma once

#include <jansson.h>

/*
 * Gives a new list of the rows of all its replies. "-" is standard input. The file may be indented,
 * have a byte order mark, be UTF-16, and have other lines around the JSON, as a program's own
 * stderr leaves them. Returns 0, or explains and returns the exit status.
 */
int saved_read(const char *path, json_t **ret_rows);
