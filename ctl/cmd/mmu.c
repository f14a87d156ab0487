/* statctl mmu */
#include "ctl/render/mmu.h"
#include "base/units.h"
#include "ctl/cli/selection.h"
#include "ctl/client/ask.h"
#include "ctl/client/file_reply.h"
#include "ctl/client/pause_file.h"
#include "ctl/client/row.h"
#include "ctl/cmd/report.h"
#include "ctl/render/text.h"
#include "proto/mmu_curve.h"

#include <stdlib.h>
#include <string.h>

#define LIVE_CURVE_LONGEST (10 * NS_PER_SECOND)

struct choices {
	uint64_t windows[MMU_WINDOWS_MAX];
	size_t n_windows;
	bool curve, csv, details;
	const char *file, *html;
};

static int add_window(const struct invocation *invocation, struct choices *choices,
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

static int read_windows(const struct invocation *invocation, struct choices *choices)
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

static int check_file_options(const struct invocation *invocation)
{
	const struct command_option *option;

	for (unsigned i = 0; (option = selection_option(i)); i++) {
		if (!option->name || !option_given(invocation, option->name) ||
		    (strcmp(option->name, "over") == 0 &&
		     strcmp(option_value(invocation, "over"), "total") == 0))
			continue;
		return fail_usage(invocation,
				  "--%s is for running programs; a file has one row, over "
				  "its whole length",
				  option->name);
	}
	return 0;
}

static int read_choices(const struct invocation *invocation, struct choices *ret)
{
	int status;

	*ret = (struct choices){
		.curve = option_given(invocation, "curve"),
		.csv = option_given(invocation, "csv"),
		.details = option_given(invocation, "details"),
		.file = option_value(invocation, "file"),
		.html = option_value(invocation, "html"),
	};
	if (invocation->n_args)
		return fail_usage(invocation, "unexpected '%s'; to read a file, give --file %s",
				  invocation->args[0], invocation->args[0]);
	if (ret->html && !ret->file)
		return fail_usage(invocation, "--html needs --file; for running programs, there is "
					      "'statctl report -o FILE'");
	status = read_windows(invocation, ret);
	if (status == 0 && ret->curve && ret->n_windows == 1)
		return fail_usage(invocation,
				  "a curve needs two windows or more; or leave out --window");
	return status == 0 && ret->file ? check_file_options(invocation) : status;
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

static void show_in_full(const struct choices *choices, const json_t *reply)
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

static void show(const struct choices *choices, const json_t *reply)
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

static int run_live(const struct invocation *invocation, const struct choices *choices)
{
	struct choices asked = *choices;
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
	    !option_given(invocation, "for"))
		(void)json_object_set_new(request, "over", json_pack("[s]", "total"));
	status = ask(invocation, request, &reply);
	if (reply) {
		show(choices, reply);
		if (!json_array_size(json_object_get(reply, "rows")))
			notice("no program that is selected declares a STATD_PAUSE or STATD_STALL "
			       "phase");
		reply_notice_stale(reply);
	}
	json_decref(reply);
	json_decref(request);
	return status;
}

static int save_page(const struct choices *choices, const struct pausefile *file)
{
	struct pausefile_query query = { .path = choices->file, .curve = true, .pause_list = true };
	json_t *reply = pausefile_reply(file, &query);
	const json_t *row = json_array_get(json_object_get(reply, "rows"), 0);
	int r = report_save_mmu(reply, row_text(row, "app"), choices->html);

	json_decref(reply);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void show_file(const struct invocation *invocation, const struct choices *choices,
		      const struct pausefile *file)
{
	struct pausefile_query query = { .path = choices->file,
					 .windows = choices->windows,
					 .n_windows = choices->n_windows,
					 .curve = choices->curve && !choices->n_windows };
	json_t *reply = pausefile_reply(file, &query);

	if (invocation->json)
		reply_print_json(stdout, reply);
	else
		show(choices, reply);
	json_decref(reply);
}

static int run_file(const struct invocation *invocation, const struct choices *choices)
{
	const char *name = strcmp(choices->file, "-") == 0 ? "standard input" : choices->file;
	struct pausefile file;
	const json_t *warning;
	int status = EXIT_SUCCESS, r;
	size_t i;

	r = pausefile_load(&file, choices->file);
	if (r < 0) {
		status = fail("%s: %s", name, file.why);
		pausefile_done(&file);
		return status;
	}
	if (!choices->html || strcmp(choices->html, "-") != 0)
		show_file(invocation, choices, &file);
	(void)fflush(stdout);
	json_array_foreach(file.warnings, i, warning)
		notice("%s: %s", name, json_string_value(warning));
	if (choices->html)
		status = save_page(choices, &file);
	pausefile_done(&file);
	return status;
}

static int run_mmu(const struct invocation *invocation)
{
	struct choices choices;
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
	{ "file", 'f', "FILE",
	  "Read the pauses from FILE ('-' is standard input), with no daemon" },
	{ "html", 0, "FILE", "With --file: also save a page with the curve and the pauses" },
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
		"--file reads the GC log of a JVM (java -Xlog:gc*, or Java 8's -Xloggc), or CSV "
		"with the columns start,end or start,duration and, if you like, phase. Bare "
		"numbers are seconds unless the header names a unit, as start_ns does.\n",
	.examples = "statctl mmu\n"
		    "# Which threads stand, in the next 5 seconds\n"
		    "statctl mmu --by thread --for 5s\n"
		    "statctl mmu --window 1ms,16ms,1s --over 1m\n"
		    "# A JVM's log, as a curve and as a page\n"
		    "statctl mmu --file gc.log --curve --html gc.html\n",
	.options = options,
	.selection = SELECT_THREADS | SELECT_BY | SELECT_OVER | SELECT_FOR,
	.max_args = ARGS_ANY,
	.run = run_mmu,
};
