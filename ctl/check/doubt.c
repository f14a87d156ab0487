/* ctl/check/doubt.c: finds in replies the signs that figures are stale or partial. */
#include "ctl/check/doubt.h"

#include "ctl/cli/text.h"
#include "ctl/client/row.h"

#include <stdlib.h>
#include <string.h>

/* Values under this have a bucket each. Above it, a bucket's middle is within its inverse. */
#define EXACT_SAMPLES 128

/* Drops that take nothing from a figure unless its row says so. Any other cause may. */
static const char *const harmless_drops[] = {
	"bad_environment", "connections",  "event_mismatch", "histograms",
	"http_refused",	   "http_timeout", "long_requests",  "pause_log",
	"queries",	   "trace_reader", "trace_writer",
};

static bool is_harmless(const char *cause)
{
	for (size_t i = 0; i < sizeof(harmless_drops) / sizeof(*harmless_drops); i++)
		if (strcmp(cause, harmless_drops[i]) == 0)
			return true;
	return false;
}

static char *lost_writes(const char *cause)
{
	return text_format("writes are missing: %s", cause);
}

char *doubt_of_reply(const json_t *reply)
{
	if (row_number(reply, "stale") > 0)
		return text_format("stale, as the daemon has yet to read some processes");
	return NULL;
}

char *doubt_of_row(const json_t *row, const json_t *over)
{
	const char *missing = row_text(over, "missing");

	if (row_is_disabled(row))
		return text_format("disabled, so writes are missed");
	if (strcmp(missing, "disabled") == 0)
		return text_format("it was disabled for a part of that time");
	return *missing ? lost_writes(missing) : NULL;
}

char *doubt_of_window(const json_t *row, const json_t *window)
{
	if (!json_object_get(window, "thread_value") &&
	    json_is_object(json_object_get(row, "worst_thread")))
		return text_format("threads stalled, and their MMU was not saved");
	if (json_is_false(json_object_get(window, "exact")) ||
	    json_is_false(json_object_get(window, "thread_exact")))
		return text_format("not exact, as pauses were missed");
	return NULL;
}

char *doubt_of_run(const json_t *run)
{
	const char *cause;
	json_t *count;

	json_object_foreach(json_object_get(run, "dropped"), cause, count)
		if (json_number_value(count) > 0 && !is_harmless(cause))
			return lost_writes(cause);
	if (row_number(run, "clients") > 0)
		return text_format("a process of the program was still running");
	if (row_number(run, "exit_status") > 0)
		return text_format("the program failed, with status %.0f",
				   row_number(run, "exit_status"));
	return NULL;
}

char *doubt_ask_run(struct connection *connection)
{
	json_t *request = json_pack("{s:s, s:b}", "op", "status", "fresh", true), *reply = NULL;
	char *doubt = connection_call(connection, request, &reply) == 0
			      ? doubt_of_run(reply)
			      : text_format("%s", connection_error(connection));

	json_decref(reply);
	json_decref(request);
	return doubt;
}

void doubt_add(char **first, char *doubt)
{
	if (*first)
		free(doubt);
	else
		*first = doubt;
}

double percentile_error(long double value)
{
	return value < EXACT_SAMPLES ? 0 : 1.0 / EXACT_SAMPLES;
}
