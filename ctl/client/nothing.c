/* ctl/client/nothing.c: finds the likely cause of an empty reply: a slip, a rule, or what the
 * caller may see. */
#include "ctl/client/nothing.h"

#include "base/suggest.h"
#include "ctl/cli/text.h"
#include "ctl/client/ask.h"
#include "ctl/client/row.h"

#include <stdlib.h>
#include <string.h>

/* A hint is not worth reading a longer list for. */
#define MOST_SERIES 50000

#define SEE_LIST "'statctl list' shows what there is"

static json_t *call(struct connection *connection, const char *op)
{
	json_t *request = json_pack("{s:s}", "op", op), *reply = NULL;

	(void)connection_call(connection, request, &reply);
	json_decref(request);
	return reply;
}

/* The first row whose field is `typed`, or else NULL, and in *ret_meant the nearest value. */
static const json_t *find(const json_t *rows, const char *key, const char *typed,
			  const char **ret_meant)
{
	struct suggestion suggestion = { .typed = typed };
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		if (strcmp(row_text(row, key), typed) == 0)
			return row;
		suggestion_offer(&suggestion, row_text(row, key));
	}
	*ret_meant = suggestion.best;
	return NULL;
}

/* The first name that ends in ".word" or has ".word." in it. */
static const char *find_part(const json_t *rows, const char *word)
{
	size_t length = strlen(word), i;
	json_t *row;

	json_array_foreach(rows, i, row) {
		const char *name = row_text(row, "name");

		for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
			if (strncmp(dot + 1, word, length) == 0 && strchr(".", dot[1 + length]))
				return name;
	}
	return NULL;
}

static char *hint(const json_t *request, const json_t *rows)
{
	const char *pattern =
		json_string_value(json_array_get(json_object_get(request, "match"), 0));
	const char *app = row_text(request, "app"), *meant = NULL;
	const json_t *row;

	if (*app && json_array_size(rows) > 0 && !find(rows, "app", app, &meant))
		return meant ? text_format("there is no app '%s'; did you mean '%s'?", app, meant)
			     : text_format("there is no app '%s'; 'statctl status' lists them",
					   app);
	if (json_object_get(request, "pid") && !pattern)
		return text_format("'statctl get --by process' shows the processes that there are");
	if (!pattern)
		return text_format(SEE_LIST);
	meant = NULL;
	row = find(rows, "name", pattern, &meant);
	if (row && row_series_kind(row) == SHM_EVENT)
		return text_format("%s is an event: 'statctl trace' shows it", pattern);
	if (row && row_series_kind(row) == SHM_STATE)
		return text_format("%s is a state: 'statctl states' shows it", pattern);
	if (row)
		return text_format("%s exists, but the other options leave it out", pattern);
	if (!meant)
		meant = find_part(rows, pattern);
	if (meant && strncmp(meant, pattern, strlen(pattern)) == 0 && meant[strlen(pattern)] == '.')
		return text_format("%s exists, but the other options leave it out", meant);
	return meant ? text_format("did you mean '%s'?", meant) : text_format(SEE_LIST);
}

static void explain(const json_t *request, const json_t *list)
{
	const json_t *patterns = json_object_get(request, "match"),
		     *rows = json_object_get(list, "rows");
	char *advice;

	if (rows && json_array_size(rows) == 0) {
		notice("there are no series yet: no program that you may see has made one");
		return;
	}
	advice = hint(request, rows);
	if (json_array_size(patterns) == 1)
		notice("no series matches '%s'\n%s", json_string_value(json_array_get(patterns, 0)),
		       advice);
	else
		notice("no series matches\n%s", advice);
	free(advice);
}

char *nothing_unseen(const json_t *status)
{
	const char *group = row_text(status, "admin_group");

	if (!json_is_false(json_object_get(status, "sees_all")))
		return NULL;
	return text_format("only your own programs; root%s%s can see those of other users",
			   *group ? " and the group " : "", group);
}

static void explain_hidden(const json_t *status)
{
	char *unseen = nothing_unseen(status);
	json_t *rule;
	size_t i;

	if (unseen)
		notice("you see %s", unseen);
	free(unseen);
	json_array_foreach(json_object_get(status, "rules"), i, rule) {
		if (row_is_disabled(rule)) {
			notice("some series are disabled, and record nothing: 'statctl status' "
			       "shows the rules");
			return;
		}
	}
}

/* `request` is NULL to leave the series aside. */
static void ask_and_explain(const struct invocation *invocation, const json_t *request)
{
	struct connection *connection = NULL;
	json_t *status = NULL, *list = NULL;
	char why[CONNECTION_WHY_SIZE];

	if (connection_open(invocation->dir, &connection, why) == 0)
		status = call(connection, "status");
	if (request && row_number(status, "series") <= MOST_SERIES)
		list = call(connection, "list");
	if (request)
		explain(request, list);
	explain_hidden(status);
	json_decref(list);
	json_decref(status);
	connection_close(connection);
}

void nothing_explain(const struct invocation *invocation, const json_t *request)
{
	if (ask_file(invocation))
		notice("no series of %s matches", ask_file(invocation));
	else
		ask_and_explain(invocation, request);
}

void nothing_explain_hidden(const struct invocation *invocation)
{
	ask_and_explain(invocation, NULL);
}
