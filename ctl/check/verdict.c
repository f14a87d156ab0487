/* ctl/check/verdict.c: finds the worst of a reply's rows, and judges a condition by it. */
#include "ctl/check/verdict.h"

#include "ctl/check/doubt.h"
#include "ctl/check/reading.h"
#include "ctl/cli/interrupt.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/client/stream.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What the rows of one app have shown so far. */
struct app_rows {
	json_t *first;
	bool has_figure, is_alive;
	double seconds;	     /* The most that a row covers. */
	json_t *never_there; /* Rows that do not list the state. They count if another does. */
};

struct survey {
	const struct condition *condition;
	const struct scope *scope;
	struct app_rows app;
	json_t *worst;
	struct reading reading; /* Of the worst. */
	long double badness;	/* The more, the nearer to failing, or the further past it. */
	json_t *other_kind;	/* A row without the field. */
	size_t judged, failing, without_value;
	char *doubt;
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

static void keep_row(json_t **kept, json_t *row)
{
	json_decref(*kept);
	*kept = json_incref(row);
}

static long double badness_of(const struct condition *condition, long double value,
			      long double limit)
{
	unsigned sides = condition->accepts & (ACCEPT_BELOW | ACCEPT_ABOVE);
	/* Series in different units meet on the scale of their limits. */
	long double excess = (value - limit) / (limit != 0 ? fabsl(limit) : 1);

	if (sides == ACCEPT_BELOW || sides == ACCEPT_ABOVE)
		return sides == ACCEPT_BELOW ? excess : -excess;
	return sides ? -fabsl(excess) : fabsl(excess);
}

static void judge_value(struct survey *survey, json_t *row, const struct reading *reading,
			long double limit)
{
	const struct condition *condition = survey->condition;
	long double badness = badness_of(condition, reading->value, limit);
	long double nearest = fminl(fmaxl(limit, reading->low), reading->high);
	bool fails = !condition_holds(condition, reading->value, limit);
	char low[UNITS_SIZE], high[UNITS_SIZE];

	if (survey->judged++ == 0 || (fails && !survey->failing) ||
	    (fails == (survey->failing > 0) && badness > survey->badness)) {
		keep_row(&survey->worst, row);
		survey->reading = *reading;
		survey->badness = badness;
	}
	survey->failing += fails;
	if (!fails && !(condition_holds(condition, reading->low, limit) &&
			condition_holds(condition, nearest, limit) &&
			condition_holds(condition, reading->high, limit)))
		doubt_add(&survey->doubt,
			  text_format("it may be anywhere from %s to %s",
				      units_value(low, (double)reading->low, reading->unit),
				      units_value(high, (double)reading->high, reading->unit)));
}

static void judge_row(struct survey *survey, json_t *row, const struct reading *reading)
{
	const struct condition *condition = survey->condition;
	const char *unit = reading->unit ? reading->unit : "";
	long double limit;

	if (condition_limit(condition, reading->unit, &limit) < 0) {
		doubt_add(&survey->doubt,
			  text_format("the limit %s does not fit the %s of %s, which is %s%s",
				      condition->limit, condition->field.name,
				      row_text(row, "name"), *unit ? "in " : "a plain number",
				      unit));
	} else if (!isnan(reading->value)) {
		judge_value(survey, row, reading, limit);
	} else {
		char *owner = owner_text(row);

		survey->without_value++;
		if (!reading->is_idle)
			doubt_add(&survey->doubt, text_format("it is not known for %s", owner));
		free(owner);
	}
}

/* What only all the rows of an app can show. Some of its threads and processes may have ended, or
 * be young, but not all. */
static char *app_doubt(const struct survey *survey)
{
	const struct condition *condition = survey->condition;
	const struct app_rows *app = &survey->app;
	bool may_have_ended =
		survey->scope->kind >= SCOPE_RUN ||
		(survey->scope->kind == SCOPE_TOTALS && condition->horizon == HORIZON_TOTAL);
	bool is_of_timers =
		condition->field.id == FIELD_OPEN || condition->field.id == FIELD_OLDEST;
	double seen_ns = app->seconds * NS_PER_SECOND;
	char length[UNITS_SIZE], *owner, *doubt = NULL;

	owner = owner_text(app->first);
	if (!app->is_alive && is_of_timers)
		doubt = text_format("%s has ended, and its open timers with it", owner);
	else if (!app->is_alive && !may_have_ended)
		doubt = text_format("%s has ended", owner);
	/* Time before its start counts as running. A full horizon's windows reach back beyond it.
	 */
	else if (seen_ns < (double)condition->window_ns &&
		 seen_ns < 0.9 * (double)horizon_ns(condition->horizon))
		doubt = text_format("%s was seen for only %s, less than the window", owner,
				    units_duration(length, seen_ns));
	free(owner);
	return doubt;
}

static void end_app(struct survey *survey)
{
	struct app_rows *app = &survey->app;
	json_t *row;
	size_t i;

	json_array_foreach(app->has_figure ? app->never_there : NULL, i, row)
		judge_row(survey, row, &(struct reading){ .value = 0 });
	if (app->has_figure)
		doubt_add(&survey->doubt, app_doubt(survey));
	json_decref(app->first);
	json_decref(app->never_there);
	*app = (struct app_rows){ 0 };
}

static bool is_same_app(const json_t *a, const json_t *b)
{
	static const char *const keys[] = { "app", "user", "systemd_unit" };

	for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++)
		if (strcmp(row_text(a, keys[i]), row_text(b, keys[i])) != 0)
			return false;
	return true;
}

