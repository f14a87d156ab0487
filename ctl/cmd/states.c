/* ctl/cmd/states.c: `statctl states`, which shows where threads spend their time. */
#include "ctl/cli/selection.h"
#include "ctl/client/ask.h"
#include "ctl/client/nothing.h"
#include "ctl/client/row.h"
#include "ctl/cmd/commands.h"
#include "ctl/render/range.h"
#include "ctl/render/shares.h"

#include <stdlib.h>

static void notice_gaps(const struct invocation *invocation, const json_t *request,
			const json_t *reply)
{
	const json_t *rows = json_object_get(reply, "rows");
	struct range_cover cover = { 0 };

	for (size_t i = 0; i < json_array_size(rows); i++)
		range_cover_add(&cover, row_over(json_array_get(rows, i), RANGE));
	range_cover_warn(&cover);
	if (json_array_size(rows) == 0 && range_is_asked(request))
		range_notice_empty(request);
	else if (json_array_size(rows) == 0)
		notice("no thread with states matches\n"
		       "a program marks them with statd_enter(); 'statctl run --preload' gives any "
		       "program some");
	if (json_array_size(rows) == 0)
		nothing_explain_hidden(invocation);
}

static int show_one_level(const struct invocation *invocation, const json_t *request)
{
	json_t *reply, *rows, *horizons;
	int status = ask(invocation, request, &reply);

	if (!reply)
		return status;
	range_spread_points(reply);
	rows = json_object_get(reply, "rows");
	horizons = row_horizons(json_array_get(rows, 0));
	if (option_given(invocation, "csv"))
		shares_print_csv(stdout, rows, horizons);
	else if (json_object_get(request, "step"))
		shares_print_grid(stdout, rows, RANGE, SIZE_MAX);
	else
		shares_print_list(stdout, rows, horizons);
	notice_gaps(invocation, request, reply);
	json_decref(horizons);
	json_decref(reply);
	return EXIT_SUCCESS;
}

/* Each level has its own connection, so that both measure the same interval. */
static int ask_both(const struct invocation *invocation, const json_t *request, json_t **threads,
		    json_t **types)
{
	struct connection *first = NULL, *second = NULL;
	json_t *by_type = json_copy((json_t *)request);
	int status = ask_open(invocation, &first);

	(void)json_object_set_new(by_type, "by", json_string("type"));
	if (status == 0)
		status = ask_open(invocation, &second);
	if (status == 0)
		status = ask_status(second, connection_send(second, by_type));
	if (status == 0)
		status = ask_on(first, request, threads);
	if (status == 0)
		status = ask_status(second, connection_receive(second, by_type, types));
	connection_close(second);
	connection_close(first);
	json_decref(by_type);
	return status;
}

static int show_threads_and_types(const struct invocation *invocation, const json_t *request)
{
	const char *horizon = selection_horizon(request, "total");
	json_t *threads = NULL, *types = NULL, *horizons = json_pack("[s]", horizon);
	int status = ask_both(invocation, request, &threads, &types);

	if (status == 0) {
		shares_print_grid(stdout, json_object_get(threads, "rows"), horizon, SIZE_MAX);
		if (json_array_size(json_object_get(threads, "rows")) > 0)
			(void)putchar('\n');
		shares_print_list(stdout, json_object_get(types, "rows"), horizons);
		notice_gaps(invocation, request, types);
	}
	json_decref(horizons);
	json_decref(types);
	json_decref(threads);
	return status;
}

static int run_states(const struct invocation *invocation)
{
	bool csv = option_given(invocation, "csv"), several;
	json_t *request;
	int status;

	status = selection_request(invocation, "states", &request);
	if (status)
		return status;
	several = option_given(invocation, "over") &&
		  json_array_size(json_object_get(request, "over")) != 1;
	if (!invocation->json && !option_given(invocation, "over") &&
	    !option_given(invocation, "for") && !range_is_asked(request))
		(void)json_object_set_new(request, "over", json_pack("[s]", "total"));
	if (range_is_asked(request) && !option_given(invocation, "by"))
		(void)json_object_set_new(request, "by", json_string("type"));
	if (invocation->json || csv || several || json_object_get(request, "by"))
		status = show_one_level(invocation, request);
	else
		status = show_threads_and_types(invocation, request);
	json_decref(request);
	return status;
}

static const struct command_option options[] = {
	{ "csv", 0, NULL, "Print CSV: a line for each thread and state" },
	{ 0 },
};

const struct command command_states = {
	.name = "states",
	.usage = "",
	.summary = "Show where threads spend their time",
	.description = "Shows each thread's share of time in each state, then each type of thread "
		       "with the time and entries of its states. With --by, it shows that level "
		       "alone, in full. The figures are totals, unless --over, --for or --since "
		       "asks for others. The history is kept by type.\n"
		       "ON CPU and CPU WAIT are the kernel's view: how long a thread ran, and how "
		       "long it was ready to but had no CPU. They tell a thread that works from "
		       "one that is preempted.\n",
	.examples = "statctl states\n"
		    "# Just the next second\n"
		    "statctl states --for 1s\n"
		    "# The time and entries of each worker\n"
		    "statctl states --type worker --by thread\n",
	.options = options,
	.selection =
		SELECT_THREADS | SELECT_BY | SELECT_OVER | SELECT_FOR | SELECT_RANGE | SELECT_STEP,
	.run = run_states,
};
