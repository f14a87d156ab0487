/* ctl/run/save.c: writes the figures of a run as one JSON object. */
#include "ctl/cli/selection.h"
#include "ctl/client/ask.h"
#include "ctl/client/row.h"
#include "ctl/render/cause.h"
#include "ctl/run/health.h"
#include "ctl/run/slowest.h"
#include "ctl/run/summary.h"

#include <stdlib.h>

/* Prints `opening` and the reply, as it comes. Takes over the request. */
static int copy_reply(struct connection *connection, const char *opening, json_t *request,
		      FILE *out)
{
	struct stream stream;

	(void)fputs(opening, out);
	if (stream_open(&stream, connection, request) == 0)
		stream_copy(&stream, out);
	json_decref(request);
	return ask_status(connection, stream_close(&stream));
}

/* With what --file needs later: buckets for any percentile, and the pauses for the page. */
static int copy_replies(const json_t *selection, struct connection *connection, FILE *out)
{
	const json_t *by = json_object_get(selection, "by");
	json_t *get = json_copy((json_t *)selection);
	int status;

	(void)json_object_set_new(get, "buckets", json_string("total"));
	status = copy_reply(connection, "{\"get\":", get, out);
	if (status == 0)
		status = copy_reply(
			connection, ",\"states\":",
			json_pack("{s:s, s:b, s:O*}", "op", "states", "fresh", true, "by", by),
			out);
	if (status == 0)
		status = copy_reply(
			connection, ",\"mmu\":",
			json_pack("{s:s, s:O*, s:b}", "op", "mmu", "by", by, "pauses", !by), out);
	return status;
}

/* The members that are there only if there is something to say. */
static json_t *remarks_of(const struct summary *summary, const json_t *health,
			  const struct slowest *slowest)
{
	json_t *remarks = json_object(), *dropped = json_object_get(health, "dropped"), *checks;
	char *drops = health_drops(dropped);

	for (size_t i = 0; i < json_array_size(slowest->rows); i++)
		cause_add_to_row(json_array_get(slowest->rows, i), slowest->medians);
	if (json_array_size(slowest->rows) > 0)
		(void)json_object_set_new(
			remarks, "worst",
			json_pack("{s:b, s:O}", "ok", true, "rows", slowest->rows));
	if (drops)
		(void)json_object_set(remarks, "dropped", dropped);
	if (row_number(health, "clients") > 0)
		(void)json_object_set(remarks, "clients", json_object_get(health, "clients"));
	if (summary->ending.status)
		(void)json_object_set_new(remarks, "exit_status",
					  json_integer(summary->ending.status));
	if (summary->n_checks > 0)
		(void)json_object_set_new(remarks, "checks", json_array());
	checks = json_object_get(remarks, "checks");
	for (size_t i = 0; i < summary->n_checks; i++)
		(void)json_array_append_new(
			checks, verdict_json(&summary->conditions[i], &summary->verdicts[i]));
	free(drops);
	return remarks;
}

int summary_save(const struct summary *summary, struct connection *connection, FILE *out)
{
	json_t *request = request_for("status"), *health = NULL;
	int status = ask_on(connection, request, &health);
	struct slowest slowest = { 0 };

	if (status == 0)
		status = slowest_ask(connection, summary->selection, &slowest);
	if (status == 0)
		status = copy_replies(summary->selection, connection, out);
	if (status == 0) {
		json_t *remarks = remarks_of(summary, health, &slowest);

		(void)fputs(json_object_size(remarks) ? "," : "", out);
		(void)json_dumpf(remarks, out, JSON_COMPACT | JSON_EMBED);
		(void)putc('}', out);
		json_decref(remarks);
	}
	slowest_done(&slowest);
	json_decref(health);
	json_decref(request);
	return status;
}
