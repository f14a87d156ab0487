/* ctl/run/summary.c: asks the private daemon for the figures of a run, and prints them as tables.
 */
#include "ctl/run/summary.h"

#include "base/units.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/client/row.h"
#include "ctl/render/figures.h"
#include "ctl/render/mmu.h"
#include "ctl/render/shares.h"
#include "ctl/run/health.h"
#include "ctl/run/slowest.h"
#include "ctl/run/timeline.h"

#include <stdlib.h>
#include <string.h>

/* A build that starts thousands of threads or processes still gets a report that one can read. */
#define MOST_THREADS 32
#define MOST_PROCESSES 16

struct replies {
	json_t *get, *states, *types, *mmu, *status;
	struct figures *figures; /* The rows of `get`. */
	struct figures_view view;
	size_t n_series;
	struct slowest slowest;
};

static int ask_totals(struct connection *connection, const char *op, const char *by, json_t **ret)
{
	json_t *request = request_for(op);
	int status;

	if (by) {
		(void)json_object_set_new(request, "by", json_string(by));
		(void)json_object_set_new(request, "over", json_pack("[s]", "total"));
	}
	status = ask_on(connection, request, ret);
	json_decref(request);
	return status;
}

static size_t count_rows(const json_t *reply)
{
	return json_array_size(json_object_get(reply, "rows"));
}

static int ask_series(struct connection *connection, const json_t *selection,
		      struct replies *replies)
{
	struct stream stream;

	replies->figures = figures_new(&replies->view);
	(void)stream_open(&stream, connection, selection);
	while (stream_next(&stream)) {
		(void)json_object_del(stream.row, "alive"); /* See unmark_ended(). */
		figures_add(replies->figures, stream.row);
	}
	replies->get = json_incref(stream.members);
	replies->n_series = stream.n_rows;
	return ask_status(connection, stream_close(&stream));
}

/* With --by, each table has that level. Else states are by thread and by type, and the MMU is by
 * process, or by app if there are many. */
static int collect(const struct summary *summary, struct connection *connection,
		   struct replies *replies)
{
	const char *by = json_string_value(json_object_get(summary->selection, "by"));
	bool threads = !by || strcmp(by, "thread") == 0;
	int status = ask_series(connection, summary->selection, replies);

	if (status == 0 && threads)
		status = ask_totals(connection, "states", "thread", &replies->states);
	if (status == 0)
		status = ask_totals(connection, "states", threads ? "type" : by, &replies->types);
	if (status == 0)
		status = ask_totals(connection, "mmu", by ? by : "process", &replies->mmu);
	if (status == 0 && !by && count_rows(replies->mmu) > MOST_PROCESSES) {
		json_decref(replies->mmu);
		replies->mmu = NULL;
		status = ask_totals(connection, "mmu", "app", &replies->mmu);
	}
	if (status == 0)
		status = slowest_ask(connection, summary->selection, &replies->slowest);
	return status ? status : ask_totals(connection, "status", NULL, &replies->status);
}

static void print_nothing(const struct summary *summary, const struct replies *replies, FILE *out)
{
	const char *disabled = getenv("STATD_DISABLE");

	if (json_object_get(summary->selection, "match") &&
	    row_number(replies->status, "series") > 0)
		(void)fputs("No series matches --match.\n", out);
	else if (row_number(replies->status, "series") > 0)
		(void)fputs("There are no figures to show.\n", out);
	else if (disabled && *disabled && strcmp(disabled, "0") != 0)
		(void)fputs("The program wrote no metrics: STATD_DISABLE is set.\n", out);
	else if (option_given(summary->invocation, "preload"))
		(void)fputs(
			"The program wrote no metrics: the preload library saw nothing of it.\n",
			out);
	else
		(void)fputs("The program wrote no metrics. Link it with libstatclient, or add "
			    "--preload\n"
			    "to see its threads, locks and allocations as it is.\n",
			    out);
}

/* After a run, that is so of nearly every thread and process. */
static void unmark_ended(const json_t *reply)
{
	json_t *row;
	size_t i;

	json_array_foreach(json_object_get(reply, "rows"), i, row)
		(void)json_object_del(row, "alive");
}