/* Older steps of the history are longer, and a range takes each that it touches. */
static char *range_doubt(const struct scope *scope, const json_t *over)
{
	double since = row_number(scope->selection, "since"), from = row_number(over, "from");
	double until = row_number(scope->selection, "until"), to = row_number(over, "to");
	double asked = (isnan(until) ? to : until) - (isnan(since) ? from : since);
	char length[UNITS_SIZE];

	if (!(to - from > STRETCHED * asked + 2))
		return NULL;
	return text_format("the history has that range only within %s",
			   units_duration(length, (to - from) * NS_PER_SECOND));
}

/* Now, or at the end of a range that is over. */
static bool is_running(const struct scope *scope, const json_t *row, const json_t *over)
{
	double until = row_number(scope->selection, "until");

	if (until < wall_seconds())
		return row_number(over, "to") > until - 1;
	return !json_is_false(json_object_get(row, "alive"));
}

static void survey_row(struct survey *survey, json_t *row)
{
	struct reading reading = reading_of_row(survey->condition, row);
	const json_t *over = row_over(row, condition_horizon(survey->condition));
	struct app_rows *app = &survey->app;

	if (!app->first || !is_same_app(app->first, row)) {
		end_app(survey);
		*app = (struct app_rows){ .first = json_incref(row), .never_there = json_array() };
	}
	doubt_add(&survey->doubt, reading.doubt);
	if (reading.has_figure && survey->condition->over_range)
		doubt_add(&survey->doubt, range_doubt(survey->scope, over));
	app->has_figure |= reading.has_figure;
	app->is_alive |= is_running(survey->scope, row, over);
	app->seconds = fmax(app->seconds, row_number(over, "seconds"));
	if (reading.has_figure)
		judge_row(survey, row, &reading);
	else if (!isnan(reading.value) && survey->condition->subject == SUBJECT_STATE)
		(void)json_array_append(app->never_there, row);
	else
		keep_row(&survey->other_kind, row);
}

static char *format_value(char out[UNITS_SIZE], const struct condition *condition,
			  const struct reading *reading)
{
	if (condition->subject != SUBJECT_SERIES ||
	    (strchr(condition->limit, '%') && !(reading->unit && *reading->unit)))
		return units_percent(out, (double)reading->value);
	if (condition->field.per_second)
		return units_rate(out, (double)reading->value, reading->unit);
	if (reading->value == floorl(reading->value) && fabsl(reading->value) < 0x1p63L)
		return units_exact(out, (int64_t)reading->value, reading->unit);
	return units_value(out, (double)reading->value, reading->unit);
}

