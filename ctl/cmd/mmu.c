/* ctl/cmd/mmu.c: statctl mmu, which shows the MMU of running programs or of files of pauses. */
#include "ctl/render/mmu.h"
#include "base/units.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/client/file_reply.h"
#include "ctl/client/nothing.h"
#include "ctl/client/pause_file.h"
#include "ctl/client/row.h"
#include "ctl/cmd/report.h"
#include "ctl/render/range.h"
#include "proto/mmu_curve.h"

#include <stdlib.h>
#include <string.h>

#define LIVE_CURVE_LONGEST (10 * NS_PER_SECOND)

struct mmu_choices {
	uint64_t windows[MMU_WINDOWS_MAX];
	size_t n_windows;
	bool curve, csv, details;
	const char *file, *html;
};

static int add_window(const struct invocation *invocation, struct mmu_choices *choices,
		      const char *text)
{
	int64_t ns;

	if (units_parse_duration(text, &ns) < 0 || ns < 1 || ns > MMU_WINDOW_MAX_NS)
		return fail_usage(
			invocation,
			"--window: expected lengths from 1ns to 365d, such as 1ms,1s, not '%s'",
			text);
	if (choices->n_windows == MMU_WINDOWS_MAX)
		return fail_usage(invocation, "--window: at most %d can be given", MMU_WINDOWS_MAX);
	choices->windows[choices->n_windows++] = (uint64_t)ns;
	return 0;
}

static int read_windows(const struct invocation *invocation, struct mmu_choices *choices)
{
	size_t position = 0;
	const char *value;
	int status = 0;

	while (status == 0 && (value = option_next(invocation, "window", &position))) {
		char *copy = must(strdup(value)), *rest = copy;

		while (status == 0 && rest)
			status = add_window(invocation, choices, strsep(&rest, ","));
		free(copy);
	}
	choices->n_windows = mmu_windows_sort(choices->windows, choices->n_windows);
	return status;
}

static bool is_page_alone(const struct mmu_choices *choices)
{
	return choices->html && strcmp(choices->html, "-") == 0;
}

static int read_choices(const struct invocation *invocation, struct mmu_choices *ret)
{
	size_t position = 0;
	const char *over = option_next(invocation, "over", &position);
	int status;

	*ret = (struct mmu_choices){
		.curve = option_given(invocation, "curve"),
		.csv = option_given(invocation, "csv"),
		.details = option_given(invocation, "details"),
		.file = option_next(invocation, "file", &(size_t){ 0 }),
		.html = option_value(invocation, "html"),
	};
	if (invocation->n_args && !ret->file)
		return fail_usage(invocation, "unexpected '%s'; to read a file, give --file %s",
				  invocation->args[0], invocation->args[0]);
	if (ret->file && over &&
	    (strcmp(over, "total") != 0 || option_next(invocation, "over", &position)))
		return fail_usage(invocation, "--over: a file has one row, over its whole length");
	if (ret->curve && option_given(invocation, "window") && (ret->csv || invocation->json))
		return fail_usage(invocation,
				  "--curve would only choose the windows, as --window does");
	status = read_windows(invocation, ret);
	if (status == 0 && ret->curve && ret->n_windows == 1)
		return fail_usage(invocation,
				  "a curve needs two windows or more; or leave out --window");
	return status;
}

static bool is_usual(const json_t *entry)
{
	for (size_t i = 0; i < MMU_USUAL_WINDOWS; i++)
		if (row_number(entry, "window_ns") == (double)mmu_usual_windows[i])
			return true;
	return false;
}

/* Under a curve, the usual windows say enough. One of the others may be the inexact one. */
static void keep_usual_windows(json_t *figures)
{
	json_t *list = json_object_get(figures, "mmu");

	for (size_t i = json_array_size(list); i-- > 0;)
		if (!is_usual(json_array_get(list, i)))
			(void)json_array_remove(list, i);
}

static void show_in_full(const struct mmu_choices *choices, const json_t *reply)
{
	json_t *row, *figures;
	const char *horizon;
	size_t i, n_shown = 0;

	json_array_foreach(json_object_get(reply, "rows"), i, row) {
		json_object_foreach(json_object_get(row, "over"), horizon, figures) {
			if (n_shown++)
				(void)putchar('\n');
			mmu_show_title(stdout, row, horizon);
			if (choices->curve)
				mmu_show_curve(stdout, row, horizon, text_columns(stdout));
			if (choices->curve && !choices->n_windows && !choices->details)
				keep_usual_windows(figures);
			mmu_show_windows(stdout, reply, row, horizon);
		}
	}
}

