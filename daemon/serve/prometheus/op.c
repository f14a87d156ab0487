/* The op "prometheus": runs the ops of a scrape one after another, a step at a time. */
#include "daemon/serve/http/audience.h"
#include "daemon/serve/http/http.h"
#include "daemon/serve/prometheus/scrape.h"

#include <errno.h>
#include <event2/buffer.h>
#include <stdlib.h>
#include <string.h>

#define PIECE_SIZE 32768
#define ROWS_PER_STEP 32

struct cursor {
	struct scrape *scrape;
	const json_t *audience;
	const struct scrape_source *source;
	struct evbuffer *piece;

	/* The source being asked. */
	const struct op *op; /* While it is open. */
	struct request request;
	struct op_call call;
	struct emit *reply;
	size_t taken; /* Of the reply's rows. */
};

static void close_source(struct cursor *cursor)
{
	if (cursor->op && cursor->op->close)
		cursor->op->close(&cursor->call);
	cursor->op = NULL;
	request_done(&cursor->request);
	emit_free(cursor->reply);
	cursor->reply = NULL;
	cursor->taken = 0;
}

static json_t *source_request(const struct scrape_source *source, const struct request *outer)
{
	static const char *const keys[] = { "app", "user", "match", "exclude", "without" };
	json_t *request = json_loads(source->request, 0, NULL);

	for (size_t i = 0; i < (source->takes_patterns ? 5 : 2); i++) {
		json_t *value = json_object_get(outer->json, keys[i]);

		if (value && json_object_set(request, keys[i], value) < 0) {
			json_decref(request);
			return NULL;
		}
	}
	return request;
}

static int open_source(struct op_call *call, struct cursor *cursor)
{
	json_t *request = source_request(cursor->source, call->request);
	int r = request ? request_from_json(request, &cursor->request, call->why) : -ENOMEM;
	const struct op *op;

	json_decref(request);
	if (r < 0)
		return r;
	cursor->reply = emit_new_tree();
	if (!cursor->reply)
		return -ENOMEM;
	cursor->call = (struct op_call){ .backend = call->backend,
					 .request = &cursor->request,
					 .caller = call->caller,
					 .sink = op_json_sink(cursor->reply) };
	op = op_find(cursor->request.op);
	r = op_open(&cursor->call, op);
	if (r < 0)
		return op_fail(call, r, "%s", cursor->call.why);
	cursor->op = op;
	emit_object(cursor->reply, NULL);
	emit_list(cursor->reply, "rows");
	return 0;
}

/* Lets the op write more, and closes it when it has no more. */
static int advance_source(struct op_call *call, struct cursor *cursor)
{
	const struct op *op = cursor->op;
	int r = op->next || op->rows ? op_next(&cursor->call) : 0;

	if (r < 0)
		return op_fail(call, r, "%s", *cursor->call.why ? cursor->call.why : strerror(-r));
	if (r == 0) {
		emit_end(cursor->reply);
		if (op->tail)
			op->tail(&cursor->call, cursor->reply);
		if (op->close)
			op->close(&cursor->call);
		cursor->op = NULL;
	}
	return emit_failed(cursor->reply) ? -ENOMEM : 0;
}

static int take_rows(struct cursor *cursor, json_t *rows, size_t end)
{
	int r = 0;

	for (int n = 0; n < ROWS_PER_STEP && cursor->taken < end && r == 0; n++) {
		json_t *row = json_array_get(rows, cursor->taken);

		if (audience_sees(cursor->audience, row))
			r = cursor->source->row(cursor->scrape, row);
		json_array_set_new(rows, cursor->taken++, json_null());
	}
	return r;
}

static int gather(struct op_call *call, struct cursor *cursor)
{
	json_t *reply, *rows;
	size_t whole;
	int r;

	if (!cursor->reply)
		return open_source(call, cursor);
	reply = emit_tree(cursor->reply);
	rows = json_object_get(reply, cursor->source->rows);
	whole = json_array_size(rows);
	if (cursor->op && whole > 0)
		whole--; /* The op may be in the middle of its last row. */
	if (cursor->taken < whole)
		return take_rows(cursor, rows, whole);
	if (cursor->op)
		return advance_source(call, cursor);
	r = cursor->source->reply ? cursor->source->reply(cursor->scrape, reply) : 0;
	close_source(cursor);
	cursor->source++;
	return r;
}

static int write_piece(struct cursor *cursor, struct emit *out)
{
	int more = exposition_write(scrape_exposition(cursor->scrape), cursor->piece, PIECE_SIZE);
	const char *text;

	if (more < 0 || evbuffer_get_length(cursor->piece) == 0)
		return more;
	if (evbuffer_add(cursor->piece, "", 1) < 0)
		return -ENOMEM;
	text = (const char *)evbuffer_pullup(cursor->piece, -1);
	if (!text)
		return -ENOMEM;
	emit_object(out, NULL);
	emit_string(out, "text", text);
	emit_end(out);
	evbuffer_drain(cursor->piece, SIZE_MAX);
	return more;
}

static int prometheus_next(struct op_call *call, struct emit *out)
{
	struct cursor *cursor = call->cursor;
	int r;

	if (!cursor->source->request)
		return write_piece(cursor, out);
	r = gather(call, cursor);
	return r < 0 ? r : 1;
}

static void prometheus_close(struct op_call *call)
{
	struct cursor *cursor = call->cursor;

	close_source(cursor);
	scrape_free(cursor->scrape);
	if (cursor->piece)
		evbuffer_free(cursor->piece);
	free(cursor);
}

static bool is_list_of_integers(const json_t *list)
{
	const json_t *item;
	size_t i;

	json_array_foreach(list, i, item)
		if (!json_is_integer(item))
			return false;
	return json_is_array(list);
}

static int prometheus_open(struct op_call *call)
{
	json_t *uids = json_object_get(call->request->json, "uids");
	struct cursor *cursor;

	if (uids && !json_is_null(uids) && !is_list_of_integers(uids))
		return op_fail(call, -EINVAL, "uids: expected a list of numbers");
	cursor = call->cursor = calloc(1, sizeof(*cursor));
	if (!cursor)
		return op_fail(call, -ENOMEM, "out of memory");
	cursor->audience = uids ? uids : json_null();
	cursor->source = scrape_sources;
	cursor->piece = evbuffer_new();
	if (!cursor->piece || scrape_new(call->request, &call->backend->core->config.http.buckets,
					 &cursor->scrape) < 0) {
		prometheus_close(call);
		return op_fail(call, -ENOMEM, "out of memory");
	}
	return 0;
}

const struct op op_prometheus = {
	.name = "prometheus",
	.keys = "match exclude app user without uids",
	.open = prometheus_open,
	.next = prometheus_next,
	.close = prometheus_close,
};
