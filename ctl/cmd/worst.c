/* ctl/cmd/worst.c: `statctl worst`, which lists the largest samples, and `statctl explain`. */
#include "ctl/render/worst.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/client/nothing.h"
#include "ctl/client/row.h"
#include "ctl/cmd/commands.h"
#include "ctl/render/cause.h"
#include "ctl/render/range.h"
#include "ctl/trace/parts.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#define SELECTION (SELECT_SERIES | SELECT_THREADS | SELECT_OVER | SELECT_RANGE)

struct worst_answer {
	json_t *request, *reply, *rows, *medians;
};

static int add_tag(const struct invocation *invocation, json_t *request)
{
	const char *text = option_value(invocation, "tag");
	uint64_t tag;
	char *end;

	if (!text)
		return 0;
	errno = 0;
	tag = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	if (errno || *end || *text < '0' || *text > '9')
		return fail_usage(invocation, "--tag: expected a whole number below 2^64, not '%s'",
				  text);
	(void)json_object_set_new(request, "tag",
				  tag <= INT64_MAX ? json_integer((json_int_t)tag)
						   : json_sprintf("%" PRIu64, tag));
	return 0;
}

/* `count` is the option that says how many rows are wanted. */
static int make_request(const struct invocation *invocation, const char *count, int64_t limit,
			bool explain, struct worst_answer *answer)
{
	int status = option_integer(invocation, count, 1, INT32_MAX, &limit);

	if (status == 0)
		status = selection_request(invocation, "worst", &answer->request);
	if (status == 0 && option_given(invocation, "over") &&
	    json_array_size(json_object_get(answer->request, "over")) != 1)
		status = fail_usage(invocation, "--over: %s takes one horizon",
				    invocation->command->name);
	if (status)
		return status;
	(void)json_object_set_new(answer->request, "limit", json_integer(limit));
	if (explain)
		(void)json_object_set_new(answer->request, "explain", json_true());
	return add_tag(invocation, answer->request);
}

static int ask_samples(const struct invocation *invocation, struct worst_answer *answer)
{
	struct connection *connection = NULL;
	int status = ask_open(invocation, &connection);
	json_t *request;

	if (status == 0)
		status = ask_on(connection, answer->request, &answer->reply);
	answer->rows = json_object_get(answer->reply, "rows");
	request = cause_request(answer->request, answer->rows);
	if (request)
		status = ask_on(connection, request, &answer->medians);
	json_decref(request);
	connection_close(connection);
	return status;
}

static void notice_none(const struct invocation *invocation, const json_t *request)
{
	if (json_object_get(request, "tag"))
		notice("no sample with that tag is among the worst that are kept");
	else if (json_object_get(request, "pid") || json_object_get(request, "type") ||
		 json_object_get(request, "group"))
		notice("no sample of those threads is among the worst that are kept");
	else if (range_is_asked(request))
		range_notice_empty(request);
	else
		notice("no sampler or phase that matches has a sample%s\n"
		       "'statctl get' shows those that there are",
		       json_object_get(request, "over") ? " in that time" : "");
	nothing_explain_hidden(invocation);
}

static void answer_done(struct worst_answer *answer)
{
	json_decref(answer->request);
	json_decref(answer->reply);
	json_decref(answer->medians);
}

static void print_list(const struct invocation *invocation, const struct worst_answer *answer)
{
	bool csv = option_given(invocation, "csv");
	struct range_cover cover = { 0 };

	worst_print_list(stdout, csv ? WORST_CSV : WORST_TABLE, answer->rows, answer->medians);
	range_cover_add(&cover, answer->reply);
	if (json_array_size(answer->rows) == 0)
		notice_none(invocation, answer->request);
	else if (!csv)
		range_cover_print(&cover, stdout);
	range_cover_warn(&cover);
}

static int run_worst(const struct invocation *invocation)
{
	struct worst_answer answer = { 0 };
	int status =
		make_request(invocation, "limit", 10, option_given(invocation, "explain"), &answer);

	if (status == 0)
		status = invocation->json ? ask_json(invocation, answer.request)
					  : ask_samples(invocation, &answer);
	if (status == 0 && !invocation->json)
		print_list(invocation, &answer);
	answer_done(&answer);
	return status;
}

/* Notes in the row for how long its cgroup was throttled in the seconds that it overlapped. */
static int add_throttling(const struct invocation *invocation, json_t *row)
{
	double end = row_number(row, "time");
	json_t *reply = NULL,
	       *request = json_pack("{s:s, s:s, s:s, s:s, s:f, s:f}", "op", "get", "match",
				    "os.throttled", "app", row_text(row, "app"), "user",
				    row_text(row, "user"), "since",
				    end - row_number(row, "value") / 1e9, "until", end + 1e-6);
	struct connection *connection = NULL;
	int status = ask_open(invocation, &connection);
	json_t *over = NULL, *series;
	size_t i;

	if (status == 0)
		status = ask_on(connection, request, &reply);
	json_array_foreach(json_object_get(reply, "rows"), i, series)
		if (!over ||
		    strcmp(row_text(series, "systemd_unit"), row_text(row, "systemd_unit")) == 0)
			over = row_over(series, RANGE);
	if (row_number(over, "sum") > 0)
		(void)json_object_set_new(row, "throttled",
					  json_pack("{s:O, s:O, s:O}", "ns",
						    json_object_get(over, "sum"), "from",
						    json_object_get(over, "from"), "to",
						    json_object_get(over, "to")));
	connection_close(connection);
	json_decref(request);
	json_decref(reply);
	return status;
}

