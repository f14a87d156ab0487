/* ctl/cmd/watch.c: `statctl watch`, which asks for the figures again and again. */
#include "base/buffer.h"
#include "base/units.h"
#include "ctl/cli/interrupt.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/client/nothing.h"
#include "ctl/client/row.h"
#include "ctl/cmd/commands.h"
#include "ctl/render/interval.h"
#include "ctl/render/ticker.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

struct watch_command {
	const struct invocation *invocation;
	int64_t interval_ns;
	int64_t count;
	json_t *request;
	const char *horizon; /* That a table shows. */
	struct field_list fields;
	uint64_t filled;	       /* A bit for each of them that needs no warning. */
	struct ticker *ticker;	       /* NULL with --json. */
	struct connection *connection; /* NULL while the daemon is away. */
	struct intervals intervals;
	bool found_nothing;
};

static int choose_fields(struct watch_command *watch)
{
	struct field_list *list = &watch->fields;

	if (option_given(watch->invocation, "fields"))
		return field_list_read(watch->invocation, watch->request, list);
	for (const struct series_column *column = series_columns; column->field; column++) {
		list->items[list->n] = *column->field;
		list->items[list->n].kinds &= column->in_watch;
		list->n += list->items[list->n].kinds != 0;
	}
	watch->filled = UINT64_MAX;
	return 0;
}

static enum ticker_shape choose_shape(const struct invocation *invocation, bool csv)
{
	if (option_given(invocation, "long"))
		return TICKER_LONG;
	return !csv && isatty(STDOUT_FILENO) ? TICKER_FITTING : TICKER_WIDE;
}

static int prepare(const struct invocation *invocation, struct watch_command *watch)
{
	struct ticker_options options = { .horizon = INTERVAL, .fields = &watch->fields };
	enum output_format format = FORMAT_TABLE;
	int status = option_duration(invocation, "interval", &watch->interval_ns);
	bool json;

	if (status == 0)
		status = option_integer(invocation, "count", 1, INT64_MAX, &watch->count);
	if (status == 0)
		status = option_format(invocation, FORMAT_JSON, &format);
	if (status == 0)
		status = selection_request(invocation, "get", &watch->request);
	if (status == 0)
		status = choose_fields(watch);
	if (status)
		return status;
	if (invocation->n_args == 0)
		selection_exclude_os(watch->request);
	json = format == FORMAT_JSON;
	if (!option_given(invocation, "over")) {
		(void)json_object_set_new(watch->request, "over",
					  json ? json_pack("[sss]", "1s", "10s", "total")
					       : json_pack("[s]", "total"));
		(void)json_object_set_new(watch->request, "buckets", json_true());
		/* So that a reset loses no write. JSON shows the total too, which must obey it. */
		(void)json_object_set_new(watch->request, "lifetime", json_boolean(!json));
	} else if (!json && json_array_size(json_object_get(watch->request, "over")) != 1) {
		return fail_usage(invocation, "--over: watch takes one horizon");
	} else {
		options.horizon = selection_horizon(watch->request, NULL);
	}
	watch->horizon = options.horizon;
	options.style = format == FORMAT_CSV ? GRID_CSV : GRID_ALIGNED;
	options.shape = choose_shape(invocation, format == FORMAT_CSV);
	watch->ticker = json ? NULL : ticker_new(&options);
	return 0;
}

/* Asks, and reads the reply's head. A failure ends the rows at once. */
static void open_reply(struct watch_command *watch, struct stream *stream)
{
	if (stream_open(stream, watch->connection, watch->request) == 0)
		intervals_start(&watch->intervals, monotonic_ns());
}

static json_t *next_row(struct watch_command *watch, struct stream *stream)
{
	json_t *row = stream_next(stream);

	if (row && !option_given(watch->invocation, "over"))
		intervals_add(&watch->intervals, row);
	return row;
}

static int close_reply(struct watch_command *watch, struct stream *stream)
{
	int r = stream_close(stream);

	if (r == 0)
		intervals_commit(&watch->intervals);
	return r;
}

static void disconnect(struct watch_command *watch)
{
	connection_close(watch->connection);
	watch->connection = NULL;
}

/* The first reply only says where the first interval starts. */
static int start_interval(struct watch_command *watch)
{
	struct stream stream;

	open_reply(watch, &stream);
	while (next_row(watch, &stream))
		continue;
	return close_reply(watch, &stream);
}

/* A reply that is cut off must not leave half a line. */
static void show_json(struct watch_command *watch, struct stream *stream)
{
	struct buffer rows = { 0 };

	buffer_add_text(&rows, "");
	while (next_row(watch, stream)) {
		buffer_add_text(&rows, stream->n_rows > 1 ? "," : "");
		reply_add_json(&rows, stream->row, 0);
	}
	if (!stream->error)
		(void)printf("%s%s%s\n", stream->head, rows.data, stream->tail);
	free(rows.data);
}

/* Once, after the first rows. */
static void warn_of_blank_fields(struct watch_command *watch)
{
	char *names = NULL;

	for (size_t i = 0; i < watch->fields.n; i++)
		if (!(watch->filled >> i & 1))
			text_append(&names, "%s%s", names ? ", " : "", watch->fields.items[i].name);
	if (names)
		notice("%s: no series that matches has any of those fields\n"
		       "rate_max, and a level's or gauge's min, avg and max, need --over",
		       names);
	watch->filled = UINT64_MAX;
	free(names);
}

