/* ctl/cli/selection.c: turns the options that pick and group rows into keys of a request. */
#include "ctl/cli/selection.h"

#include "base/pattern.h"
#include "base/units.h"
#include "base/when.h"
#include "ctl/cli/interrupt.h"
#include "ctl/cli/text.h"
#include "proto/horizon.h"
#include "proto/os.h"
#include "proto/request.h"

#include <stdlib.h>
#include <string.h>

/* How far back --step reaches without --since. */
#define USUAL_STEPS 60

typedef int add_key(const struct invocation *invocation, const char *name, json_t *request);

static int check_utf8(const struct invocation *invocation, const char *text)
{
	if (utf8_valid(text, strlen(text)))
		return 0;
	return fail_usage(invocation, "'%s' is not UTF-8; type such a byte as it is shown, \\xNN",
			  text);
}

int selection_check_pattern(const struct invocation *invocation, const char *pattern)
{
	const char *fault = pattern_fault(pattern);

	if (fault)
		return fail_usage(invocation, "bad pattern '%s': %s", pattern, fault);
	return check_utf8(invocation, pattern);
}

static void append_text(json_t *request, const char *key, const char *text)
{
	if (!json_object_get(request, key))
		(void)json_object_set_new(request, key, json_array());
	(void)json_array_append_new(json_object_get(request, key), json_string(text));
}

static int add_pattern(const struct invocation *invocation, const char *key, const char *pattern,
		       json_t *request)
{
	int status = selection_check_pattern(invocation, pattern);

	if (status == 0)
		append_text(request, key, pattern);
	return status;
}

static int add_arguments(const struct invocation *invocation, const char *name, json_t *request)
{
	int status = 0;

	(void)name;
	for (int i = 0; status == 0 && i < invocation->n_args; i++)
		status = add_pattern(invocation, "match", invocation->args[i], request);
	return status;
}

int selection_add_patterns(const struct invocation *invocation, const char *name, json_t *request)
{
	const char *pattern;
	size_t position = 0;
	int status = 0;

	while (status == 0 && (pattern = option_next(invocation, name, &position)))
		status = add_pattern(invocation, name, pattern, request);
	return status;
}

void selection_exclude_os(json_t *request)
{
	for (enum os_figure i = 0; i < OS_FIGURES; i++)
		append_text(request, "exclude", os_declarations[i].name);
}

static int add_text(const struct invocation *invocation, const char *name, json_t *request)
{
	const char *text = option_value(invocation, name);
	int status = check_utf8(invocation, text);

	if (status == 0)
		(void)json_object_set_new(request, name, json_string(text));
	return status;
}

static int add_pid(const struct invocation *invocation, const char *name, json_t *request)
{
	int64_t pid = 0;
	int status = option_integer(invocation, name, 1, INT32_MAX, &pid);

	(void)json_object_set_new(request, name, json_integer(pid));
	return status;
}

static int add_by(const struct invocation *invocation, const char *name, json_t *request)
{
	const char *levels[REQUEST_BY_SERVICE + 1] = { NULL };
	int level = 0, status;

	for (int i = REQUEST_BY_THREAD; i <= REQUEST_BY_SERVICE; i++)
		levels[i - REQUEST_BY_THREAD] = request_by_name((enum request_by)i);
	status = option_choice(invocation, name, levels, &level);
	(void)json_object_set_new(request, name, json_string(levels[level]));
	return status;
}

json_t *selection_items(const struct invocation *invocation, const char *name)
{
	json_t *items = json_array();
	size_t position = 0;
	const char *text;

	while ((text = option_next(invocation, name, &position))) {
		for (text += strspn(text, ", "); *text; text += strspn(text, ", ")) {
			size_t length = strcspn(text, ", ");

			(void)json_array_append_new(items, json_stringn_nocheck(text, length));
			text += length;
		}
	}
	return items;
}

static int add_items(const struct invocation *invocation, const char *name, json_t *request)
{
	json_t *items = selection_items(invocation, name), *item;
	size_t i;

	(void)json_object_set_new(request, name, items);
	if (json_array_size(items) == 0)
		return fail_usage(invocation, "--%s: the list is empty", name);
	json_array_foreach(items, i, item) {
		int status = check_utf8(invocation, json_string_value(item));

		if (status)
			return status;
	}
	return 0;
}

static int add_over(const struct invocation *invocation, const char *name, json_t *request)
{
	const char *horizons[HORIZONS + 2] = { [HORIZONS] = "all" };
	json_t *items = selection_items(invocation, name);
	unsigned added = 0;
	int status = 0;

	for (int i = 0; i < HORIZONS; i++)
		horizons[i] = horizon_name((enum horizon)i);
	if (json_array_size(items) == 0)
		(void)json_array_append_new(items, json_string(""));
	for (size_t i = 0; status == 0 && i < json_array_size(items); i++) {
		int horizon = 0;

		status = option_match(invocation, name, json_string_value(json_array_get(items, i)),
				      horizons, &horizon);
		if (!(added & 1u << horizon))
			append_text(request, name, horizons[horizon]);
		added |= 1u << horizon;
	}
	/* With no list, the daemon gives all that it keeps. */
	if (added & 1u << HORIZONS)
		(void)json_object_del(request, name);
	json_decref(items);
	return status;
}

