#include "ctl/check/verdict.h"

#include "base/units.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/client/stream.h"
#include "ctl/render/owner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What one row has to say. */
struct reading {
	json_t *row;	     /* The survey holds a reference to those that it keeps. */
	const json_t *value; /* NULL if the row has no such figure. */
	const char *unit;
	bool inexact;
	long double badness; /* The more, the nearer to failing, or the further past it. */
	bool fails;
};

struct survey {
	struct reading worst;
	struct reading other_kind; /* Of a row without the field. */
	struct reading other_unit; /* One that the limit does not fit. */
	size_t known, unknown, failing;
	bool inexact;
	bool disabled; /* One that has the figure is, so it may be failing unseen. */
};

const char *level_name(enum level level)
{
	static const char *const names[] = { "OK", "WARNING", "CRITICAL", "UNKNOWN" };

	return names[level];
}

enum level level_worse(enum level a, enum level b)
{
	static const int ranks[] = {
		[LEVEL_OK] = 0, [LEVEL_UNKNOWN] = 1, [LEVEL_WARNING] = 2, [LEVEL_CRITICAL] = 3
	};

	return ranks[a] >= ranks[b] ? a : b;
}

static void ask_series(const struct condition *condition, json_t *request)
{
	(void)json_object_set_new(request, "match", json_pack("[s]", condition->name));
}

static void ask_threads(const struct condition *condition, json_t *request)
{
	(void)json_object_del(request, "exclude");
	(void)json_object_del(request, "without");
	if (condition->window_ns)
		(void)json_object_set_new(request, "windows",
					  json_pack("[I]", (json_int_t)condition->window_ns));
}

static void read_series(const struct condition *condition, const json_t *over,
			struct reading *reading)
{
	reading->value = field_value(condition->field, reading->row, over);
	reading->unit = field_unit(condition->field, reading->row);
}

static void read_mmu(const struct condition *condition, const json_t *over, struct reading *reading)
{
	json_t *entry;
	size_t i;

	json_array_foreach(json_object_get(over, "mmu"), i, entry) {
		const json_t *exact = json_object_get(entry, "exact");

		if (json_integer_value(json_object_get(entry, "window_ns")) != condition->window_ns)
			continue;
		reading->value = json_object_get(entry, "value");
		reading->inexact = json_is_false(exact ? exact : json_object_get(over, "exact"));
	}
}

static void read_state(const struct condition *condition, const json_t *over,
		       struct reading *reading)
{
	reading->value = json_object_get(
		json_object_get(json_object_get(over, "counters"), condition->name), "share");
}

static const struct {
	const char *op;
	void (*ask)(const struct condition *condition, json_t *request);
	void (*read)(const struct condition *condition, const json_t *over,
		     struct reading *reading);
	const char *missing;
} subjects[] = {
	[SUBJECT_SERIES] = { "get", ask_series, read_series, "no series matches" },
	[SUBJECT_MMU] = { "mmu", ask_threads, read_mmu, "no program declares a pause or a stall" },
	[SUBJECT_STATE] = { "states", ask_threads, read_state, "no thread has been in that state" },
};

json_t *verdict_request(const struct condition *condition, const json_t *selection)
{
	json_t *request = request_for(subjects[condition->subject].op);

	(void)json_object_update_missing(request, (json_t *)selection);
	/* An app keeps every horizon, and its row outlives its processes. */
	if (!json_object_get(request, "by"))
		(void)json_object_set_new(request, "by", json_string("app"));
	(void)json_object_set_new(request, "over", json_pack("[s]", condition->horizon));
	subjects[condition->subject].ask(condition, request);
	return request;
}

static void keep(struct reading *kept, const struct reading *reading)
{
	json_decref(kept->row);
	*kept = *reading;
	json_incref(kept->row);
}

static void weigh(const struct condition *condition, struct reading *reading, long double limit,
		  struct survey *survey)
{
	long double value = row_exact(reading->value), excess = value - limit;
	unsigned sides = condition->accepts & (ACCEPT_BELOW | ACCEPT_ABOVE);

	/* Series in different units meet on the scale of their limits. */
	if (limit != 0)
		excess /= fabsl(limit);
	reading->fails = !condition_holds(condition, value, limit);
	if (sides == ACCEPT_BELOW || sides == ACCEPT_ABOVE)
		reading->badness = sides == ACCEPT_BELOW ? excess : -excess;
	else
		reading->badness = sides ? -fabsl(excess) : fabsl(excess);
	if (survey->known++ == 0 || reading->fails > survey->worst.fails ||
	    (reading->fails == survey->worst.fails && reading->badness > survey->worst.badness))
		keep(&survey->worst, reading);
	survey->failing += reading->fails;
	survey->inexact |= reading->inexact;
}

static void survey_row(const struct condition *condition, json_t *row, struct survey *survey)
{
	struct reading reading = { .row = row };
	long double limit;

	subjects[condition->subject].read(condition, row_over(row, condition->horizon), &reading);
	survey->disabled |= reading.value && row_is_disabled(row);
	if (!reading.value)
		keep(&survey->other_kind, &reading);
	else if (condition_limit(condition, reading.unit, &limit) < 0)
		keep(&survey->other_unit, &reading);
	else if (!json_is_number(reading.value))
		survey->unknown++;
	else
		weigh(condition, &reading, limit, survey);
}

static void survey_done(struct survey *survey)
{
	json_decref(survey->worst.row);
	json_decref(survey->other_kind.row);
	json_decref(survey->other_unit.row);
}

