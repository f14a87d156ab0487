#include "web/page.h"

#include "proto/mmu_curve.h"
#include "proto/name.h"

#include <config.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define SERIES_KEYS " match exclude without app user pid final "
#define THREAD_KEYS " app user pid final "

const struct page_query page_queries[] = {
	{ "get", "{\"op\":\"get\",\"buckets\":true,\"fresh\":true}", SERIES_KEYS, 2000 },
	{ "threads", "{\"op\":\"states\",\"by\":\"thread\"}", THREAD_KEYS, 2000 },
	{ "types", "{\"op\":\"states\",\"by\":\"type\"}", THREAD_KEYS, 500 },
	{ "mmu", "{\"op\":\"mmu\",\"by\":\"process\",\"pauses\":true}", THREAD_KEYS, 32 },
	{ "history", "{\"op\":\"history\"}", SERIES_KEYS, 500 },
	{ "status", "{\"op\":\"status\"}", "", 0 },
	{ NULL, NULL, NULL, 0 },
};

/* The build joins page.html, page.css and the scripts, and cuts the result where the data goes. */
static const unsigned char head[] = {
#include "web/head.inc"
};
static const unsigned char tail[] = {
#include "web/tail.inc"
};

json_t *page_windows(void)
{
	uint64_t windows[MMU_WINDOWS_MAX];
	size_t n = mmu_curve_windows(100000, UINT64_C(100000000000), windows);
	json_t *list = json_array();

	for (size_t i = 0; i < n; i++) {
		if (json_array_append_new(list, json_integer((json_int_t)windows[i])) < 0) {
			json_decref(list);
			return NULL;
		}
	}
	return list;
}

json_t *page_request(const struct page_query *query, const json_t *selection)
{
	json_t *request = json_loads(query->request, 0, NULL), *value;
	const char *key;
	int r = 0;

	json_object_foreach((json_t *)selection, key, value) {
		char word[32];

		snprintf(word, sizeof(word), " %s ", key);
		if (strstr(query->keys, word))
			r |= json_object_set(request, key, value);
	}
	/* The one row too many tells that some are left out. */
	if (json_object_get(request, "pauses"))
		r |= json_object_set_new(request, "windows", page_windows());
	else if (query->max_rows)
		r |= json_object_set_new(request, "limit",
					 json_integer((json_int_t)query->max_rows + 1));
	if (r == 0)
		return request;
	json_decref(request);
	return NULL;
}

static void put(struct page *page, const void *text, size_t size)
{
	if (!page->failed && page->put(text, size, page->context) < 0)
		page->failed = true;
}

static void put_text(struct page *page, const char *text)
{
	put(page, text, strlen(text));
}

/* In JSON a '<' can only be inside a string. Without any, no text can end the script element or
 * open a comment in it. */
static int put_without_tags(const char *text, size_t size, void *context)
{
	const char *end = text + size, *tag;

	while ((tag = memchr(text, '<', (size_t)(end - text)))) {
		put(context, text, (size_t)(tag - text));
		put_text(context, "\\u003c");
		text = tag + 1;
	}
	put(context, text, (size_t)(end - text));
	return 0;
}

static void put_json(struct page *page, const json_t *value)
{
	size_t flags = JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15);

	if (json_dump_callback(value, put_without_tags, page, flags) < 0)
		page->failed = true;
}

static void put_key(struct page *page, const char *key)
{
	put_text(page, ",\"");
	put_text(page, key);
	put_text(page, "\":");
}

void page_begin(struct page *page, const char *title, bool live)
{
	char valid[1024];
	json_t *about;

	utf8_escape(valid, sizeof(valid), title, strlen(title));
	about = json_pack("{sssssbsI}", "title", valid, "version", PACKAGE_VERSION, "live", live,
			  "time", (json_int_t)time(NULL));
	put(page, head, sizeof(head));
	put_text(page, "{\"about\":");
	put_json(page, about);
	json_decref(about);
}

void page_section(struct page *page, const struct page_query *query)
{
	page->n_rows = 0;
	page->max_rows = query->max_rows;
	page->cut = false;
	put_key(page, query->key);
	put_text(page, "{\"rows\":[");
}

bool page_row(struct page *page, const json_t *row)
{
	if (page->n_rows == page->max_rows) {
		page->cut = true;
		return false;
	}
	put_text(page, page->n_rows++ ? ",\n" : "\n");
	put_json(page, row);
	return true;
}

void page_section_end(struct page *page, const json_t *reply)
{
	/* Nothing here names a user's app or file: HTTP may not be meant to show those. */
	static const char *const shown[] = { "time", "now_ns", "stale", "dropped", "warnings" };

	put_text(page, page->cut ? "],\"cut\":true" : "]");
	for (size_t i = 0; i < sizeof(shown) / sizeof(shown[0]); i++) {
		const json_t *value = json_object_get(reply, shown[i]);

		if (value) {
			put_key(page, shown[i]);
			put_json(page, value);
		}
	}
	put_text(page, "}");
}

bool page_end(struct page *page)
{
	put_text(page, "}\n");
	put(page, tail, sizeof(tail));
	return !page->failed;
}
