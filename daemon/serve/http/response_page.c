/* daemon/serve/http/response_page.c: the path "/", the page. It gets its figures from /api. */
#include "daemon/serve/http/response_route.h"
#include "web/page.h"

#include <errno.h>
#include <unistd.h>

static int put(const char *text, size_t size, void *response)
{
	return response_put(response, text, size);
}

static void describe(struct response *response)
{
	response_set_type(response->http, "text/html; charset=utf-8");
}

static int start(struct response *response)
{
	char host[256] = "";

	(void)gethostname(host, sizeof(host) - 1);
	return page_write(host, NULL, put, response) ? 1 : -ENOMEM;
}

const struct response_route page_route = { .path = "/", .describe = describe, .start = start };
