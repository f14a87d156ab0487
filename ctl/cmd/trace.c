/* ctl/cmd/trace.c: `statctl trace`, which follows a trace until its time or Ctrl-C ends it. */
#include "base/units.h"
#include "ctl/cli/interrupt.h"
#include "ctl/cli/progress.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/cmd/commands.h"
#include "ctl/render/range.h"
#include "ctl/trace/output.h"
#include "ctl/trace/record.h"
#include "ctl/trace/session.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROGRESS_MS 100
#define LONGEST_LAST_NS (30 * 86400e9)

struct follower {
	struct trace_session *session;
	int64_t for_ns; /* Or 0. */
	bool is_past;
	bool quiet;
	bool has_started;
	bool has_stopped;
	bool shows_progress;
	struct progress progress;
};

static void show_progress(struct follower *follower)
{
	const struct session_state *state = session_state(follower->session);
	char delivered[UNITS_SIZE], lost[UNITS_SIZE];
	double fraction = -1;

	if (follower->for_ns)
		fraction = (double)(monotonic_ns() - (int64_t)state->started_ns) /
			   (double)follower->for_ns;
	progress_show(&follower->progress, fraction < 1 ? fraction : 1, "%s records, %s lost",
		      units_integer(delivered, (int64_t)state->totals->delivered),
		      units_integer(lost, (int64_t)state->totals->all_lost));
}

static void note_start(struct follower *follower)
{
	char text[UNITS_SIZE];

	follower->has_started = true;
	if (follower->quiet || follower->is_past)
		return;
	if (follower->for_ns)
		notice("tracing for %s", units_duration(text, (double)follower->for_ns));
	else
		notice("tracing; Ctrl-C ends it");
}

/* Returns false if what reads our output has gone, as `head` does, while nothing was written. */
static bool wait_for_more(const struct follower *follower)
{
	struct pollfd fds[] = {
		{ .fd = session_fd(follower->session), .events = POLLIN },
		{ .fd = session_state(follower->session)->path ? -1 : STDOUT_FILENO },
	};

	(void)interrupt_poll(fds, 2, follower->shows_progress ? PROGRESS_MS : -1);
	return fds[1].revents == 0;
}

/* Returns false if the daemon has ended the trace before its time. */
static bool follow(struct follower *follower)
{
	const struct session_state *state = session_state(follower->session);

	while (session_step(follower->session)) {
		if (state->started_ns && !follower->has_started)
			note_start(follower);
		if (interrupted() && !follower->has_stopped) {
			session_stop(follower->session);
			follower->has_stopped = true;
		}
		if (follower->has_started && follower->shows_progress)
			show_progress(follower);
		if (!wait_for_more(follower))
			break;
	}
	progress_clear(&follower->progress);
	return !state->ended_ns || follower->is_past || follower->has_stopped ||
	       (follower->for_ns && state->started_ns &&
		state->ended_ns >= state->started_ns + (uint64_t)follower->for_ns);
}

/* Narrows the flight recorder's past to --since and --until, which the records do not go by. */
static void narrow_to_range(json_t *request, int64_t *last_ns)
{
	const json_t *where = json_object_get(request, "where");
	double since = row_number(request, "since"), until = row_number(request, "until");
	double offset = (double)output_origin().wall_offset_ns;
	char *text = where ? text_format("(%s) and ", json_string_value(where)) : NULL;

	text_append(&text, "time_ns >= %.0f", fmax(since * 1e9 - offset, 0));
	if (!isnan(until))
		text_append(&text, " and time_ns < %.0f", fmin(until * 1e9 - offset, 9e18));
	if (*last_ns == 0)
		*last_ns = (int64_t)fmin((wall_seconds() - since) * 1e9, LONGEST_LAST_NS) +
			   NS_PER_SECOND;
	(void)json_object_set_new(request, "where", json_string(text));
	(void)json_object_del(request, "since");
	(void)json_object_del(request, "until");
	free(text);
}

static int add_options(const struct invocation *invocation, json_t *request,
		       struct follower *follower)
{
	const char *where = option_value(invocation, "where");
	int64_t last_ns = 0;
	int status = option_duration(invocation, "last", &last_ns);

