/*
 * A reader's life:
 *
 *     open -> switches are swept -> a harvest, after which clients write -> FRAME_START
 *          -> `for` passes, or it is stopped -> a last harvest -> FRAME_END
 */
#include "daemon/trace/reader.h"

#include "base/units.h"
#include "daemon/trace/advice.h"
#include "daemon/trace/reader_queue.h"
#include "daemon/trace/switches.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

/* Clients' clocks follow ours to some microseconds. What was written before a stop is wanted. */
#define CLOCK_SLACK ((uint64_t)NS_PER_MS)

enum stage {
	STAGE_SWITCHING,
	STAGE_RUNNING,
	STAGE_STOPPING,
	STAGE_ENDED,
};

struct reader {
	LIST_ENTRY(reader) link;
	struct trace *trace;
	struct op_call *call;
	enum stage stage;
	bool binary;
	uint64_t last_ns; /* If not 0, it reads the recorder. */
	struct selector *selector;
	struct where *where;
	struct filter filter;
	struct outlet *outlet;
	struct event *timer;
	struct harvest_wait wait;
};

static struct reader *live_from(struct reader *reader)
{
	while (reader && reader->stage == STAGE_ENDED)
		reader = LIST_NEXT(reader, link);
	return reader;
}

static struct reader *first_live(const struct trace *trace)
{
	return live_from(LIST_FIRST(&trace->readers));
}

static struct reader *next_live(const struct reader *reader)
{
	return live_from(LIST_NEXT(reader, link));
}

bool readers_want(const struct trace *trace, const struct shm_subject *subject)
{
	for (const struct reader *reader = first_live(trace); reader; reader = next_live(reader))
		if (selector_selects(reader->selector, subject))
			return true;
	return false;
}

void readers_each_selector(const struct trace *trace,
			   void (*visit)(void *context, uid_t uid, const struct selector *selector),
			   void *context)
{
	for (const struct reader *reader = first_live(trace); reader; reader = next_live(reader))
		visit(context, reader->call->caller.uid, reader->selector);
}

void readers_offer(struct trace *trace, struct parcel *parcel, const struct chunk_view *view)
{
	for (struct reader *reader = first_live(trace); reader; reader = next_live(reader)) {
		struct parcel *wanted;

		if (filter_apply(&reader->filter, parcel, view, &wanted) < 0)
			outlet_lose(reader->outlet, view->chunk->frame.time, view->chunk->writes);
		else if (wanted)
			outlet_add(reader->outlet, wanted);
	}
}

void readers_lose(struct trace *trace, uid_t uid, uint64_t writes)
{
	for (struct reader *reader = first_live(trace); reader; reader = next_live(reader))
		if (caller_sees(&reader->call->caller, uid))
			outlet_lose(reader->outlet, trace->mark, writes);
}

void readers_mark(struct trace *trace)
{
	for (struct reader *reader = first_live(trace); reader; reader = next_live(reader))
		outlet_signal(reader->outlet, FRAME_MARK, trace->mark);
}

size_t readers_count(const struct trace *trace, const struct caller *caller)
{
	const struct reader *reader;
	size_t count = 0;

	LIST_FOREACH(reader, &trace->readers, link)
		count += caller_sees(caller, reader->call->caller.uid);
	return count;
}

static void leave(struct reader *reader)
{
	if (reader->stage == STAGE_ENDED)
		return;
	reader->stage = STAGE_ENDED;
	harvest_cancel(&reader->wait);
	(void)evtimer_del(reader->timer);
	switches_review(reader->trace, &reader->selector->scope);
}

static void wake_after(struct reader *reader, uint64_t ns)
{
	(void)daemon_set_timer(reader->timer, ns);
}

static void stop_after(struct reader *reader, uint64_t ns)
{
	reader->stage = STAGE_STOPPING;
	reader->filter.until = daemon_now() + ns;
	harvest_cancel(&reader->wait);
	wake_after(reader, ns + CLOCK_SLACK);
}

static void on_harvest(void *context, uint32_t stale)
{
	struct reader *reader = context;

	(void)stale;
	if (reader->stage == STAGE_STOPPING) {
		outlet_signal(reader->outlet, FRAME_END, reader->filter.until);
		leave(reader);
		return;
	}
	reader->stage = STAGE_RUNNING;
	outlet_signal(reader->outlet, FRAME_START, daemon_now());
	if (reader->call->request->for_ns)
		stop_after(reader, reader->call->request->for_ns);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct reader *reader = context;
	uint64_t now = daemon_now();

	(void)fd;
	(void)what;
	/* libevent's clock may be a coarse one, and so early. */
	if (reader->stage == STAGE_STOPPING && now < reader->filter.until + CLOCK_SLACK)
		wake_after(reader, reader->filter.until + CLOCK_SLACK - now);
	else if (reader->stage == STAGE_SWITCHING && !switches_sweep(reader->trace))
		wake_after(reader, 0);
	else
		harvest_fresh(reader->trace->harvest, &reader->wait);
}

static void trace_stop(struct op_call *call)
{
	struct reader *reader = call->cursor;

	if (reader->stage != STAGE_ENDED && reader->filter.until > daemon_now() + CLOCK_SLACK)
		stop_after(reader, CLOCK_SLACK);
}

static int read_format(struct reader *reader, struct op_call *call)
{
	const char *format = "json";

	if (request_string(call->request, "format", &format, call->why) < 0)
		return -EINVAL;
	reader->binary = strcmp(format, "binary") == 0;
	if (!reader->binary && strcmp(format, "json") != 0)
		return op_fail(call, -EINVAL, "format: expected json or binary");
	return 0;
}