static void show_table(struct watch_command *watch, struct stream *stream)
{
	ticker_start(watch->ticker, stream->members);
	while (next_row(watch, stream)) {
		for (size_t i = 0; i < watch->fields.n && watch->filled != UINT64_MAX; i++)
			if (row_field(stream->row, row_over(stream->row, watch->horizon),
				      &watch->fields.items[i]))
				watch->filled |= UINT64_C(1) << i;
		ticker_add(watch->ticker, stream->row);
	}
	if (stream->error)
		return;
	if (stream->n_rows > 0) {
		warn_of_blank_fields(watch);
		ticker_print(watch->ticker);
	} else if (!watch->found_nothing) {
		nothing_explain(watch->invocation, watch->request);
	}
	watch->found_nothing = stream->n_rows == 0;
}

/* The first line after the daemon's return has all that was written since the last line. */
static void step(struct watch_command *watch)
{
	bool was_away = !watch->connection;
	char why[CONNECTION_WHY_SIZE];
	struct stream stream;
	int r;

	if (was_away && connection_open(watch->invocation->dir, &watch->connection, why) < 0)
		return;
	open_reply(watch, &stream);
	if (was_away && !stream.error)
		notice("the daemon is back");
	was_away = was_away && stream.error;
	if (watch->ticker)
		show_table(watch, &stream);
	else
		show_json(watch, &stream);
	r = close_reply(watch, &stream);
	if (r == 0 || (r == -EINTR && !was_away))
		return;
	if (!was_away)
		notice("%s\ntrying to reconnect", connection_error(watch->connection));
	disconnect(watch);
}

/* Returns false on Ctrl-C, and as soon as nobody reads our output. */
static bool wait_until(int64_t deadline_ns)
{
	struct pollfd out = { .fd = STDOUT_FILENO };

	while (!interrupted() && !out.revents && ms_until(deadline_ns) > 0)
		(void)interrupt_poll(&out, 1, ms_until(deadline_ns));
	return !interrupted() && !out.revents;
}

static int follow(struct watch_command *watch)
{
	int status = ask_open(watch->invocation, &watch->connection);
	int64_t deadline;

	if (status == 0)
		status = ask_status(watch->connection, start_interval(watch));
	if (status)
		return status;
	interrupt_catch();
	(void)signal(SIGPIPE, SIG_IGN);
	deadline = monotonic_ns();
	for (int64_t i = 0; i < watch->count && fflush(stdout) == 0; i++) {
		deadline += watch->interval_ns;
		/* After a suspension there is no catching up in a burst. */
		if (deadline < monotonic_ns())
			deadline = monotonic_ns() + watch->interval_ns;
		if (!wait_until(deadline))
			break;
		step(watch);
	}
	return watch->connection ? EXIT_SUCCESS : fail("the daemon has not come back");
}

static int run_watch(const struct invocation *invocation)
{
	struct watch_command watch = {
		.invocation = invocation,
		.interval_ns = NS_PER_SECOND,
		.count = INT64_MAX,
	};
	int status = prepare(invocation, &watch);

	if (status == 0)
		status = follow(&watch);
	ticker_free(watch.ticker);
	disconnect(&watch);
	intervals_done(&watch.intervals);
	json_decref(watch.request);
	return status;
}

static const struct command_option options[] = {
	{ "interval", 'i', "TIME", "The time between lines (1s)" },
	{ "count", 'c', "N", "Stop after N intervals" },
	{ "fields", 'f', "FIELD,...",
	  "The figures to show, such as value, count, sum, rate, min, avg, p95 and max" },
	{ "long", 'l', NULL, "A line for each series, so that the columns never change" },
	{ "csv", 0, NULL, "Print CSV, with Unix times and unscaled numbers" },
	{ "format", 0, "FORMAT", "table, csv or json" },
	{ 0 },
};

static const struct option_rule rules[] = {
	{ "fields long", RULE_EXCLUDES, "json format=json", "JSON has every field of every row" },
	{ 0 },
};

const struct command command_watch = {
	.name = "watch",
	.usage = "[PATTERN...]",
	.summary = "Print a line of figures each second, as vmstat does",
	.description =
		"Prints a line for each interval, with what happened in it: a counter's rate, a "
		"level's, gauge's or ratio's value, and a sampler's or phase's rate, average and "
		"99th percentile. With --over, the figures are those of that horizon. When series "
		"come or go the headings are printed again, and when they outgrow the terminal "
		"each gets a line of its own.\n"
		"With --json each line is a reply of 'get', with the further horizon "
		"\"interval\". If the daemon goes away, watch says so and prints nothing until it "
		"is back; the next line has all that was written meanwhile.\n",
	.examples = "statctl watch gc.pause gc.heap --count 2\n"
		    "# Ten times a second, to be plotted\n"
		    "statctl watch gc.alloc --interval 100ms --count 5 --csv\n"
		    "# The worst pause of each interval\n"
		    "statctl watch gc.pause --fields count,max --count 2\n",
	.options = options,
	.rules = rules,
	.selection = SELECT_SERIES | SELECT_THREADS | SELECT_BY | SELECT_OVER | SELECT_WITHOUT,
	.max_args = ARGS_ANY,
	.run = run_watch,
};