	if (status == 0)
		status = option_duration(invocation, "for", &follower->for_ns);
	if (status != 0)
		return status;
	if (where && json_object_set_new(request, "where", json_string(where)) < 0)
		return fail_usage(invocation, "--where is not UTF-8");
	if (range_is_asked(request))
		narrow_to_range(request, &last_ns);
	if (last_ns)
		json_object_set_new(request, "last", json_real((double)last_ns / NS_PER_SECOND));
	follower->is_past = last_ns != 0;
	return 0;
}

static bool output_is_file(void)
{
	struct stat status;

	return fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode);
}

static int run_trace(const struct invocation *invocation)
{
	const struct session_options options = { .dir = invocation->dir,
						 .format_option = "format",
						 .path_option = "output",
						 .fd = STDOUT_FILENO,
						 .json = invocation->json,
						 .advise = true };
	struct follower follower = { .quiet = option_given(invocation, "quiet") };
	json_t *request = NULL;
	bool whole;
	int status;

	if (record_is_asked(invocation))
		return record_run(invocation);
	status = selection_request(invocation, "trace", &request);
	if (status == 0)
		status = add_options(invocation, request, &follower);
	if (status == 0)
		status = session_open(invocation, &options, request, &follower.session);
	json_decref(request);
	if (status != 0)
		return status;

	interrupt_catch();
	/* On the terminal, even through a pipeline, the records would run into the line of
	 * progress. */
	follower.shows_progress = !follower.quiet && isatty(STDERR_FILENO) &&
				  (session_state(follower.session)->path || output_is_file());
	whole = follow(&follower);
	status = session_close(follower.session, follower.quiet);
	return status == 0 && !whole ? fail("the daemon is exiting, so the trace ends here")
				     : status;
}

static const struct command_option options[] = {
	{ "where", 0, "EXPR", "Only records for which this holds" },
	{ "format", 0, "FORMAT",
	  "json, perfetto or ctf. The default is json, unless PATH ends in .pftrace or .ctf" },
	{ "output", 'o', "PATH", "Write there, not to standard output; for ctf, a directory" },
	{ "quiet", 'q', NULL, "Do not say when the trace begins and ends" },
	{ "last", 0, "TIME", "Print this much of the past from the flight recorder, and end" },
	{ "record", 0, NULL, "Have the flight recorder keep what matches from now on" },
	{ "no-record", 0, NULL, "Stop that; what it holds stays" },
	{ "recording", 0, NULL, "Show what the flight recorder keeps" },
	{ 0 },
};

static const struct option_rule rules[] = {
	RULE_ONLY_ONE("record no-record recording"),
	{ "record no-record recording", RULE_EXCLUDES,
	  "for last since until where format output type group quiet", NULL },
	{ "recording", RULE_EXCLUDES, "ARGUMENT exclude app user pid", "it shows all the rules" },
	{ "last", RULE_EXCLUDES, "for", "it reads the past" },
	{ "json", RULE_EXCLUDES, "format=perfetto format=ctf", NULL },
	{ 0 },
};

const struct command command_trace = {
	.name = "trace",
	.usage = "[PATTERN...]",
	.summary = "Show events, phases, state changes and writes one by one",
	.description =
		"Switches on whatever matches, in running programs and in those that start later, "
		"and prints each record in order of time until Ctrl-C or --for ends it. With no "
		"pattern it traces everything. Programs never wait for a trace: what cannot be "
		"delivered is counted in a line {\"lost\":N,...}.\n"
		"--where compares fields, labels, or one of name, kind, app, pid, tid and thread, "
		"by == != < <= > >= and by ~ !~ with a glob. Join comparisons with and, or, not "
		"and parentheses. A number may have a unit. A phase has the fields start_ns, "
		"end_ns and duration_ns; a change of state from, to and from_duration_ns; a "
		"write, value.\n",
	.examples = "# Large carriers, as they are made\n"
		    "statctl trace carrier.create --where 'size > 64KiB'\n"
		    "# Five seconds of everything, for ui.perfetto.dev\n"
		    "statctl trace --for 5s -o db.pftrace --app db\n"
		    "# Keep the collector's phases, and look back after a bad pause\n"
		    "statctl trace --record gc\n"
		    "statctl trace --last 10s --where 'duration_ns > 2ms'\n",
	.options = options,
	.rules = rules,
	.selection = SELECT_SERIES | SELECT_THREADS | SELECT_FOR | SELECT_RANGE,
	.max_args = ARGS_ANY,
	.run = run_trace,
};
