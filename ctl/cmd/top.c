/* ctl/cmd/top.c: `statctl top`, the full-screen view. */
#include "base/units.h"
#include "ctl/cli/selection.h"
#include "ctl/client/row.h"
#include "ctl/cmd/commands.h"
#include "ctl/top/session.h"
#include "proto/horizon.h"

#include <config.h>
#include <stdlib.h>
#include <unistd.h>

#define INTERVAL_MIN_NS (50 * NS_PER_MS)

static int show(const char *dir, json_t *selection, int64_t interval_ns)
{
#ifdef HAVE_CURSES
	if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
		return top_run(dir, selection, interval_ns);
	return fail("top needs a terminal; for a pipe or a file, use: statctl watch");
#else
	(void)dir, (void)selection, (void)interval_ns;
	return fail("this statctl was built without ncursesw, which top needs\n"
		    "use statctl watch, or install libncurses-dev and build again");
#endif
}

static int run(const struct invocation *invocation)
{
	int64_t interval_ns = NS_PER_SECOND;
	json_t *selection;
	int status = option_duration(invocation, "interval", &interval_ns);

	if (status == 0)
		status = selection_request(invocation, "get", &selection);
	if (status != 0)
		return status;
	if (interval_ns < INTERVAL_MIN_NS)
		status = fail_usage(invocation, "--interval: the shortest is 50ms");
	else if (option_given(invocation, "over") &&
		 json_array_size(json_object_get(selection, "over")) != 1)
		status = fail_usage(invocation, "--over: top takes one horizon");
	else if (option_given(invocation, "by") && strcmp(row_text(selection, "by"), "app") != 0 &&
		 !(HORIZONS_BELOW_APP & 1u << horizon_find(selection_horizon(selection, "10s"))))
		status = fail_usage(invocation, "--over: 1m to 10h are kept only by app");
	else
		status = show(invocation->dir, selection, interval_ns);
	json_decref(selection);
	return status;
}

const struct command command_top = {
	.name = "top",
	.usage = "[PATTERN...]",
	.summary = "Show threads, pauses and metrics, full screen",
	.description =
		"Three panes show the threads' states as stacked bars, MMU, and the metrics with "
		"rates, percentiles and sparklines. Patterns select the metrics. If the daemon "
		"goes away, top waits for it.\n"
		"It starts by app, over the last 10 s. Press ? for all the keys. The main ones:\n"
		"  Tab, arrows   choose a pane and a row\n"
		"  Enter, Esc    go down from app to process to thread, and back\n"
		"  w             show a metric's worst samples, and with Enter the parts of one\n"
		"  o, b          change the horizon and the level\n"
		"  s, /          sort and filter\n"
		"  Space, q      pause and quit\n",
	.examples = "# Everything\n"
		    "statctl top\n"
		    "# One app's collector, over the last minute\n"
		    "statctl top --app db --over 1m gc\n",
	.options =
		(const struct command_option[]){
			{ "interval", 'i', "TIME", "Renew the figures this often (default: 1s)" },
			{ 0 },
		},
	.no_json = true,
	.selection = SELECT_SERIES | SELECT_THREADS | SELECT_BY | SELECT_OVER | SELECT_WITHOUT,
	.max_args = ARGS_ANY,
	.run = run,
};
