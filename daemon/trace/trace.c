/* daemon/trace/trace.c: joins tracing to the harvest, the journal and the core. */
#include "base/units.h"
#include "daemon/core/drops.h"
#include "daemon/core/log.h"
#include "daemon/trace/pack.h"
#include "daemon/trace/pause_log.h"
#include "daemon/trace/reader.h"
#include "daemon/trace/rules_file.h"
#include "daemon/trace/switches.h"

#include <errno.h>
#include <event2/event.h>
#include <inttypes.h>
#include <stdlib.h>

#define SAVED_VERSION 1

/* The mark trails the start of a harvest, so that a client whose clock is a little behind is still
 * in order. */
#define MARK_SLACK (50 * (uint64_t)NS_PER_MS)
/* It waits this long for a writer that is stopped in mid-write, whose record is then late. */
#define MARK_PATIENCE (2 * (uint64_t)NS_PER_SECOND)

static const struct scope everyone = { .uid = SELECTOR_ANY_UID };

bool trace_is_enabled(const struct trace *trace, const struct shm_subject *subject)
{
	return !trace || rulebook_decides_for_all(&trace->books[BOOK_ENABLED], subject);
}

const struct trace_client *trace_find_process(const struct trace *trace, const struct scope *scope)
{
	const struct trace_client *client;

	TAILQ_FOREACH(client, &trace->clients, link) {
		struct scope process = trace_client_scope(client);

		if (scope_holds(scope, &process))
			return client;
	}
	return NULL;
}

/* Saving. */

int trace_rule(struct trace *trace, enum book book, const struct rule_change *change)
{
	struct buffer command = { 0 };
	int r;

	encode_uint(&command, SAVED_VERSION);
	encode_uint(&command, book);
	rule_change_save(change, &command);
	r = command.failed ? -ENOMEM : rulebook_add(&trace->books[book], change);
	if (r == 0) {
		harvest_record(trace->harvest, PART_TRACE, &command);
		switches_review(trace, &change->selector->scope);
	}
	buffer_done(&command);
	return r;
}

static void replay(void *context, uint64_t time, struct decoder *command)
{
	struct trace *trace = context;
	struct selector *selector;
	struct rule_change change;
	uint64_t book;

	(void)time;
	decode_version(command, SAVED_VERSION);
	book = decode_below(command, BOOKS);
	selector = rule_change_load(command, &change);
	if (selector && rulebook_add(&trace->books[book], &change) < 0)
		log_warning("cannot restore the switch of %s", selector->match.items[0]);
	free(selector);
}

static void save(void *context, struct buffer *out)
{
	const struct trace *trace = context;

	encode_uint(out, SAVED_VERSION);
	for (size_t i = 0; i < BOOKS; i++)
		rulebook_save(&trace->books[i], out);
}

static int load(void *context, struct decoder *in)
{
	struct trace *trace = context;

	if (in)
		decode_version(in, SAVED_VERSION);
	for (size_t i = 0; i < BOOKS; i++)
		rulebook_load(&trace->books[i], in);
	return in ? in->error : 0;
}

/* Watching the harvest. */

static void on_client(void *context, struct harvest_client *who)
{
	struct trace *trace = context;
	struct trace_client *client = who->observed;

	if (client) {
		switches_review_client(trace, client);
		return;
	}
	client = calloc(1, sizeof(*client));
	if (!client) {
		drops_problem(trace->core->drops, who->uid, who->app,
			      "cannot be switched or traced: the daemon is out of memory");
		return;
	}
	client->harvest = who;
	who->observed = client;
	TAILQ_INSERT_TAIL(&trace->clients, client, link);
}

static void name_mismatch(const struct trace *trace, const struct harvest_client *who,
			  const struct shm_series *event)
{
	char what[SHM_NAME_MAX + SHM_APP_MAX + 16];

	(void)snprintf(what, sizeof(what), "event %s of %s", event->name, who->app);
	drops_problem(trace->core->drops, who->uid, what,
		      "pid %d emitted it %" PRIu64 " time%s with arguments that mismatch \"%s\"",
		      (int)who->pid, event->mismatches, event->mismatches == 1 ? "" : "s",
		      event->fields);
}