static char *format_value(char out[UNITS_SIZE], const struct condition *condition,
			  const struct reading *reading)
{
	double value = json_number_value(reading->value);

	if (condition->subject != SUBJECT_SERIES || strchr(condition->limit, '%'))
		return units_percent(out, value);
	if (condition->field->figure == FIGURE_RATE)
		return units_rate(out, value, reading->unit);
	return json_is_integer(reading->value)
		       ? units_exact(out, json_integer_value(reading->value), reading->unit)
		       : units_value(out, value, reading->unit);
}

/* "gc.pause:p99 is 7.2 ms, not < 5ms (db; 2 of 3 fail)" */
static char *describe_worst(const struct condition *condition, const struct survey *survey)
{
	const struct reading *worst = &survey->worst;
	char *series = row_series(worst->row), *owner = owner_text(worst->row), value[UNITS_SIZE];
	bool names_series =
		condition->subject == SUBJECT_SERIES && strcmp(series, condition->name) != 0;
	char *text =
		text_format("%s is %s", condition->figure, format_value(value, condition, worst));

	if (worst->fails)
		text_append(&text, ", not %s %s%s", condition->operator_text, condition->limit,
			    condition->per_second ? "/s" : "");
	text_append(&text, " (%s%s%s", names_series ? series : "", names_series ? " of " : "",
		    owner);
	if (survey->failing > 1)
		text_append(&text, "; %zu of %zu fail", survey->failing, survey->known);
	else if (survey->known > 1)
		text_append(&text, "; the worst of %zu", survey->known);
	if (survey->unknown > 0)
		text_append(&text, "; %zu with no value", survey->unknown);
	if (survey->disabled)
		text_append(&text, "; disabled, so writes are missed");
	text_append(&text, "%s)", survey->inexact ? "; not exact, as pauses were missed" : "");
	free(owner);
	free(series);
	return text;
}

static char *describe_nothing(const struct condition *condition, const struct survey *survey)
{
	const struct reading *odd = &survey->other_unit;
	char *text = text_format("%s: ", condition->figure), *names;

	if (odd->row) {
		text_append(&text, "the limit %s does not fit the %s of %s, which is %s%s",
			    condition->limit, condition->field->name, row_text(odd->row, "name"),
			    odd->unit && *odd->unit ? "in " : "a plain number",
			    odd->unit ? odd->unit : "");
	} else if (survey->unknown > 0) {
		text_append(&text, "it has no value over %s%s", condition->horizon,
			    survey->disabled ? ", and is disabled" : "");
	} else if (survey->other_kind.row && condition->subject == SUBJECT_SERIES) {
		names = field_names(row_kind(survey->other_kind.row));
		text_append(&text, "%s is a %s and has no %s over %s; it has %s",
			    row_text(survey->other_kind.row, "name"),
			    row_text(survey->other_kind.row, "kind"), condition->field->name,
			    condition->horizon, names);
		free(names);
	} else {
		text_append(&text, "%s", subjects[condition->subject].missing);
	}
	return text;
}

static struct verdict conclude(const struct condition *condition, enum level failure,
			       const struct survey *survey, const json_t *reply)
{
	struct verdict verdict = { .level = LEVEL_UNKNOWN, .value = NAN };

	if (survey->known == 0 || (survey->other_unit.row && survey->failing == 0)) {
		verdict.text = describe_nothing(condition, survey);
		return verdict;
	}
	/* A missed pause can only have made the MMU look better than it was. */
	if (survey->failing)
		verdict.level = failure;
	else if (!survey->inexact && !survey->disabled)
		verdict.level = LEVEL_OK;
	verdict.text = describe_worst(condition, survey);
	verdict.value = row_exact(survey->worst.value);
	verdict.unit = survey->worst.unit ? must(strdup(survey->worst.unit)) : NULL;
	if (row_number(reply, "stale") > 0)
		text_append(&verdict.text, " (stale: a thread is stopped in mid-write)");
	return verdict;
}

struct verdict verdict_of_reply(const struct condition *condition, enum level failure,
				const json_t *reply)
{
	struct survey survey = { 0 };
	struct verdict verdict;
	json_t *row;
	size_t i;

	json_array_foreach(json_object_get(reply, "rows"), i, row)
		survey_row(condition, row, &survey);
	verdict = conclude(condition, failure, &survey, reply);
	survey_done(&survey);
	return verdict;
}

struct verdict verdict_ask(struct connection *connection, const struct condition *condition,
			   enum level failure, const json_t *selection)
{
	json_t *request = verdict_request(condition, selection);
	struct verdict verdict = { .level = LEVEL_UNKNOWN, .value = NAN };
	struct survey survey = { 0 };
	struct stream stream;

	(void)stream_open(&stream, connection, request);
	while (stream_next(&stream))
		survey_row(condition, stream.row, &survey);
	if (stream.error)
		verdict.text =
			text_format("%s: %s", condition->figure, connection_error(connection));
	else
		verdict = conclude(condition, failure, &survey, stream.members);
	(void)stream_close(&stream);
	survey_done(&survey);
	json_decref(request);
	return verdict;
}

void verdict_done(struct verdict *verdict)
{
	free(verdict->text);
	free(verdict->unit);
}

json_t *verdict_json(const struct condition *condition, const struct verdict *verdict)
{
	return json_pack("{s:o, s:s, s:o, s:s?, s:o}", "expression",
			 json_sprintf("%s %s %s%s", condition->figure, condition->operator_text,
				      condition->limit, condition->per_second ? "/s" : ""),
			 "status", level_name(verdict->level), "value",
			 row_json_number(verdict->value), "unit", verdict->unit, "text",
			 row_json_text(verdict->text));
}
