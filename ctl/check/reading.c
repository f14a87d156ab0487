/* ctl/check/reading.c: the figure of a series, the MMU or a state in one row, and its blind spots.
 */
#include "ctl/check/reading.h"

#include "ctl/check/doubt.h"
#include "ctl/cli/selection.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void ask_series(const struct condition *condition, json_t *request)
{
	const char *labels = strchr(condition->name, '{');
	json_t *match = json_pack("[s]", condition->name);

	/* Past a limit, writes with the wanted labels go there. */
	if (labels)
		(void)json_array_append_new(match, json_sprintf("%.*s{overflow=\"true\"}",
								(int)(labels - condition->name),
								condition->name));
	(void)json_object_set_new(request, "match", match);
	field_request(request, &condition->field);
}

/* An app keeps every horizon, and its row outlives its processes. But the MMU of an app is that of
 * all its threads. */
static const char *default_level(const struct condition *condition, const json_t *request,
				 bool of_file)
{
	bool type = json_object_get(request, "type"), group = json_object_get(request, "group");

	if (condition->over_range)
		return "app";
	if (of_file && (type || group || json_object_get(request, "pid")))
		return NULL;
	if (condition->subject != SUBJECT_MMU)
		return "app";
	if (of_file)
		return NULL;
	return type && group ? "thread" : type ? "type" : group ? "group" : "app";
}

json_t *reading_request(const struct condition *condition, const json_t *selection, bool of_file)
{
	static const char *const ops[] = {
		[SUBJECT_SERIES] = "get", [SUBJECT_MMU] = "mmu", [SUBJECT_STATE] = "states"
	};
	json_t *request = request_for(ops[condition->subject]);
	const char *level;

	(void)json_object_update_missing(request, (json_t *)selection);
	level = default_level(condition, request, of_file);
	if (level && !json_object_get(request, "by"))
		(void)json_object_set_new(request, "by", json_string(level));
	if (!condition->over_range)
		(void)json_object_set_new(request, "over",
					  json_pack("[s]", condition_horizon(condition)));
	if (condition->subject == SUBJECT_SERIES) {
		ask_series(condition, request);
		return request;
	}
	(void)json_object_del(request, "exclude");
	(void)json_object_del(request, "without");
	if (condition->subject == SUBJECT_MMU)
		(void)json_object_set_new(request, "windows",
					  json_pack("[I]", (json_int_t)condition->window_ns));
	return request;
}

static void set_value(struct reading *reading, const json_t *value)
{
	reading->has_figure = true;
	reading->value = reading->low = reading->high = row_exact(value);
}

/* A percentile is the middle of a bucket, but for the first and the last rank. */
static void widen_percentile(const struct field *field, const json_t *over, struct reading *reading)
{
	long double count = row_exact(json_object_get(over, "count"));
	long double rank = ceill(count * field->percentile / PERCENTILE_PARTS);
	long double error = reading->value * percentile_error(reading->value);

	if (rank <= 1 || rank == count)
		return;
	reading->low = fmaxl(reading->value - error, row_exact(json_object_get(over, "min")));
	reading->high = fminl(reading->value + error, row_exact(json_object_get(over, "max")));
}

/* A pause or stall that has not ended is no sample yet, but has lasted that long. A concurrent
 * phase may have been left open for good. */
static void count_open_pause(const struct condition *condition, const json_t *row,
			     struct reading *reading)
{
	const char *kind = row_text(row, "phase_kind");
	double age = row_number(row, "oldest_open_ns");
	/* Some are open, but on which threads is not known. */
	bool may_be_open = !condition->over_range && json_is_null(json_object_get(row, "open"));

	if (!(row_number(row, "open") > 0 || may_be_open) ||
	    (strcmp(kind, "pause") != 0 && strcmp(kind, "stall") != 0))
		return;
	if (isnan(age))
		doubt_add(&reading->doubt, text_format("a %s of unknown age has not ended", kind));
	reading->is_open = !isnan(age) && !(reading->value >= age);
	if (reading->is_open)
		reading->value = reading->low = reading->high = age;
}

/* With none open, none is too old. */
static void read_oldest(const json_t *row, struct reading *reading)
{
	if (row_number(row, "open") == 0)
		reading->value = reading->low = reading->high = 0;
	else if (row_number(row, "open") > 0 && isnan(reading->value))
		doubt_add(&reading->doubt,
			  text_format("more are open than the library keeps the age of"));
}