static void show(const struct mmu_choices *choices, const json_t *reply)
{
	const json_t *rows = json_object_get(reply, "rows");
	bool is_single = json_array_size(rows) == 1 &&
			 json_object_size(json_object_get(json_array_get(rows, 0), "over")) == 1;

	if (choices->csv)
		mmu_show_csv(stdout, reply);
	else if (choices->curve || choices->details || is_single)
		show_in_full(choices, reply);
	else
		mmu_show_table(stdout, reply, NULL);
}

static int run_live(const struct invocation *invocation, const struct mmu_choices *choices)
{
	struct mmu_choices asked = *choices;
	json_t *request, *reply = NULL, *windows;
	int status = selection_request(invocation, "mmu", &request);

	if (status)
		return status;
	if (asked.curve && !asked.n_windows)
		asked.n_windows =
			mmu_curve_windows(MMU_CURVE_SHORTEST, LIVE_CURVE_LONGEST, asked.windows);
	if (asked.n_windows) {
		(void)json_object_set_new(request, "windows", windows = must(json_array()));
		for (size_t i = 0; i < asked.n_windows; i++)
			(void)json_array_append_new(windows,
						    json_integer((json_int_t)asked.windows[i]));
	}
	if (!invocation->json && !option_given(invocation, "over") &&
	    !option_given(invocation, "for") && !range_is_asked(request))
		(void)json_object_set_new(request, "over", json_pack("[s]", "total"));
	status = ask(invocation, request, &reply);
	if (reply) {
		range_spread_points(reply);
		show(choices, reply);
		if (!json_array_size(json_object_get(reply, "rows")) && range_is_asked(request))
			range_notice_empty(request);
		else if (!json_array_size(json_object_get(reply, "rows")))
			notice("no program that is selected declares a STATD_PAUSE or STATD_STALL "
			       "phase");
		if (!json_array_size(json_object_get(reply, "rows")))
			nothing_explain_hidden(invocation);
	}
	json_decref(reply);
	json_decref(request);
	return status;
}