static void on_series(void *context, struct harvest_client *who, const struct shm_series *announced)
{
	struct trace *trace = context;
	struct trace_series *series =
		who->observed ? trace_client_learn(who->observed, announced) : NULL;

	if (!series)
		return;
	switches_set(trace, who->observed, series);
	readers_note_series(trace, who->observed, series);
	if (announced->mismatches > series->mismatches)
		name_mismatch(trace, who, announced);
	series->mismatches = announced->mismatches;
}

static bool has_readers(const struct trace *trace)
{
	return !LIST_EMPTY(&trace->readers) || trace->books[BOOK_RECORDED].n > 0;
}

static void deliver(void *context, uid_t uid, struct shared_frame *shared, uint64_t writes)
{
	struct trace *trace = context;
	struct chunk_view view;

	if (!shared || chunk_open(chunk_of(shared), &view) < 0) {
		readers_lose(trace, uid, writes);
		return;
	}
	readers_offer(trace, shared, &view);
	if (trace->books[BOOK_RECORDED].n > 0)
		recorder_add(&trace->recorder, &trace->books[BOOK_RECORDED], shared, &view,
			     trace->core->config.trace.record_size);
	chunk_close(&view);
}

static void on_batch(void *context, struct harvest_client *who, const struct batch *batch,
		     const struct shm_traces *traces)
{
	struct trace *trace = context;
	uint64_t lost;

	if (!who->observed)
		return;
	pause_log_batch(trace, who->observed, batch);
	if (!has_readers(trace))
		return;
	lost = packer_add_batch(trace->packer, who->observed, batch, traces, daemon_now());
	if (lost)
		drops_add_of_unit(trace->core->drops, DROP_TRACE_WRITER, who->uid,
				  who->systemd_unit, who->app, lost);
}

static bool is_process(void *context, uint64_t process)
{
	return ((const struct harvest_client *)context)->id == process;
}

static bool is_unknown(void *context, uint64_t process)
{
	const struct trace_client *client;

	TAILQ_FOREACH(client, &((const struct trace *)context)->clients, link)
		if (client->harvest->id == process)
			return false;
	return true;
}

static void prune(struct trace *trace, bool (*is_gone)(void *context, uint64_t process),
		  void *context)
{
	bool changed = false;

	for (size_t i = 0; i < BOOKS; i++)
		changed |= rulebook_prune(&trace->books[i], is_gone, context);
	if (changed)
		switches_review(trace, &everyone);
}

static void on_gone(void *context, struct harvest_client *who, bool ended)
{
	struct trace *trace = context;
	struct trace_client *client = who->observed;

	if (!client)
		return;
	if (ended && has_readers(trace))
		packer_add_exit(trace->packer, client, who->ended_at);
	TAILQ_REMOVE(&trace->clients, client, link);
	trace_client_free(client);
	who->observed = NULL;
	if (ended)
		prune(trace, is_process, who);
}

static void on_harvested(void *context, uint64_t began, uint32_t held)
{
	struct trace *trace = context;
	uint64_t lag = held ? MARK_PATIENCE : MARK_SLACK;

	if (!trace->pruned)
		prune(trace, is_unknown, trace);
	trace->pruned = true;
	if (began > trace->mark + lag)
		trace->mark = began - lag;
	readers_mark(trace);
}

/* The module. */

static struct request_list list_of(const struct config_strings *strings)
{
	return (struct request_list){ (const char **)strings->items, strings->n };
}

static int configure(struct trace *trace)
{
	const struct config *config = &trace->core->config;
	int r = rulebook_configure(&trace->books[BOOK_ENABLED], list_of(&config->metrics.disable),
				   list_of(&config->metrics.enable));

	if (r == 0)
		r = rulebook_configure(&trace->books[BOOK_RECORDED], list_of(&config->trace.record),
				       (struct request_list){ 0 });
	return r < 0 ? log_error(r, "cannot apply the config's patterns: out of memory") : 0;
}

static void on_sweep_timer(evutil_socket_t fd, short what, void *trace)
{
	(void)fd;
	(void)what;
	switches_sweep(trace);
}

static void trace_destroy(void *self)
{
	struct trace *trace = self;
	struct trace_client *next;

	for (struct trace_client *client = TAILQ_FIRST(&trace->clients); client; client = next) {
		next = TAILQ_NEXT(client, link);
		trace_client_free(client);
	}
	for (size_t i = 0; i < BOOKS; i++)
		rulebook_done(&trace->books[i]);
	recorder_done(&trace->recorder);
	packer_free(trace->packer);
	if (trace->sweeper)
		event_free(trace->sweeper);
	free(trace);
}