/* "gc.pause:p99 is 7.2 ms, not < 5ms (db; 2 of 3 fail)" */
static char *describe_worst(const struct survey *survey)
{
	const struct condition *condition = survey->condition;
	const json_t *thread = json_object_get(survey->worst, "worst_thread");
	const json_t *range = row_over(survey->worst, "range");
	char *series = row_series(survey->worst), *owner = owner_text(survey->worst);
	char value[UNITS_SIZE], clock[TEXT_CLOCK_SIZE];
	char *text = text_format("%s is %s", condition->figure,
				 format_value(value, condition, &survey->reading));

	if (survey->failing)
		text_append(&text, ", not %s %s%s", condition->operator_text, condition->limit,
			    condition->per_second ? "/s" : "");
	if (condition->subject == SUBJECT_SERIES && strcmp(series, condition->name) != 0)
		text_append(&text, " (%s of %s", series, owner);
	else
		text_append(&text, " (%s", owner);
	if (condition->over_range)
		text_append(
			&text, ", over %s from %s",
			units_duration(value,
				       (row_number(range, "to") - row_number(range, "from")) * 1e9),
			text_clock(clock, row_number(range, "from"), true));
	if (survey->reading.is_thread && json_is_object(thread))
		text_append(&text, ", where tid %.0f stalls most", row_number(thread, "tid"));
	else if (survey->reading.is_thread)
		text_append(&text, ", where a thread stalls");
	if (survey->reading.is_open)
		text_append(&text, ", where one has not ended");
	if (survey->failing > 1)
		text_append(&text, "; %zu of %zu fail", survey->failing, survey->judged);
	else if (survey->judged > 1)
		text_append(&text, "; the worst of %zu", survey->judged);
	if (survey->without_value > 0)
		text_append(&text, "; %zu with no value", survey->without_value);
	text_append(&text, "%s%s)", survey->doubt ? "; " : "", survey->doubt ? survey->doubt : "");
	free(owner);
	free(series);
	return text;
}

static char *describe_nothing(const struct survey *survey)
{
	static const char *const no_rows[] = {
		[SUBJECT_SERIES] = "no series matches",
		[SUBJECT_MMU] = "no program declares a pause or a stall",
		[SUBJECT_STATE] = "no thread has been in that state",
	};
	const struct condition *condition = survey->condition;
	const json_t *other = survey->other_kind;
	char *text = text_format("%s: ", condition->figure), *names;

	if (survey->without_value > 0) {
		text_append(&text, "it has no value over %s%s%s",
			    condition->over_range ? "that range" : condition_horizon(condition),
			    survey->doubt ? "; " : "", survey->doubt ? survey->doubt : "");
	} else if (survey->doubt) {
		text_append(&text, "%s", survey->doubt);
	} else if (row_series_kind(other) &&
		   !field_applies(&condition->field, row_series_kind(other))) {
		names = field_names(KIND_BIT(row_series_kind(other)));
		text_append(&text, "%s is a %s and has no %s; it has %s", row_text(other, "name"),
			    row_text(other, "kind"), condition->field.name, names);
		free(names);
	} else if (condition->over_range) {
		text_append(&text, "the history has nothing of it in that range");
	} else {
		text_append(&text, "%s", no_rows[condition->subject]);
	}
	return text;
}

static struct verdict conclude(const struct survey *survey, enum level failure)
{
	const char *unit = survey->reading.unit;

	if (survey->judged == 0)
		return (struct verdict){ LEVEL_UNKNOWN, describe_nothing(survey), NAN, NULL };
	return (struct verdict){
		.level = survey->failing ? failure
			 : survey->doubt ? LEVEL_UNKNOWN
					 : LEVEL_OK,
		.text = describe_worst(survey),
		.value = survey->reading.value,
		.unit = unit ? must(strdup(unit)) : NULL,
	};
}

struct verdict verdict_ask(struct connection *connection, const struct condition *condition,
			   enum level failure, const struct scope *scope)
{
	json_t *request = reading_request(condition, scope->selection, scope->kind == SCOPE_FILE);
	struct survey survey = { .condition = condition, .scope = scope };
	struct verdict verdict = { .level = LEVEL_UNKNOWN, .value = NAN };
	struct stream stream;

	(void)stream_open(&stream, connection, request);
	while (stream_next(&stream))
		survey_row(&survey, stream.row);
	end_app(&survey);
	doubt_add(&survey.doubt, doubt_of_reply(stream.members));
	if (scope->doubt)
		doubt_add(&survey.doubt, must(strdup(scope->doubt)));
	if (stream_close(&stream) < 0)
		verdict.text =
			text_format("%s: %s", condition->figure, connection_error(connection));
	else
		verdict = conclude(&survey, failure);
	free(survey.doubt);
	json_decref(survey.worst);
	json_decref(survey.other_kind);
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
