/*
 * web/page.h: the report, one HTML page that needs no network.
 *
 * A page is its styles, one JSON object with a section for each of the daemon's replies, and the
 * script that draws them. It is written a row at a time:
 *
 *     page_begin  { page_section  page_row ...  page_section_end } ...  page_end
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct page_query {
	const char *key; /* The section's name, for the script. */
	const char *request;
	const char *keys; /* Those of a selection that its op takes, between spaces. */
	size_t max_rows;
};

/* Ends with a NULL key. */
extern const struct page_query page_queries[];

/* A new request for a query, narrowed by `selection` (or NULL); NULL if memory runs out. */
json_t *page_request(const struct page_query *query, const json_t *selection);
/* A new list of the MMU windows, in ns, that the page's curve is drawn through. */
json_t *page_windows(void);

/* Set put and context, and the rest to zero. */
struct page {
	json_dump_callback_t put;
	void *context;
	bool failed;
	size_t n_rows, max_rows; /* Of this section. */
	bool cut;		 /* It had more rows than that. */
};

/* A live page fetches itself again to stay current. */
void page_begin(struct page *page, const char *title, bool live);
void page_section(struct page *page, const struct page_query *query);
/* False if the section is full; the page then says that it leaves rows out. */
bool page_row(struct page *page, const json_t *row);
/* Takes those of the reply's other members that the page shows. */
void page_section_end(struct page *page, const json_t *reply);
/* False if any put() failed or memory ran out. */
bool page_end(struct page *page);
