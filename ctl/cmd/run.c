/* ctl/cmd/run.c: `statctl run`, which runs a program under a private daemon and reports on it. */
#include "ctl/check/doubt.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/cmd/attach_run.h"
#include "ctl/cmd/commands.h"
#include "ctl/cmd/report.h"
#include "ctl/profile/profiler.h"
#include "ctl/run/preload.h"
#include "ctl/run/private.h"
#include "ctl/run/summary.h"
#include "ctl/trace/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MESSAGE_SIZE 1024
#define MOST_RUNS 10000

struct run {
	struct summary summary;
	json_t *selection;
	struct condition *conditions;
	struct verdict *verdicts;
	char *title;
	char *preload;
	const char *path; /* Of --output, or NULL. */
	FILE *out;	  /* NULL until the first report. */
	/* With --repeat --json, the runs so far. They are printed at the end, as the program may
	 * write to the same place. */
	bool collects;
	struct buffer saved;
	bool has_failed; /* A check, a trace or a report has. */
};

static int read_conditions(const struct invocation *invocation, struct run *run)
{
	char why[CONDITION_WHY_SIZE];
	size_t position = 0;
	const char *text;

	run->conditions = must(calloc(invocation->n_given + 1, sizeof(*run->conditions)));
	run->verdicts = must(calloc(invocation->n_given + 1, sizeof(*run->verdicts)));
	while ((text = option_next(invocation, "check", &position)))
		if (condition_parse(text, &run->conditions[run->summary.n_checks++], why) < 0)
			return fail_usage(invocation, "--check: bad expression '%s': %s", text,
					  why);
	return 0;
}

/* Finds out before a long run, not after it, and leaves an earlier report as it is until then. */
static int check_writable(const char *path)
{
	struct stat info;
	int fd;

	if (!path || strcmp(path, "-") == 0)
		return 0;
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd >= 0) {
		(void)close(fd);
		(void)unlink(path);
		return 0;
	}
	if (errno == EEXIST && stat(path, &info) == 0 && S_ISDIR(info.st_mode))
		errno = EISDIR;
	else if (errno == EEXIST && access(path, W_OK) == 0)
		return 0;
	return fail("cannot write %s: %m", path);
}

static int prepare(const struct invocation *invocation, struct run *run)
{
	char message[MESSAGE_SIZE];
	int64_t n_runs = 1;
	int status = selection_request(invocation, "get", &run->selection);

	run->path = option_value(invocation, "output");
	run->collects = invocation->json && option_given(invocation, "repeat");
	if (status == 0)
		status = option_integer(invocation, "repeat", 1, MOST_RUNS, &n_runs);
	if (status == 0)
		status = selection_add_patterns(invocation, "match", run->selection);
	if (status == 0)
		status = read_conditions(invocation, run);
	if (status == 0)
		status = check_writable(run->path);
	if (status == 0)
		status = check_writable(option_value(invocation, "html"));
	if (status)
		return status;
	if (option_given(invocation, "preload") &&
	    preload_prepare(invocation->args[0], &run->preload, message, sizeof(message)) < 0)
		return fail("%s", message);
	for (int i = 0; i < invocation->n_args; i++)
		text_append(&run->title, "%s%s", i ? " " : "", invocation->args[i]);
	(void)json_object_set_new(run->selection, "final", json_true());
	if (!invocation->json)
		(void)json_object_set_new(run->selection, "over", json_pack("[s]", "total"));
	run->summary.n_runs = (size_t)n_runs;
	run->summary.title = run->title;
	run->summary.selection = run->selection;
	run->summary.conditions = run->conditions;
	run->summary.verdicts = run->verdicts;
	return 0;
}

/* Whether every check is OK. They take the report's options, but for those that only hide rows. */
static bool judge(struct run *run, struct connection *connection)
{
	json_t *selection = json_copy(run->selection);
	char *doubt = run->summary.n_checks ? doubt_ask_run(connection) : NULL;
	bool all_ok = true;

	(void)json_object_del(selection, "match");
	(void)json_object_del(selection, "no_zeros");
	for (size_t i = 0; i < run->summary.n_checks; i++) {
		struct verdict *verdict = &run->verdicts[i];

		verdict_done(verdict);
		*verdict = verdict_ask(connection, &run->conditions[i], LEVEL_CRITICAL,
				       &(struct scope){ selection, SCOPE_RUN, doubt });
		all_ok &= verdict->level == LEVEL_OK;
		if (verdict->level != LEVEL_OK && run->path)
			notice("check %s: %s", level_name(verdict->level), verdict->text);
	}
	free(doubt);
	json_decref(selection);
	return all_ok;
}