static int save_trace(const json_t *row, const char *path)
{
	json_t *trace = parts_trace(row);
	int status = 0;

	if (strcmp(path, "-") == 0)
		reply_print_json(stdout, trace);
	else if (json_dump_file(trace, path, JSON_COMPACT) < 0)
		status = fail("cannot write to %s: %m", path);
	json_decref(trace);
	return status;
}

/* The reply with just that row, which gains what the text would have said. */
static void print_json(const struct worst_answer *answer, json_t *row)
{
	cause_add_to_row(row, answer->medians);
	(void)json_object_set_new(answer->reply, "rows", json_pack("[O]", row));
	reply_print_json(stdout, answer->reply);
}

static int show_parts(const struct invocation *invocation, const struct worst_answer *answer)
{
	size_t rank = (size_t)row_number(answer->request, "limit"),
	       n = json_array_size(answer->rows);
	const char *path = option_value(invocation, "output");
	json_t *row = json_array_get(answer->rows, rank - 1);
	struct range_cover cover = { 0 };

	range_cover_add(&cover, answer->reply);
	range_cover_warn(&cover);
	if (n == 0)
		notice_none(invocation, answer->request);
	if (!row)
		return n == 0 ? EXIT_FAILURE
			      : fail("--rank: only %zu sample%s kept", n, n == 1 ? " is" : "s are");
	if (json_is_array(json_object_get(row, "parts")) && add_throttling(invocation, row) != 0)
		return EXIT_FAILURE;
	if (path && save_trace(row, path) != 0)
		return EXIT_FAILURE;
	if (invocation->json)
		print_json(answer, row);
	else if (!path || strcmp(path, "-") != 0)
		worst_print_parts(stdout, row, answer->medians, text_columns(stdout));
	return EXIT_SUCCESS;
}

static int run_explain(const struct invocation *invocation)
{
	struct worst_answer answer = { 0 };
	int status = make_request(invocation, "rank", 1, true, &answer);

	/* A sampler's values may be larger, but it has no parts. */
	(void)json_object_set_new(answer.request, "kind", json_string("phase"));
	if (status == 0)
		status = ask_samples(invocation, &answer);
	if (status == 0 && json_array_size(answer.rows) == 0) {
		(void)json_object_del(answer.request, "kind");
		json_decref(answer.reply);
		answer.reply = NULL;
		status = ask_samples(invocation, &answer);
	}
	if (status == 0)
		status = show_parts(invocation, &answer);
	answer_done(&answer);
	return status;
}

const struct command command_worst = {
	.name = "worst",
	.usage = "[PATTERN...]",
	.summary = "List the largest samples, with their time, thread and tag",
	.description =
		"Lists the largest samples of the samplers and phases that match, largest first. "
		"The daemon keeps the largest of each second and ten for each minute, also of "
		"programs that have ended. A tag is the number that the program gave to "
		"statd_end_tagged() or statd_sample_tagged().\n",
	.examples = "# The ten worst requests of the last hour, and why\n"
		    "statctl worst request -x 'request.*' --since -1h --explain\n",
	.options =
		(const struct command_option[]){
			{ "limit", 'n', "N", "List N of them (10)" },
			{ "tag", 't', "N", "Only those with this tag" },
			{ "explain", 'e', NULL, "Add each phase's main cause" },
			{ "csv", 0, NULL, "Print CSV, with Unix times and unscaled numbers" },
			{ 0 },
		},
	.selection = SELECTION,
	.max_args = ARGS_ANY,
	.run = run_worst,
};

const struct command command_explain = {
	.name = "explain",
	.usage = "PATTERN...",
	.summary = "Take the slowest phase apart, and name its main cause",
	.description =
		"Draws the slowest sample of a phase as a waterfall: the phases inside it, on its "
		"thread or with its tag; its thread's states; and the pauses and stalls that it "
		"overlapped. The last line names the main cause, and compares it with its "
		"median.\n",
	.examples = "statctl explain request\n"
		    "# One request of those that 'statctl worst' lists, also for ui.perfetto.dev\n"
		    "statctl explain request --tag 4711 -o slow.pftrace\n",
	.options =
		(const struct command_option[]){
			{ "tag", 't', "N", "The slowest with this tag" },
			{ "rank", 'r', "N", "The Nth slowest, as 'statctl worst' lists them" },
			{ "output", 'o', "FILE", "Also save it as a trace for Perfetto" },
			{ 0 },
		},
	.rules =
		(const struct option_rule[]){
			{ "output=-", RULE_EXCLUDES, "json", "only the trace is written" }, { 0 } },
	.selection = SELECTION,
	.min_args = 1,
	.max_args = ARGS_ANY,
	.run = run_explain,
};
