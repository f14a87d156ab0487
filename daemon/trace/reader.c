/*
 * daemon/trace/reader.c: starts and stops readers, and offers them each chunk. A reader's life:
 *
 *     open -> switches are swept -> a harvest, after which clients write -> FRAME_START
 *          -> `for` passes, or it is stopped -> a last harvest -> FRAME_END
 */
#include "daemon/trace/reader.h"

#include "base/units.h"
#include "daemon/trace/advice.h"
#include "daemon/trace/switches.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

/* Clients' clocks follow ours to some microseconds. What was written before a stop is wanted. */
#define CLOCK_SLACK ((uint64_t)NS_PER_MS)

enum reader_state {
	READER_SWITCHING,
	READER_RUNNING,
	READER_STOPPING,
	READER_ENDED,
};

struct reader {
	LIST_ENTRY(reader) link;
	struct trace *trace;
	const struct caller *caller;
	enum reader_state state;
	bool binary;
	uint64_t for_ns;
	uint64_t last_ns; /* If not 0, it reads the recorder. */
	struct selector *selector;
	struct where *where;
	struct series_survey survey;
	struct filter filter;
	struct reader_queue *queue;
	struct event *timer;
	struct harvest_wait wait;
};

static struct reader *live_from(struct reader *reader)
{
	while (reader && reader->state == READER_ENDED)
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
		visit(context, reader->caller->uid, reader->selector);
}

void readers_note_series(struct trace *trace, const struct trace_client *client,
			 const struct trace_series *series)
{
	struct labelled_subject room;

	for (struct reader *reader = first_live(trace); reader; reader = next_live(reader))
		if (reader->where && trace_series_can_be_traced(series) &&
		    selector_selects(reader->selector, trace_client_subject(&room, client, series)))
			where_note_series(reader->where, trace_series_definition(series));
}

void readers_offer(struct trace *trace, struct shared_frame *shared, const struct chunk_view *view)
{
	for (struct reader *reader = first_live(trace); reader; reader = next_live(reader)) {
		struct shared_frame *wanted;

		if (filter_apply(&reader->filter, shared, view, &wanted) < 0)
			reader_queue_lose(reader->queue, view->chunk->frame.time,
					  view->chunk->writes);
		else if (wanted)
			reader_queue_add(reader->queue, wanted);
	}
}

void readers_lose(struct trace *trace, uid_t uid, uint64_t writes)
{
	for (struct reader *reader = first_live(trace); reader; reader = next_live(reader))
		if (caller_sees(reader->caller, uid))
			reader_queue_lose(reader->queue, trace->mark, writes);
}

void readers_mark(struct trace *trace)
{
	for (struct reader *reader = first_live(trace); reader; reader = next_live(reader))
		reader_queue_signal(reader->queue, FRAME_MARK, trace->mark);
}

size_t readers_count(const struct trace *trace, const struct caller *caller)
{
	const struct reader *reader;
	size_t count = 0;

	LIST_FOREACH(reader, &trace->readers, link)
		count +=
			caller_sees_unit(caller, reader->caller->uid, reader->caller->systemd_unit);
	return count;
}

static void leave(struct reader *reader)
{
	if (reader->state == READER_ENDED)
		return;
	reader->state = READER_ENDED;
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
	reader->state = READER_STOPPING;
	reader->filter.until = daemon_now() + ns;
	harvest_cancel(&reader->wait);
	wake_after(reader, ns + CLOCK_SLACK);
}

static void on_harvest(void *context, uint32_t stale)
{
	struct reader *reader = context;

	(void)stale;
	if (reader->state == READER_STOPPING) {
		reader_queue_signal(reader->queue, FRAME_END, reader->filter.until);
		leave(reader);
		return;
	}
	reader->state = READER_RUNNING;
	reader_queue_signal(reader->queue, FRAME_START, daemon_now());
	if (reader->for_ns)
		stop_after(reader, reader->for_ns);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct reader *reader = context;
	uint64_t now = daemon_now();

	(void)fd;
	(void)what;
	/* libevent's clock may be a coarse one, and so early. */
	if (reader->state == READER_STOPPING && now < reader->filter.until + CLOCK_SLACK)
		wake_after(reader, reader->filter.until + CLOCK_SLACK - now);
	else if (reader->state == READER_SWITCHING && !switches_sweep(reader->trace))
		wake_after(reader, 0);
	else
		harvest_fresh(reader->trace->harvest, &reader->wait);
}

void reader_stop(struct reader *reader)
{
	if (reader->state != READER_ENDED && reader->filter.until > daemon_now() + CLOCK_SLACK)
		stop_after(reader, CLOCK_SLACK);
}

static bool is_selected(const void *selector, const struct shm_subject *subject)
{
	return selector_selects(selector, subject);
}

