/* ctl/run/slowest.c: asks the private daemon for the worst few samples of each phase. */
#include "ctl/run/slowest.h"

#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/client/row.h"
#include "ctl/render/cause.h"
#include "ctl/render/worst.h"

#include <stdlib.h>

#define MOST_PHASES 32
#define SAMPLES_EACH 3

static json_t *phase_request(const char *op, const json_t *selection)
{
	return json_pack("{s:s, s:b, s:s, s:s, s:O*, s:o*}", "op", op, "fresh", true, "kind",
			 "phase", "over", "total", "match", json_object_get(selection, "match"),
			 "exclude", json_copy(json_object_get(selection, "exclude")));
}

static bool matches_labels(const json_t *selection)
{
	const json_t *pattern;
	size_t i;

	json_array_foreach(json_object_get(selection, "match"), i, pattern)
		if (strchr(json_string_value(pattern), '{'))
			return true;
	return false;
}

static int by_max(const json_t *a, const json_t *b, const void *unused)
{
	(void)unused;
	return (row_number(a, "max") < row_number(b, "max")) -
	       (row_number(a, "max") > row_number(b, "max"));
}

/* Adds a {"name", "match", "max"} for each phase that has samples. All the series of one name are
 * one phase, unless --match chooses among them. */
static int find_phases(struct connection *connection, const json_t *selection, json_t *phases)
{
	json_t *request = phase_request("get", selection), *found = json_object(), *phase;
	struct stream stream;
	const char *key;

	(void)stream_open(&stream, connection, request);
	while (stream_next(&stream)) {
		const char *name = row_text(stream.row, "name");
		double max = row_number(row_over(stream.row, "total"), "max");
		char *series = row_series(stream.row);

		key = matches_labels(selection) ? series : name;
		if (max >= 0 && !(row_number(json_object_get(found, key), "max") >= max))
			(void)json_object_set_new(found, key,
						  json_pack("{s:s, s:s, s:f}", "name", name,
							    "match", key, "max", max));
		free(series);
	}
	json_object_foreach(found, key, phase)
		(void)json_array_append(phases, phase);
	rows_sort(phases, by_max, NULL);
	json_decref(found);
	json_decref(request);
	return ask_status(connection, stream_close(&stream));
}

static int add_samples(struct connection *connection, const json_t *selection, const json_t *phase,
		       json_t *rows)
{
	json_t *request = phase_request("worst", selection), *reply = NULL;
	int status;

	if (!json_object_get(request, "exclude"))
		(void)json_object_set_new(request, "exclude", json_array());
	(void)json_array_append_new(json_object_get(request, "exclude"),
				    json_sprintf("%s.*", row_text(phase, "name")));
	(void)json_object_set(request, "match", json_object_get(phase, "match"));
	(void)json_object_set_new(request, "limit", json_integer(SAMPLES_EACH));
	(void)json_object_set_new(request, "explain", json_true());
	(void)json_object_del(request, "fresh");
	status = ask_on(connection, request, &reply);
	(void)json_array_extend(rows, json_object_get(reply, "rows"));
	json_decref(reply);
	json_decref(request);
	return status;
}

int slowest_ask(struct connection *connection, const json_t *selection, struct slowest *ret)
{
	json_t *phases = json_array(), *request;
	int status = find_phases(connection, selection, phases);

	*ret = (struct slowest){ .rows = json_array(), .n_phases = json_array_size(phases) };
	for (size_t i = 0; status == 0 && i < ret->n_phases && i < MOST_PHASES; i++)
		status = add_samples(connection, selection, json_array_get(phases, i), ret->rows);
	request = cause_request(NULL, ret->rows);
	if (status == 0 && request)
		status = ask_on(connection, request, &ret->medians);
	json_decref(request);
	json_decref(phases);
	return status;
}

void slowest_print(const struct slowest *slowest, FILE *out)
{
	const json_t *first = json_array_get(slowest->rows, 0);

	if (!first)
		return;
	worst_print_list(out, WORST_BRIEF, slowest->rows, slowest->medians);
	if (slowest->n_phases > MOST_PHASES)
		(void)fprintf(out,
			      "Only the %d slowest phases are listed; --match chooses others.\n",
			      MOST_PHASES);
	(void)putc('\n', out);
	if (json_object_get(first, "stacks")) {
		worst_print_parts(out, first, slowest->medians, text_columns(out));
		(void)putc('\n', out);
	}
}

void slowest_done(struct slowest *slowest)
{
	json_decref(slowest->rows);
	json_decref(slowest->medians);
}
