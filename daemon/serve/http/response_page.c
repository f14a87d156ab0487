/* The path "/": the live page, with the rows of one op after another inside it. */
#include "daemon/query/job.h"
#include "daemon/serve/http/response_route.h"
#include "web/page.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* A row is written in one step, which must be short. */
#define PAUSES_MAX 2000

struct live_page {
	struct page page;
	const struct page_query *section;
	struct emit *row; /* Until its last piece has come. */
};

static int put(const char *text, size_t size, void *response)
{
	return response_put(response, text, size);
}

static int on_row(void *context, const struct op_call *call, const void *row)
{
	struct live_page *live = ((struct response *)context)->state;
	bool has_room = true;

	if (!live->row)
		live->row = emit_new_tree();
	if (live->row)
		call->op->emit_row(row, live->row);
	if (!live->row || emit_failed(live->row))
		return -ENOMEM;
	if (emit_depth(live->row) == 0) {
		has_room = page_row(&live->page, emit_tree(live->row));
		emit_free(live->row);
		live->row = NULL;
	}
	return has_room ? 0 : -E2BIG;
}

static int end_section(struct live_page *live, struct op_call *call)
{
	struct emit *reply = emit_new_tree();

	if (!reply)
		return -ENOMEM;
	job_emit_head(call, reply);
	if (call->op->tail)
		call->op->tail(call, reply);
	page_section_end(&live->page, emit_tree(reply));
	emit_free(reply);
	return 0;
}

static void on_done(void *context, struct op_call *call, int error);

static int start_section(struct response *response)
{
	struct live_page *live = response->state;
	json_t *request = page_request(live->section, response->selection);
	const char *op = json_string_value(json_object_get(request, "op"));

	if (json_object_get(request, "pauses"))
		json_object_set_new(request, "pause_limit", json_integer(PAUSES_MAX));
	page_section(&live->page, live->section);
	return response_ask(response, op ? op_find(response->backend, op) : NULL, request,
			    (struct query_reader){ { on_row, response }, on_done });
}

static void on_done(void *context, struct op_call *call, int error)
{
	struct response *response = context;
	struct live_page *live = response->state;

	if (error < 0 && !live->page.cut) {
		response_end(response, error, call->why);
		return;
	}
	error = end_section(live, call);
	if (error == 0 && !(++live->section)->key)
		response_end(response, page_end(&live->page) ? 0 : -ENOMEM, "");
	else if (error < 0 || (error = start_section(response)) < 0)
		response_end(response, error, response->why);
}

static void describe(struct response *response)
{
	response_set_type(response->http, "text/html; charset=utf-8");
}

static int start(struct response *response)
{
	struct live_page *live = response->state = malloc(sizeof(*live));
	char host[256] = "";

	if (!live)
		return -ENOMEM;
	*live = (struct live_page){ { .put = put, .context = response }, page_queries, NULL };
	(void)gethostname(host, sizeof(host) - 1);
	page_begin(&live->page, host, true);
	return start_section(response);
}

static void close_page(void *state)
{
	struct live_page *live = state;

	emit_free(live->row);
	free(live);
}

const struct response_route page_route = { "/", describe, start, close_page };
