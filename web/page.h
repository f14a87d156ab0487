/*
 * web/page.h: writes the page, one HTML file with its styles and scripts. The daemon's page asks
 * for its figures. A saved one has them inside, as replies that each have a name.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* `saved` is NULL for the daemon's page. Else it has "replies", by name, and may have a "baseline"
 * with a "name" and "replies" of its own. Returns false if put() failed or memory ran out. */
bool page_write(const char *title, const json_t *saved, json_dump_callback_t put, void *context);

/* A new list of the MMU windows, in ns, that the page's curve is drawn through. */
json_t *page_windows(void);