static int open_output(struct run *run)
{
	if (!run->out)
		run->out = !run->path			 ? stderr
			   : strcmp(run->path, "-") == 0 ? stdout
							 : fopen(run->path, "we");
	return run->out ? 0 : fail("cannot write %s: %m", run->path);
}

static int collect_run(struct run *run, struct connection *connection)
{
	char *text = NULL;
	size_t size = 0;
	FILE *memory = must(open_memstream(&text, &size));
	int status = summary_save(&run->summary, connection, memory);

	if (fclose(memory) != 0)
		status = fail("cannot keep the run: %m");
	if (status == 0) {
		buffer_add_text(&run->saved, run->saved.size ? "," : "");
		buffer_add(&run->saved, text, size);
	}
	free(text);
	return status;
}

static int write_summary(struct run *run, struct connection *connection)
{
	int status;

	if (run->collects)
		return collect_run(run, connection);
	status = open_output(run);
	if (status)
		return status;
	if (run->summary.invocation->json) {
		status = summary_save(&run->summary, connection, run->out);
		(void)putc('\n', run->out);
	} else {
		status = summary_print(&run->summary, connection, run->out);
	}
	/* Before the next run writes to the same place. */
	if (fflush(run->out) == 0 || run->out == stdout || run->out == stderr)
		return status;
	clearerr(run->out);
	return fail("cannot write %s: %m", run->path);
}

static int close_output(struct run *run)
{
	int status = run->saved.size ? open_output(run) : 0;

	if (status == 0 && run->saved.size) {
		(void)fputs("{\"runs\":[", run->out);
		(void)fwrite(run->saved.data, 1, run->saved.size, run->out);
		(void)fputs("]}\n", run->out);
	}
	if (run->out && run->out != stdout && run->out != stderr &&
	    (ferror(run->out) | fclose(run->out)))
		return fail("cannot write %s: %m", run->path);
	return status;
}

static int write_page(const struct run *run, struct connection *connection, const char *path)
{
	json_t *selection = json_pack("{s:b, s:O*, s:O*, s:O*}", "final", true, "without",
				      json_object_get(run->selection, "without"), "match",
				      json_object_get(run->selection, "match"), "exclude",
				      json_object_get(run->selection, "exclude"));
	int r = path ? report_save(connection, selection, run->title, path) : 0;

	json_decref(selection);
	return r < 0 ? EXIT_FAILURE : 0;
}

