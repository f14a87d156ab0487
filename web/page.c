/* web/page.c: writes the page, with its data between the two halves that the build made. */
#include "web/page.h"

#include "base/utf8.h"
#include "proto/mmu_curve.h"

#include <string.h>

struct page_output {
	json_dump_callback_t put;
	void *context;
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

/* In JSON a '<' can only be inside a string. Without any, no text can end the script element or
 * open a comment in it. */
static int put_without_tags(const char *text, size_t size, void *context)
{
	const struct page_output *out = context;
	const char *end = text + size, *tag;

	for (; (tag = memchr(text, '<', (size_t)(end - text))); text = tag + 1)
		if (out->put(text, (size_t)(tag - text), out->context) < 0 ||
		    out->put("\\u003c", 6, out->context) < 0)
			return -1;
	return out->put(text, (size_t)(end - text), out->context);
}

bool page_write(const char *title, const json_t *saved, json_dump_callback_t put, void *context)
{
	char valid[1024];
	json_t *data;
	bool ok;

	utf8_escape(valid, sizeof(valid), title, strlen(title));
	data = json_pack("{ssso}", "title", valid, "windows", page_windows());
	ok = data && (!saved || json_object_update(data, (json_t *)saved) == 0) &&
	     put((const char *)head, sizeof(head), context) == 0 &&
	     json_dump_callback(data, put_without_tags, &(struct page_output){ put, context },
				JSON_COMPACT | JSON_REAL_PRECISION(16)) == 0 &&
	     put((const char *)tail, sizeof(tail), context) == 0;
	json_decref(data);
	return ok;
}
