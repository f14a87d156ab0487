/*
 * proto/views/page.h: the report, one HTML page that needs no network.
 *
 * A page is a fixed head, one JSON object, and a fixed tail whose script draws that object. The
 * object has "title", and the daemon's replies under the keys of page_queries; any may be missing.
 */
#pragma once

#include <jansson.h>
#include <stddef.h>
#include <stdio.h>

struct page_query {
	const char *key;
	const char *op;
	const char *options; /* More of the request, as a JSON object. */
	size_t max_rows;     /* Further rows are left out, and counted in the reply's "omitted". */
};

extern const struct page_query page_queries[];
extern const size_t page_query_count;

/* The request for a query, narrowed by the keys of `selection` (or NULL) that its op takes.
 * Returns NULL if memory runs out. */
json_t *page_request(const struct page_query *query, const json_t *selection);

/* A new list of the MMU windows, in ns, that the page's curve is drawn through. */
json_t *page_windows(void);

/* Each passes its text to `put`, and returns 0, or -1 if that did. */
int page_put_head(json_dump_callback_t put, void *context);
int page_put_tail(json_dump_callback_t put, void *context);
/* Writes a value so that no text in it can end the element that holds it. */
int page_put_json(const json_t *value, json_dump_callback_t put, void *context);

/* Writes a whole page. Returns 0 or a negative errno. */
int page_write(FILE *out, const json_t *data);