static void print_figures(const struct summary *summary, const struct replies *replies, FILE *out)
{
	unmark_ended(replies->states);
	unmark_ended(replies->types);
	unmark_ended(replies->mmu);
	if (replies->n_series > 0) {
		figures_print(replies->figures, out);
		(void)putc('\n', out);
	}
	if (count_rows(replies->states) > 0) {
		shares_print_grid(out, json_object_get(replies->states, "rows"), "total",
				  MOST_THREADS);
		(void)putc('\n', out);
	}
	if (count_rows(replies->types) > 0) {
		shares_print_list(out, json_object_get(replies->types, "rows"),
				  replies->view.horizons);
		(void)putc('\n', out);
	}
	if (count_rows(replies->mmu) > 0) {
		(void)mmu_show_table(out, replies->mmu, "total");
		(void)putc('\n', out);
	}
	if (replies->n_series + count_rows(replies->types) + count_rows(replies->mmu) == 0) {
		print_nothing(summary, replies, out);
		(void)putc('\n', out);
	}
}

static double timeval_ns(struct timeval time)
{
	return (double)time.tv_sec * 1e9 + (double)time.tv_usec * 1e3;
}

static void print_ending(const struct ending *ending, FILE *out)
{
	char elapsed[UNITS_SIZE], user[UNITS_SIZE], system[UNITS_SIZE];

	(void)fprintf(out, "%s elapsed", units_duration(elapsed, (double)ending->elapsed_ns));
	if (!ending->no_usage)
		(void)fprintf(out, ", %s user, %s system",
			      units_duration(user, timeval_ns(ending->usage.ru_utime)),
			      units_duration(system, timeval_ns(ending->usage.ru_stime)));
	if (ending->signal)
		(void)fprintf(out, "; ended by signal %d (%s)", ending->signal,
			      strsignal(ending->signal));
	else if (ending->status)
		(void)fprintf(out, "; exit status %d", ending->status);
	(void)putc('\n', out);
}

static void print_gaps(const struct replies *replies, const struct ending *ending, FILE *out)
{
	char *drops = health_drops(json_object_get(replies->status, "dropped"));
	double running = row_number(replies->status, "clients");

	if (drops)
		(void)fprintf(out, "Dropped, and so missing above: %s.\n", drops);
	if (running > 0 && !ending->no_usage)
		(void)fprintf(out, "%.0f process%s still running, and counted only up to here.\n",
			      running, running == 1 ? " is" : "es are");
	health_print_troubles(out, replies->status);
	free(drops);
}

static int print_tables(const struct summary *summary, struct connection *connection,
			const struct replies *replies, FILE *out)
{
	double seconds = (double)summary->ending.elapsed_ns / NS_PER_SECOND;
	int status;

	(void)fputs(out == stderr || summary->run ? "\nStatistics for '" : "Statistics for '", out);
	text_print(out, summary->title);
	if (summary->n_runs > 1)
		(void)fprintf(out, "', run %zu of %zu:\n\n", summary->run + 1, summary->n_runs);
	else
		(void)fputs("':\n\n", out);
	print_figures(summary, replies, out);
	status = timeline_print(connection, summary->selection,
				row_number(replies->get, "time") - seconds, seconds, out);
	slowest_print(&replies->slowest, out);
	print_ending(&summary->ending, out);
	print_gaps(replies, &summary->ending, out);
	for (size_t i = 0; i < summary->n_checks; i++) {
		(void)fprintf(out, "check %s: ", level_name(summary->verdicts[i].level));
		text_print(out, summary->verdicts[i].text);
		(void)putc('\n', out);
	}
	return status;
}

int summary_print(const struct summary *summary, struct connection *connection, FILE *out)
{
	json_t *horizons = json_pack("[s]", "total");
	struct replies replies = { .view.horizons = horizons };
	int status = collect(summary, connection, &replies);

	if (status == 0)
		status = print_tables(summary, connection, &replies, out);
	figures_free(replies.figures);
	slowest_done(&replies.slowest);
	json_decref(horizons);
	json_decref(replies.get);
	json_decref(replies.states);
	json_decref(replies.types);
	json_decref(replies.mmu);
	json_decref(replies.status);
	return status;
}