static int read_where(struct reader *reader, struct op_call *call)
{
	char why[WHERE_WHY_SIZE] = "out of memory";
	const char *text;
	int r = request_string(call->request, "where", &text, call->why);

	if (r <= 0)
		return r;
	r = where_parse(text, &reader->where, why);
	return r < 0 ? op_fail(call, r, "where: %s", why) : 0;
}

static int read_last(struct reader *reader, struct op_call *call)
{
	int r = request_seconds(call->request, "last", &reader->last_ns, call->why);

	if (r > 0 && call->request->for_ns)
		return op_fail(call, -EINVAL, "last: it reads the past, so it cannot go with for");
	return r < 0 ? r : 0;
}

static bool is_selected(const void *selector, const struct shm_subject *subject)
{
	return selector_selects(selector, subject);
}

static int prepare(struct reader *reader, struct op_call *call)
{
	int r = read_format(reader, call);

	if (r == 0)
		r = read_where(reader, call);
	if (r == 0)
		r = read_last(reader, call);
	if (r == 0)
		r = selector_of_call(call, &reader->selector);
	if (r != 0)
		return r;
	reader->filter = (struct filter){
		.scope = reader->selector->scope,
		.type = call->request->type,
		.group = call->request->group,
		.from = call->now > reader->last_ns ? call->now - reader->last_ns : 0,
		.until = UINT64_MAX,
		.selects = is_selected,
		.context = reader->selector,
		.where = reader->where,
	};
	reader->wait = (struct harvest_wait){ .done = on_harvest, .context = reader };
	reader->timer = evtimer_new(call->backend->core->base, on_timer, reader);
	if (!reader->timer || outlet_new(call, reader->binary, &reader->outlet) < 0)
		return op_fail(call, -ENOMEM, "out of memory");
	return 0;
}

static bool records_any(const struct trace *trace, uid_t uid)
{
	const struct rulebook *book = &trace->books[BOOK_RECORDED];

	for (size_t i = 0; i < book->n; i++) {
		uid_t whose = book->rules[i]->selector->scope.uid;

		if (book->rules[i]->on &&
		    (uid == SELECTOR_ANY_UID || whose == SELECTOR_ANY_UID || whose == uid))
			return true;
	}
	return recorder_extent(&trace->recorder, uid).bytes > 0;
}

static int begin_past(struct reader *reader, struct op_call *call)
{
	struct parcel_queue past = { 0 };
	uid_t uid = reader->selector->scope.uid;

	if (!records_any(reader->trace, uid))
		return op_fail(call, -ENOENT,
			       "the flight recorder is off: start it with \"statctl trace --record "
			       "PATTERN\", or set record under [trace] in statd.conf");
	if (recorder_replay(&reader->trace->recorder, uid, reader->filter.from, &past) < 0) {
		parcel_queue_done(&past);
		return op_fail(call, -ENOMEM, "out of memory");
	}
	reader->filter.until = call->now + CLOCK_SLACK;
	outlet_signal(reader->outlet, FRAME_START, reader->filter.from);
	outlet_add_past(reader->outlet, &past, &reader->filter);
	outlet_signal(reader->outlet, FRAME_END, call->now);
	return 0;
}

static void reader_free(struct reader *reader)
{
	if (reader->timer)
		event_free(reader->timer);
	outlet_free(reader->outlet);
	where_free(reader->where);
	free(reader->selector);
	free(reader);
}

static int trace_open(struct op_call *call)
{
	struct trace *trace = call->backend->trace;
	struct reader *reader;
	int r;

	if (readers_count(trace, &(struct caller){ .uid = call->caller.uid }) >= READERS_PER_USER)
		return op_fail(call, -EBUSY, "this user has %d traces running, which is the limit",
			       READERS_PER_USER);
	reader = malloc(sizeof(*reader));
	if (!reader)
		return op_fail(call, -ENOMEM, "out of memory");
	*reader = (struct reader){ .trace = trace, .call = call, .stage = STAGE_ENDED };
	r = prepare(reader, call);
	if (r == 0 && reader->last_ns)
		r = begin_past(reader, call);
	if (r < 0) {
		reader_free(reader);
		return r;
	}
	call->cursor = reader;
	LIST_INSERT_HEAD(&trace->readers, reader, link);
	if (!reader->last_ns) {
		reader->stage = STAGE_SWITCHING;
		switches_review(trace, &reader->selector->scope);
		wake_after(reader, 0);
	}
	return 0;
}

static void trace_tail(struct op_call *call, struct emit *out)
{
	const struct reader *reader = call->cursor;

	emit_uint(out, "now_ns", call->now);
	emit_uint(out, "from_ns", reader->filter.from);
	if (reader->binary)
		emit_int(out, "frame_version", FRAME_VERSION);
	emit_list(out, "warnings");
	advise_reader(reader->trace, reader->selector, reader->where, reader->last_ns, out);
	emit_end(out);
}

static void trace_drained(struct op_call *call)
{
	outlet_resume(((struct reader *)call->cursor)->outlet);
}

static void trace_close(struct op_call *call)
{
	struct reader *reader = call->cursor;

	leave(reader);
	LIST_REMOVE(reader, link);
	reader_free(reader);
}

const struct op op_trace = {
	.name = "trace",
	.keys = OP_SELECT_KEYS " for last where format",
	.always_fresh = true,
	.takes_over = true,
	.open = trace_open,
	.tail = trace_tail,
	.close = trace_close,
	.drained = trace_drained,
	.stop = trace_stop,
};