static int read_selection(struct reader *reader, const struct reader_request *asked,
			  char why[REQUEST_WHY_SIZE])
{
	char cause[WHERE_WHY_SIZE] = "out of memory";
	int r = asked->where ? where_parse(asked->where, &reader->where, cause) : 0;

	if (r < 0)
		return explain(why, r, "where: %s", cause);
	r = selector_of_request(asked->request, reader->caller, &reader->selector, why);
	if (r < 0)
		return r;
	reader->survey = (struct series_survey){ .trace = reader->trace,
						 .selector = reader->selector,
						 .where = reader->where };
	/* The recorder may hold series that no process has now. The queue checks again at the end.
	 */
	if (survey_take(&reader->survey) && reader->where && !reader->last_ns &&
	    where_has_unknown_name(reader->where, cause))
		return explain(why, -EINVAL, "%s", cause);
	return 0;
}

static int prepare(struct reader *reader, const struct reader_request *asked,
		   char why[REQUEST_WHY_SIZE])
{
	struct core *core = reader->trace->core;
	int r = read_selection(reader, asked, why);

	if (r < 0)
		return r;
	reader->filter = (struct filter){
		.scope = reader->selector->scope,
		.type = asked->request->type,
		.group = asked->request->group,
		.from = asked->now > reader->last_ns ? asked->now - reader->last_ns : 0,
		.until = UINT64_MAX,
		.selects = is_selected,
		.context = reader->selector,
		.where = reader->where,
	};
	reader->wait = (struct harvest_wait){ .done = on_harvest, .context = reader };
	reader->timer = evtimer_new(core->base, on_timer, reader);
	if (!reader->timer ||
	    reader_queue_new(core, &asked->output, &reader->filter, &reader->queue) < 0)
		return explain(why, -ENOMEM, "out of memory");
	return 0;
}

static bool records_any(const struct trace *trace, const struct scope *scope)
{
	const struct rulebook *book = &trace->books[BOOK_RECORDED];

	for (size_t i = 0; i < book->n; i++) {
		uid_t whose = book->rules[i]->selector->scope.uid;

		if (book->rules[i]->on && (scope->uid == SELECTOR_ANY_UID ||
					   whose == SELECTOR_ANY_UID || whose == scope->uid))
			return true;
	}
	return recorder_extent(&trace->recorder, scope).bytes > 0;
}

static int read_recorder(struct reader *reader, uint64_t now, char why[REQUEST_WHY_SIZE])
{
	const struct scope *scope = &reader->selector->scope;
	struct frame_queue past = { 0 };

	if (!records_any(reader->trace, scope))
		return explain(why, -ENOENT,
			       "the flight recorder is off: start it with \"statctl trace --record "
			       "PATTERN\", or set record under [trace] in statd.conf");
	if (recorder_replay(&reader->trace->recorder, scope->uid, reader->filter.from, &past) < 0) {
		frame_queue_done(&past);
		return explain(why, -ENOMEM, "out of memory");
	}
	reader->filter.until = now + CLOCK_SLACK;
	reader_queue_signal(reader->queue, FRAME_START, reader->filter.from);
	reader_queue_add_past(reader->queue, &past);
	reader_queue_signal(reader->queue, FRAME_END, now);
	return 0;
}

static void reader_free(struct reader *reader)
{
	if (reader->timer)
		event_free(reader->timer);
	reader_queue_free(reader->queue);
	where_free(reader->where);
	free(reader->selector);
	free(reader);
}

int reader_open(struct trace *trace, const struct reader_request *asked, struct reader **ret,
		char why[REQUEST_WHY_SIZE])
{
	struct caller self = *asked->output.caller;
	struct reader *reader;
	int r;

	self.sees_all = false;
	if (readers_count(trace, &self) >= READERS_PER_USER)
		return explain(why, -EBUSY, "this user has %d traces running, which is the limit",
			       READERS_PER_USER);
	reader = malloc(sizeof(*reader));
	if (!reader)
		return explain(why, -ENOMEM, "out of memory");
	*reader = (struct reader){ .trace = trace,
				   .caller = asked->output.caller,
				   .state = READER_ENDED,
				   .binary = asked->output.binary,
				   .for_ns = asked->request->for_ns,
				   .last_ns = asked->last_ns };
	r = prepare(reader, asked, why);
	if (r == 0 && reader->last_ns)
		r = read_recorder(reader, asked->now, why);
	if (r < 0) {
		reader_free(reader);
		return r;
	}
	LIST_INSERT_HEAD(&trace->readers, reader, link);
	if (!reader->last_ns) {
		reader->state = READER_SWITCHING;
		switches_review(trace, &reader->selector->scope);
		wake_after(reader, 0);
	}
	*ret = reader;
	return 0;
}

void reader_describe(const struct reader *reader, struct emit *out)
{
	emit_uint(out, "from_ns", reader->filter.from);
	if (reader->binary)
		emit_int(out, "frame_version", FRAME_VERSION);
	emit_list(out, "warnings");
	survey_advise(&reader->survey, reader->last_ns, out);
	emit_end(out);
}

void reader_resume(struct reader *reader)
{
	reader_queue_resume(reader->queue);
}

void reader_close(struct reader *reader)
{
	leave(reader);
	LIST_REMOVE(reader, link);
	reader_free(reader);
}
