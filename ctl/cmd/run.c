#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/cmd/commands.h"
#include "ctl/cmd/report.h"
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

struct run {
	struct summary summary;
	json_t *selection;
	struct condition *conditions;
	struct verdict *verdicts;
	char *title;
	char *preload;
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
	int status = selection_request(invocation, "get", &run->selection);

	if (status == 0)
		status = selection_add_patterns(invocation, "match", run->selection);
	if (status == 0)
		status = read_conditions(invocation, run);
	if (status == 0)
		status = check_writable(option_value(invocation, "output"));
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
	run->summary.title = run->title;
	run->summary.selection = run->selection;
	run->summary.conditions = run->conditions;
	run->summary.verdicts = run->verdicts;
	return 0;
}

static int judge(struct run *run, struct connection *connection, bool report_is_elsewhere)
{
	json_t *selection = json_pack("{s:b}", "final", true);
	int status = 0;

	for (size_t i = 0; i < run->summary.n_checks; i++) {
		struct verdict *verdict = &run->verdicts[i];

		*verdict = verdict_ask(connection, &run->conditions[i], LEVEL_CRITICAL, selection);
		if (verdict->level == LEVEL_OK)
			continue;
		status = EXIT_FAILURE;
		if (report_is_elsewhere)
			notice("check %s: %s", level_name(verdict->level), verdict->text);
	}
	json_decref(selection);
	return status;
}

static int write_summary(const struct run *run, struct connection *connection, const char *path)
{
	FILE *out;
	int status;

	if (!path || strcmp(path, "-") == 0)
		return summary_print(&run->summary, connection, path ? stdout : stderr);
	out = fopen(path, "we");
	if (!out)
		return fail("cannot write %s: %m", path);
	status = summary_print(&run->summary, connection, out);
	if ((ferror(out) | fclose(out)) && status == 0)
		status = fail("cannot write %s: %m", path);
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

static int report(const struct invocation *invocation, struct run *run, const char *dir)
{
	const char *path = option_value(invocation, "output");
	struct connection *connection;
	char why[CONNECTION_WHY_SIZE];
	bool failed;

	if (connection_open(dir, &connection, why) < 0)
		return fail("there is no report: the private daemon ended before the program did");
	failed = judge(run, connection, path != NULL) != 0;
	failed |= write_summary(run, connection, path) != 0;
	failed |= write_page(run, connection, option_value(invocation, "html")) != 0;
	connection_close(connection);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int measure(const struct invocation *invocation, struct run *run, const char *dir)
{
	struct program program = { invocation->args, dir, run->preload };
	struct capture *capture;
	int status = capture_start(invocation, dir, &capture), traced, reported;

	if (status)
		return status;
	status = program_run(&program, &run->summary.ending);
	/* A closed pipe must not take the place of the program's status. */
	(void)signal(SIGPIPE, SIG_IGN);
	traced = capture_finish(capture);
	if (status)
		return status;
	reported = report(invocation, run, dir);
	if (run->summary.ending.status)
		return run->summary.ending.status;
	return traced ? traced : reported;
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
	json_decref(run->selection);
}

static int run_run(const struct invocation *invocation)
{
	struct run run = { .summary.invocation = invocation };
	struct private_daemon *daemon = NULL;
	int status = prepare(invocation, &run);

	if (status == 0)
		status = private_daemon_start(invocation->dir, &daemon);
	if (status == 0)
		status = measure(invocation, &run, private_daemon_dir(daemon));
	private_daemon_stop(daemon);
	run_done(&run);
	/* A shell leaves its loop on Ctrl-C only if the command died of it. */
	if (run.summary.ending.keyboard_interrupt) {
		(void)fflush(stdout);
		(void)raise(SIGINT);
	}
	return status;
}

static const struct command_option options[] = {
	{ "output", 'o', "FILE", "Write the report there; '-' is standard output" },
	{ "preload", 0, NULL,
	  "Measure a program that does not use libstatclient: its threads' states, "
	  "locks and allocations" },
	{ "check", 0, "EXPR...", "Exit 1 unless this holds, as in 'statctl check'" },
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
	{ 0 },
};

const struct command command_run = {
	.name = "run",
	.usage = "-- PROGRAM [ARGUMENT...]",
	.summary = "Run a program under a private daemon, then report",
	.description =
		"Runs PROGRAM and, when it ends, reports on standard error what it and its "
		"children measured. No daemon needs to be running: a private one is started, and "
		"nothing of it is left afterwards. Its directory is made on tmpfs, or inside "
		"--dir.\n"
		"The program's input, output, signals and exit status are its own. If it succeeds "
		"but a check or the report fails, the exit status is 1. With --json, the report "
		"is {\"get\":...,\"states\":...,\"mmu\":...}, which 'statctl diff' compares.\n",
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