static int add_no_zeros(const struct invocation *invocation, const char *name, json_t *request)
{
	(void)invocation;
	(void)name;
	(void)json_object_set_new(request, "no_zeros", json_true());
	return 0;
}

static int add_for(const struct invocation *invocation, const char *name, json_t *request)
{
	int64_t ns = 0;
	int status = option_duration(invocation, name, &ns);

	(void)json_object_set_new(request, name, json_real((double)ns / (double)NS_PER_SECOND));
	return status;
}

/* --since comes before --until. */
static int add_time(const struct invocation *invocation, const char *name, json_t *request)
{
	const json_t *since = json_object_get(request, "since");
	const char *text = option_value(invocation, name);
	char why[WHEN_WHY_SIZE], clock[TEXT_CLOCK_SIZE];
	double now = wall_seconds(), time;

	if (when_parse(text, now, &time, why) < 0)
		return fail_usage(invocation, "--%s '%s': %s", name, text, why);
	if (strcmp(name, "since") == 0 && time > now)
		return fail_usage(invocation, "--since: %s is still to come",
				  text_clock(clock, time, true));
	if (strcmp(name, "until") == 0 && time <= 0)
		return fail_usage(invocation, "--until '%s': give a time after 1970", text);
	if (since && time <= json_number_value(since))
		return fail_usage(invocation, "--until: %s is not after --since",
				  text_clock(clock, time, true));
	(void)json_object_set_new(request, name, json_real(time > 0 ? time : 0));
	return 0;
}

static int add_step(const struct invocation *invocation, const char *name, json_t *request)
{
	const json_t *until = json_object_get(request, "until");
	int64_t ns = 0;
	int status = option_duration(invocation, name, &ns);
	int64_t seconds = ns / NS_PER_SECOND;
	double since = (until ? json_number_value(until) : wall_seconds()) -
		       (double)(USUAL_STEPS * seconds);

	if (status == 0 && ns % NS_PER_SECOND != 0)
		return fail_usage(invocation, "--step: the history is kept in whole seconds");
	(void)json_object_set_new(request, name, json_integer(seconds));
	if (!json_object_get(request, "since"))
		(void)json_object_set_new(request, "since", json_real(since > 0 ? since : 0));
	return status;
}

/* In the order of the SELECT_* bits. */
static const struct {
	struct command_option option;
	add_key *add;
} selectors[] = {
	{ { NULL, 0, NULL, NULL }, add_arguments },
	{ { "exclude", 'x', "PATTERN...", "Leave out the series that match" },
	  selection_add_patterns },
	{ { "app", 'a', "NAME", "Only this app" }, add_text },
	{ { "user", 'u', "USER", "Only this user's, by name or number" }, add_text },
	{ { "pid", 'p', "PID", "Only this process" }, add_pid },
	{ { "type", 0, "TYPE", "Only threads of this type" }, add_text },
	{ { "group", 0, "GROUP", "Only threads of this group" }, add_text },
	{ { "by", 'b', "LEVEL",
	    "A row for each thread, type, group, process, app or systemd service" },
	  add_by },
	{ { "over", 0, "HORIZON,...", "How far back: 1s, 10s, 1m, 10m, 1h, 10h or total" },
	  add_over },
	{ { "without", 0, "KEY,...", "Sum over these labels" }, add_items },
	{ { "no-zeros", 0, NULL, "Leave out the rows in which nothing happened" }, add_no_zeros },
	{ { "for", 0, "TIME", "Measure just the next TIME, such as 5s; Ctrl-C ends it early" },
	  add_for },
	{ { "file", 0, "FILE", "Read a run that was saved with --json, and ask no daemon" }, NULL },
	{ { "run", 0, "N", "Which run of that file, if it has several" }, NULL },
	{ { "since", 'S', "WHEN",
	    "From then, out of the history: -15m, 03:12, yesterday, '2026-03-14 03:12:05'" },
	  add_time },
	{ { "until", 'U', "WHEN", "Up to then" }, add_time },
	{ { "step", 0, "TIME", "A line for each step of this length, such as 10s" }, add_step },
};

#define SELECTORS (sizeof(selectors) / sizeof(*selectors))

const struct command_option *selection_option(unsigned index)
{
	return index < SELECTORS ? &selectors[index].option : NULL;
}

json_t *request_for(const char *op)
{
	return json_pack("{s:s, s:b}", "op", op, "fresh", true);
}

int selection_request(const struct invocation *invocation, const char *op, json_t **ret)
{
	json_t *request = request_for(op);

	for (unsigned i = 0; i < SELECTORS; i++) {
		const char *name = selectors[i].option.name;
		int status;

		if (!(invocation->command->selection & 1u << i) || !selectors[i].add ||
		    (name && !option_given(invocation, name)))
			continue;
		status = selectors[i].add(invocation, name, request);
		if (status) {
			json_decref(request);
			return status;
		}
	}
	*ret = request;
	return 0;
}

const char *selection_horizon(const json_t *request, const char *fallback)
{
	const char *first = json_string_value(json_array_get(json_object_get(request, "over"), 0));

	if (json_object_get(request, "for"))
		return "for";
	if (json_object_get(request, "since") || json_object_get(request, "until"))
		return "range";
	return first ? first : fallback;
}
