/*
 * ctl/client/saved_scanner.h: loads only the wanted parts of a long JSON text.
 *
 * A saved run of 100,000 series is 150 MB, of which a command needs one row at a time, and one
 * horizon in seven. jansson can only load all of it, which takes ten times the memory and time.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct scanner {
	const char *text;    /* Ends with a NUL. */
	const char *at;	     /* After a failure, the byte that was in the way. */
	const char *horizon; /* Unless NULL, the only member of "over" to load. */
	bool failed;
	unsigned depth;
};

/* The value at `at`, or NULL on failure. A list called "rows" is checked but not loaded: it becomes
 * a list of one number, its offset in the text. */
json_t *scanner_load(struct scanner *scanner);
/* Steps into a list if `first`, or else past an item's comma. False at its end, and on failure. */
bool scanner_next_item(struct scanner *scanner, bool first);