static void join_harvest(struct trace *trace)
{
	const struct saved_part part = {
		.save = save, .load = load, .replay = replay, .context = trace
	};
	const struct harvest_observer observer = {
		.client = on_client,
		.series = on_series,
		.batch = on_batch,
		.gone = on_gone,
		.harvested = on_harvested,
		.context = trace,
	};

	harvest_keep(trace->harvest, PART_TRACE, &part);
	harvest_observe(trace->harvest, &observer);
}

static int trace_start(void *self)
{
	struct trace *trace = self;

	trace->started = true;
	switches_review(trace, &everyone);
	return 0;
}

static void trace_reload(void *self)
{
	struct trace *trace = self;

	(void)configure(trace);
	switches_review(trace, &everyone);
	/* So that what `list` now says holds in clients too, unless they have very many series. */
	(void)switches_sweep(trace);
}

static void trace_maintain(void *self)
{
	struct trace *trace = self;
	uint64_t now = daemon_now(), age = trace->core->config.retention.series;

	rules_file_maintain(trace);
	recorder_trim(&trace->recorder, trace->core->config.trace.record_size,
		      now > age ? now - age : 0);
}

size_t trace_count_disabling(const struct trace *trace, const struct caller *caller)
{
	const struct rulebook *book = &trace->books[BOOK_ENABLED];
	size_t count = 0;

	for (size_t i = 0; i < book->n; i++)
		count += !book->rules[i]->on &&
			 scope_concerns(&book->rules[i]->selector->scope, caller);
	return count;
}

static void emit_rules(const struct trace *trace, const struct caller *caller, struct emit *out)
{
	const struct rulebook *book = &trace->books[BOOK_ENABLED];
	size_t n = trace_count_disabling(trace, caller) > 0 ? book->n : 0;

	emit_list(out, "rules");
	for (size_t i = 0; i < n; i++) {
		const struct series_rule *rule = book->rules[i];

		if (!scope_concerns(&rule->selector->scope, caller))
			continue;
		emit_object(out, NULL);
		emit_bool(out, "enabled", rule->on);
		emit_list(out, "match");
		emit_string(out, NULL, rule->selector->match.items[0]);
		emit_end(out);
		rule_emit_details(rule, out);
		emit_end(out);
	}
	emit_end(out);
}

static void trace_status(void *self, const struct caller *caller, struct emit *out)
{
	struct trace *trace = self;
	struct scope scope = scope_of_caller(caller);

	emit_rules(trace, caller, out);
	emit_object(out, "trace");
	emit_uint(out, "readers", readers_count(trace, caller));
	emit_uint(out, "recorded_bytes", recorder_extent(&trace->recorder, &scope).bytes);
	emit_end(out);
}

/* The harvest's last pass follows, so clients stop writing records that nobody would take. */
static void trace_stop(void *self)
{
	struct trace *trace = self;

	trace->stopping = true;
	switches_review(trace, &everyone);
	while (!switches_sweep(trace))
		;
}

static const struct module module = {
	.start = trace_start,
	.reload = trace_reload,
	.maintain = trace_maintain,
	.status = trace_status,
	.stop = trace_stop,
	.destroy = trace_destroy,
};

int trace_add(struct core *core, struct harvest *harvest, struct trace **ret)
{
	struct trace *trace = calloc(1, sizeof(*trace));

	if (!trace)
		return log_error(-ENOMEM, "out of memory");
	trace->harvest = harvest;
	trace->core = core;
	trace->began = daemon_now();
	trace->books[BOOK_ENABLED].usual = true;
	TAILQ_INIT(&trace->clients);
	LIST_INIT(&trace->readers);
	trace->sweeper = evtimer_new(core->base, on_sweep_timer, trace);
	if (!trace->sweeper || packer_new(deliver, trace, &trace->packer) < 0 ||
	    configure(trace) < 0) {
		trace_destroy(trace);
		return log_error(-ENOMEM, "out of memory");
	}
	drops_declare(core->drops, DROP_TRACE_WRITER);
	drops_declare(core->drops, DROP_TRACE_READER);
	drops_declare(core->drops, DROP_PAUSE_LOG);
	join_harvest(trace);
	core_add(core, &module, trace);
	*ret = trace;
	return 0;
}