static int save_page(const struct mmu_choices *choices, const struct pause_runs *file,
		     json_t *warnings)
{
	struct file_query query = {
		.path = choices->file, .warnings = warnings, .curve = true, .pause_list = true
	};
	json_t *reply = file_reply(file, &query);
	const json_t *row = json_array_get(json_object_get(reply, "rows"), 0);
	int r = report_save_mmu(reply, row_text(row, "app"), choices->html);

	json_decref(reply);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void show_file(const struct invocation *invocation, const struct mmu_choices *choices,
		      const struct pause_runs *file, json_t *warnings)
{
	struct file_query query = { .path = choices->file,
				    .warnings = warnings,
				    .windows = choices->windows,
				    .n_windows = choices->n_windows,
				    .curve = choices->curve && !choices->n_windows };
	json_t *reply = file_reply(file, &query);

	if (invocation->json)
		reply_print_json(stdout, reply);
	else
		show(choices, reply);
	json_decref(reply);
}

/* Each --file, and what a shell's pattern put after one. Returns how many. */
static size_t list_files(const struct invocation *invocation, const char ***ret)
{
	const char **paths =
		must(calloc(invocation->n_given + (size_t)invocation->n_args + 1, sizeof(*paths)));
	size_t n = 0, position = 0;

	while ((paths[n] = option_next(invocation, "file", &position)))
		n++;
	for (int i = 0; i < invocation->n_args; i++)
		paths[n++] = invocation->args[i];
	*ret = paths;
	return n;
}

static int show_files(const struct invocation *invocation, const struct mmu_choices *choices,
		      const struct pause_runs *file, const char *name)
{
	json_t *warnings = must(json_array()), *warning;
	int status = EXIT_SUCCESS;
	const char *text;
	size_t i;

	while ((text = log_reader_next_warning(file->reader)))
		(void)json_array_append_new(warnings, json_string(text));
	if (!is_page_alone(choices))
		show_file(invocation, choices, file, warnings);
	(void)fflush(stdout);
	json_array_foreach(warnings, i, warning)
		notice("%s: %s", name, json_string_value(warning));
	if (choices->html)
		status = save_page(choices, file, warnings);
	json_decref(warnings);
	return status;
}

static int run_file(const struct invocation *invocation, const struct mmu_choices *choices)
{
	const char **paths;
	size_t n = list_files(invocation, &paths);
	char *name = n > 1 ? text_format("%s and %zu more", pause_file_name(paths[0]), n - 1)
			   : text_format("%s", pause_file_name(paths[0]));
	struct pause_runs file;
	int status = EXIT_SUCCESS;

	pause_runs_init(&file, option_given(invocation, "no-safepoints"));
	for (size_t i = 0; status == 0 && i < n; i++)
		status = pause_file_read(&file, paths[i]);
	if (status == 0 && pause_runs_finish(&file) < 0)
		status = fail("%s: %s", name, log_reader_error(file.reader));
	if (status == 0)
		status = show_files(invocation, choices, &file, name);
	pause_runs_done(&file);
	free(name);
	free(paths);
	return status;
}

static int run_mmu(const struct invocation *invocation)
{
	struct mmu_choices choices;
	int status = read_choices(invocation, &choices);

	if (status)
		return status;
	return choices.file ? run_file(invocation, &choices) : run_live(invocation, &choices);
}

static const struct command_option options[] = {
	{ "window", 'w', "TIME,...",
	  "The lengths of window (default: 2ms to 1s, and any that the daemon is set to keep)" },
	{ "curve", 0, NULL, "Draw MMU against the length of the window" },
	{ "details", 0, NULL,
	  "Show each row in full: when its worst windows were, and in what phase" },
	{ "csv", 0, NULL, "Print CSV: a line for each row and window" },
	{ "file", 'f', "FILE...",
	  "Read the pauses from FILE ('-' is standard input), with no daemon" },
	{ "no-safepoints", 0, NULL, "With --file: leave out a JVM's safepoints" },
	{ "html", 0, "FILE", "With --file: also save a page with the curve and the pauses" },
	{ 0 },
};

static const struct option_rule rules[] = {
	{ "html", RULE_NEEDS, "file", "for running programs, there is 'statctl report -o FILE'" },
	{ "no-safepoints", RULE_NEEDS, "file", "for a running JVM, give it to 'statctl attach'" },
	{ "file", RULE_EXCLUDES, "dir app user pid type group by for since until step",
	  "a file has one row, over its whole length" },
	{ "details", RULE_EXCLUDES, "csv json", "those always have the details" },
	{ "curve", RULE_EXCLUDES, "since until step", "the history has only the kept windows" },
	{ "html=-", RULE_EXCLUDES, "csv json details window", "only the page is written" },
	{ "type group", RULE_NEEDS, "by=thread by=type by=group",
	  "a process's pauses stop all of its threads" },
	{ 0 },
};

const struct command command_mmu = {
	.name = "mmu",
	.usage = "",
	.summary = "Show how much running time the worst pauses leave",
	.description =
		"MMU, minimum mutator utilisation, is the least share of time that a program was "
		"free to run in any window of a given length. 70 % at 10 ms means that no 10 ms "
		"held more than 3 ms of pauses. BMU is the least MMU of that window and the "
		"longer ones.\n"
		"A process stands during its STATD_PAUSE phases, and a thread also during its own "
		"STATD_STALL phases. Rows are by process and over the total, unless --by, --over "
		"or --for says otherwise.\n"
		"--file reads the GC log of a JVM (java -Xlog:gc*, or Java 8's -Xloggc), of Go "
		"(GODEBUG=gctrace=1) or of Node (--trace-gc), compressed or not; or CSV "
		"with the columns start,end or start,duration and, if you like, phase. Bare "
		"numbers are seconds unless the header names a unit, as start_ns does.\n",
	.examples = "statctl mmu\n"
		    "# Which threads stand, in the next 5 seconds\n"
		    "statctl mmu --by thread --for 5s\n"
		    "statctl mmu --window 1ms,16ms,1s --over 1m\n"
		    "# When in the last day the worst pauses were\n"
		    "statctl mmu --since -1d --step 1h\n"
		    "# A JVM's log, as a curve and as a page\n"
		    "statctl mmu --file gc.log --curve --html gc.html\n"
		    "statctl mmu --file gc.log*\n",
	.options = options,
	.rules = rules,
	.selection =
		SELECT_THREADS | SELECT_BY | SELECT_OVER | SELECT_FOR | SELECT_RANGE | SELECT_STEP,
	.max_args = ARGS_ANY,
	.run = run_mmu,
};