static char *series_doubt(const struct condition *condition, const json_t *row, const json_t *over)
{
	const struct field *field = &condition->field;
	unsigned kind = KIND_BIT(row_series_kind(row));
	bool is_present = field->in_trend || field->on_row & kind;
	bool needs_ticks = field->id == FIELD_RATE_MAX || (kind & KINDS_VALUED && !is_present);

	if (is_present && condition->horizon != HORIZON_TOTAL)
		return text_format("%s is of the present, not of the last %s", field->name,
				   condition_horizon(condition));
	if (is_present && condition->over_range)
		return text_format("%s is of the present, not of a range", field->name);
	if (needs_ticks && json_is_true(json_object_get(over, "gap")))
		return text_format("the daemon was away for a part of that time");
	return NULL;
}

static void read_series(const struct condition *condition, const json_t *row, const json_t *over,
			struct reading *reading)
{
	const struct field *field = &condition->field;

	if (!field_applies(field, row_series_kind(row)) ||
	    condition_leaves_out(condition, row_text(row, "name")))
		return;
	set_value(reading, row_field(row, over, field));
	reading->unit = row_field_unit(row, field);
	reading->is_idle =
		(row_number(over, "count") == 0 && !field->on_row) ||
		(row_number(over, "numerator") == 0 && row_number(over, "denominator") == 0);
	reading->doubt = series_doubt(condition, row, over);
	if (field->percentile && !isnan(reading->value))
		widen_percentile(field, over, reading);
	if (field->id == FIELD_MAX || field->percentile == PERCENTILE_PARTS)
		count_open_pause(condition, row, reading);
	if (field->id == FIELD_OLDEST)
		read_oldest(row, reading);
	/* It stands for several series, perhaps not those that were meant: it is not judged. */
	if (strcmp(row_text(json_object_get(row, "labels"), "overflow"), "true") == 0 &&
	    !strstr(condition->name, "overflow")) {
		if ((!reading->is_idle && row_number(over, "sum") != 0) ||
		    row_number(row, "open") > 0)
			doubt_add(&reading->doubt,
				  text_format("series past the limit are merged in "
					      "%s{overflow=\"true\"}",
					      row_text(row, "name")));
		reading->has_figure = false;
	}
}

/* It is that of the worst thread, where stalls make that worse than the process's. */
static void read_mmu(const struct condition *condition, const json_t *row, const json_t *over,
		     struct reading *reading)
{
	const json_t *window = NULL, *of_thread;
	json_t *item;
	size_t i;

	json_array_foreach(json_object_get(over, "mmu"), i, item)
		if (row_exact(json_object_get(item, "window_ns")) == condition->window_ns)
			window = item;
	of_thread = json_object_get(window, "thread_value");
	set_value(reading, of_thread ? of_thread : json_object_get(window, "value"));
	reading->is_thread = reading->value < row_number(window, "value");
	reading->is_idle = row_number(over, "seconds") == 0;
	if (over && !window)
		reading->doubt = text_format("that window was not saved");
	else if (!reading->is_idle)
		reading->doubt = doubt_of_window(row, window);
}

/* A state that a row does not list is one that its threads were not in. */
static void read_state(const struct condition *condition, const json_t *over,
		       struct reading *reading)
{
	const json_t *state = json_object_get(json_object_get(over, "counters"), condition->name);

	reading->is_idle = row_number(over, "thread_seconds") == 0;
	if (state)
		set_value(reading, json_object_get(state, "share"));
	else if (!reading->is_idle)
		reading->value = reading->low = reading->high = 0;
}

static char *level_doubt(const struct condition *condition, const json_t *row, const json_t *over)
{
	const char *horizon = condition_horizon(condition);
	double seconds = row_number(over, "seconds");
	char length[UNITS_SIZE];

	if (!over)
		return text_format("%s is not kept at that level", horizon);
	if (seconds * NS_PER_SECOND > STRETCHED * (double)horizon_ns(condition->horizon))
		return text_format("the daemon was away, so %s holds %s", horizon,
				   units_duration(length, seconds * NS_PER_SECOND));
	if (json_is_null(json_object_get(row, "tid")) && row_series_kind(row) != SHM_GAUGE)
		return text_format("some threads are merged in one row");
	return NULL;
}

struct reading reading_of_row(const struct condition *condition, const json_t *row)
{
	const json_t *over = row_over(row, condition_horizon(condition));
	struct reading reading = { .value = NAN, .low = NAN, .high = NAN };

	if (condition->subject == SUBJECT_SERIES)
		read_series(condition, row, over, &reading);
	else if (condition->subject == SUBJECT_MMU)
		read_mmu(condition, row, over, &reading);
	else
		read_state(condition, over, &reading);
	if (reading.has_figure || condition->subject == SUBJECT_STATE) {
		doubt_add(&reading.doubt, doubt_of_row(row, over));
		doubt_add(&reading.doubt, level_doubt(condition, row, over));
	}
	return reading;
}