static int report(struct run *run, const char *dir)
{
	const char *page = option_value(run->summary.invocation, "html");
	struct connection *connection;
	char why[CONNECTION_WHY_SIZE];
	bool failed;

	if (connection_open(dir, &connection, why) < 0)
		return fail("there is no report: the private daemon ended before the program did");
	failed = !judge(run, connection);
	failed |= write_summary(run, connection) != 0;
	failed |= write_page(run, connection, page) != 0;
	connection_close(connection);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Returns the program's exit status, or ours if it could not be run. */
static int measure(struct run *run, const char *dir)
{
	const struct invocation *invocation = run->summary.invocation;
	struct program program = { .argv = invocation->args, .dir = dir, .preload = run->preload };
	struct attach_run *attach = NULL;
	struct capture *capture = NULL;
	struct profiler *profiler = NULL;
	int status = option_given(invocation, "attach")
			     ? attach_run_start(invocation, &program, &attach)
			     : 0;

	if (status == 0)
		status = capture_start(invocation, dir, &capture);
	if (status == 0 && option_given(invocation, "profile"))
		profiler = profiler_start(dir, 0);
	if (status == 0)
		status = program_run(&program, &run->summary.ending);
	/* A closed pipe must not take the place of the program's status. */
	(void)signal(SIGPIPE, SIG_IGN);
	run->has_failed |= attach_run_finish(attach) != 0;
	profiler_finish(profiler);
	run->has_failed |= capture_finish(capture) != 0;
	if (status)
		return status;
	run->has_failed |= report(run, dir) != 0;
	return run->summary.ending.status;
}

/* Each run has a new daemon, and the signals that statctl was started with. */
static int measure_all(struct run *run)
{
	struct summary *summary = &run->summary;
	struct sigaction on_closed_pipe;
	int status = 0;

	(void)sigaction(SIGPIPE, NULL, &on_closed_pipe);
	for (; summary->run < summary->n_runs; summary->run++) {
		struct private_daemon *daemon = NULL;

		if (status || summary->ending.was_asked_to_stop) {
			notice("stopped after run %zu of %zu", summary->run, summary->n_runs);
			return status ? status : EXIT_FAILURE;
		}
		(void)sigaction(SIGPIPE, &on_closed_pipe, NULL);
		status = private_daemon_start(summary->invocation->dir, &daemon);
		if (status == 0)
			status = measure(run, private_daemon_dir(daemon));
		private_daemon_stop(daemon);
	}
	return status;
}

static void run_done(struct run *run)
{
	for (size_t i = 0; i < run->summary.n_checks; i++) {
		condition_done(&run->conditions[i]);
		verdict_done(&run->verdicts[i]);
	}
	free(run->conditions);
	free(run->verdicts);
	free(run->title);
	free(run->preload);
	buffer_done(&run->saved);
	json_decref(run->selection);
}

static int run_run(const struct invocation *invocation)
{
	struct run run = { .summary.invocation = invocation };
	int status = prepare(invocation, &run);

	if (status == 0)
		status = measure_all(&run);
	run.has_failed |= close_output(&run) != 0;
	run_done(&run);
	/* A shell leaves its loop on Ctrl-C only if the command died of it. */
	if (run.summary.ending.keyboard_interrupt) {
		(void)fflush(stdout);
		(void)raise(SIGINT);
	}
	return status ? status : run.has_failed;
}

static const struct command_option options[] = {
	{ "output", 'o', "FILE", "Write the report there; '-' is standard output" },
	{ "preload", 0, NULL,
	  "Measure a program that does not use libstatclient: its threads' states, "
	  "locks and allocations" },
	{ "attach", 0, NULL,
	  "Measure it and its children as 'statctl attach' does, from their start" },
	{ "node", 0, "NAME", "With --attach: the name of the Erlang node that it starts" },
	{ "no-safepoints", 0, NULL, "With --attach: leave out a JVM's safepoints" },
	{ "profile", 0, NULL, PROFILE_HELP },
	{ "check", 0, "EXPR...", "Exit 1 unless this holds, as in 'statctl check'" },
	{ "repeat", 0, "N", "Run it N times; with --json, save every run for 'statctl diff'" },
	{ "html", 0, "FILE", "Also save a page with plots" },
	{ "trace", 0, "PATTERN...", "Trace these events, phases, states and writes" },
	{ "trace-output", 0, "PATH", "Write the trace there, not to standard error" },
	{ "trace-format", 0, "FORMAT", "json, perfetto or ctf; by default as PATH's ending says" },
	{ "trace-where", 0, "EXPR", "Trace only where this holds, such as 'size > 4096'" },
	{ "match", 'm', "PATTERN...", "Report only the series that match" },
	{ 0 },
};

static const struct option_rule rules[] = {
	{ "trace-output trace-format trace-where", RULE_NEEDS, "trace", NULL },
	{ "node no-safepoints", RULE_NEEDS, "attach", NULL },
	{ "attach", RULE_EXCLUDES, "preload", "each would give its threads' states" },
	{ "repeat", RULE_EXCLUDES, "html trace", "each run would overwrite the last" },
	{ 0 },
};

const struct command command_run = {
	.name = "run",
	.usage = "-- PROGRAM [ARGUMENT...]",
	.summary = "Run a program under a private daemon, then report",
	.description = "Runs PROGRAM and, when it ends, reports on standard error what it and its "
		       "children measured, and why the slowest phases were slow. No daemon needs "
		       "to be running: a private one is started, and nothing of it is left "
		       "afterwards. Its directory is made on tmpfs, or inside --dir.\n"
		       "The program's input, output, signals and exit status are its own. If it "
		       "succeeds but a check or the report fails, the exit status is 1. With "
		       "--json, the report is {\"get\":...,\"states\":...,\"mmu\":...}, or with "
		       "--repeat {\"runs\":[...]}. 'statctl diff' compares two such files, and "
		       "get, check and report read one with --file.\n",
	.examples = "statctl run -- ./server\n"
		    "# A program that knows nothing of statd\n"
		    "statctl run --preload -- sort --parallel=2 -o sorted.txt big.txt\n"
		    "# Fail a CI job if pauses grow, and keep the figures\n"
		    "statctl run --check 'gc.pause:p99 < 5s' --json -o run.json -- ./server\n",
	.options = options,
	.rules = rules,
	.selection = SELECT_EXCLUDE | SELECT_BY | SELECT_WITHOUT | SELECT_NO_ZEROS,
	.min_args = 1,
	.max_args = ARGS_ANY,
	.args_are_program = true,
	.run = run_run,
};
