/* ctl/render/worst.c: lists the worst samples, and draws one of them as a waterfall. */
#include "ctl/render/worst.h"

#include "ctl/cli/text.h"
#include "ctl/render/cause.h"
#include "ctl/render/mmu.h"
#include "ctl/render/owner.h"

#include <math.h>
#include <stdlib.h>

/* More than so many brief parts of one name share a line. */
#define BRIEF_SHARE 0.01
#define BRIEF_SHOWN 3
#define PARTS_SHOWN 40
#define STACKS_SHOWN 5
#define FRAMES_SHOWN 12
#define BAR_WIDTH_MIN 10
#define BAR_WIDTH_MAX 60

static const char *unit_of(const json_t *row)
{
	return json_object_get(row, "parts") ? "ns" : row_field_unit(row, &field_table[FIELD_MAX]);
}

/* To be freed. NULL if nothing is known of what went on in it. */
static char *brief_cause(const json_t *row, const json_t *medians)
{
	struct cause cause = cause_find(row, medians);
	char *why = NULL;

	if (cause.unexplained_ns < row_number(row, "value") ||
	    json_array_size(json_object_get(row, "stacks")) > 0)
		why = cause_text(&cause, row, false);
	if (json_is_false(json_object_get(row, "complete")))
		text_append(&why, "%ssome parts were not recorded", why ? "; " : "");
	return why;
}

static void add_line(struct listing *listing, enum worst_style style, const json_t *row,
		     const json_t *medians)
{
	json_t *shown = json_copy((json_t *)row), *tag = json_object_get(row, "tag");
	char *why = brief_cause(row, medians);
	struct grid *grid = listing->grid;

	(void)json_object_del(shown, "alive");
	if (style == WORST_BRIEF) {
		(void)json_object_del(shown, "pid");
		(void)json_object_del(shown, "kind");
	}
	grid_row(grid);
	listing_cells(listing, shown);
	grid_member(grid, row, "value", "VALUE", FIGURE_VALUE, unit_of(row));
	grid_under(grid, "from", "NOT BEFORE", GRID_OPTIONAL);
	if (json_object_get(row, "from"))
		grid_time(grid, json_object_get(row, "from"), true);
	else
		grid_text(grid, NULL);
	grid_time(grid_under(grid, "time", "ENDED", GRID_LEFT), json_object_get(row, "time"),
		  style != WORST_BRIEF);
	grid_json(grid_under(grid, "tag", "TAG", GRID_RIGHT | GRID_OPTIONAL), FIGURE_PLAIN,
		  json_is_null(tag) ? NULL : tag, NULL);
	grid_text(grid_under(grid, "cause", "MAIN CAUSE", GRID_OPTIONAL), why);
	free(why);
	json_decref(shown);
}

void worst_print_list(FILE *out, enum worst_style style, const json_t *rows, const json_t *medians)
{
	struct listing listing = { .grid = grid_new(style == WORST_CSV ? GRID_CSV : GRID_ALIGNED) };

	add_line(&listing, style, NULL, NULL); /* CSV has its header even with no rows. */
	grid_clear(listing.grid);
	for (size_t i = 0; i < json_array_size(rows); i++)
		add_line(&listing, style, json_array_get(rows, i), medians);
	grid_print(listing.grid, out);
	listing_done(&listing);
}

static void print_title(FILE *out, const json_t *row)
{
	char *series = row_series(row), *owner = owner_text(row), *title;
	char value[UNITS_SIZE], tag[UNITS_SIZE], clock[TEXT_CLOCK_SIZE];

	title = text_format(
		"%s of %s: %s, ended ", series, owner,
		format_member(value, FIGURE_VALUE, json_object_get(row, "value"), unit_of(row)));
	if (json_object_get(row, "from"))
		text_append(&title, "between %s and ",
			    text_clock(clock, row_number(row, "from"), true));
	text_append(&title, "%s", text_clock(clock, row_number(row, "time"), true));
	if (!json_is_null(json_object_get(row, "tag")))
		text_append(&title, ", tag %s",
			    format_member(tag, FIGURE_PLAIN, json_object_get(row, "tag"), NULL));
	text_print(out, title);
	(void)fputs("\n\n", out);
	free(title);
	free(owner);
	free(series);
}

static int by_member_falling(const json_t *a, const json_t *b, const void *key)
{
	return (row_number(a, key) < row_number(b, key)) -
	       (row_number(a, key) > row_number(b, key));
}

/* The key of all the time that its line stands for. */
static const char *time_key(const json_t *part)
{
	return json_object_get(part, "all_ns") ? "all_ns" : "ns";
}

static int by_time_falling(const json_t *a, const json_t *b, const void *unused)
{
	double x = row_number(a, time_key(a)), y = row_number(b, time_key(b));

	(void)unused;
	return (x < y) - (x > y);
}

/* Phases come first, then states, then what held them up; each in order of time. */
static int by_place(const json_t *a, const json_t *b, const void *unused)
{
	int order = 2 * (part_is(b, "phase") - part_is(a, "phase")) + part_is(b, "state") -
		    part_is(a, "state");

	(void)unused;
	return order ? order : by_member_falling(b, a, "start_ns");
}

/* How many of the phases before it enclose it. */
static int depth_of(const json_t *parts, size_t index)
{
	const json_t *part = json_array_get(parts, index);
	double end = row_number(part, "start_ns") + row_number(part, "ns");
	int depth = 0;

	for (size_t i = 0; i < index && part_is(part, "phase"); i++) {
		const json_t *outer = json_array_get(parts, i);
		double outer_end = row_number(outer, "start_ns") + row_number(outer, "ns");

		depth += outer_end >= end && outer_end > row_number(part, "start_ns");
	}
	return depth;
}

/* Even the shortest part has a cell. */
static void add_bar(struct grid *grid, const json_t *part, double length, int width)
{
	static const char *const fills[2][3] = { { "!", "=", "#" },
						 { "\u2593", "\u2591", "\u2588" } };
	const char *fill =
		fills[text_is_utf8()][2 * part_is(part, "phase") + part_is(part, "state")];
	double start = fmax(row_number(part, "start_ns"), 0) / length * width;
	int first = (int)fmin(round(start), width - 1);
	int last = (int)fmin(
		fmax(round(start + row_number(part, "ns") / length * width), first + 1), width);
	char *bar = text_format("%*s", first, "");

	for (int i = first; i < last; i++)
		text_append(&bar, "%s", fill);
	grid_remark(grid, bar);
	free(bar);
}

/* With a `bar_width` of 0, it has no bars. */
static struct grid *waterfall(const json_t *row, const json_t *parts, int bar_width)
{
	struct grid *grid = grid_new(GRID_ALIGNED);
	double length = row_number(row, "value");
	const json_t *part;
	size_t i;

	json_array_foreach(parts, i, part) {
		bool elsewhere =
			!json_equal(json_object_get(part, "tid"), json_object_get(row, "tid"));
		char *series = row_series(part), *thread = elsewhere ? mmu_thread_text(part) : NULL;
		double times = row_number(part, "times");
		const char *time = time_key(part);

		if (times > 1)
			text_append(&series, ", %.0f brief ones", times);
		grid_row(grid);
		grid_member(grid, part, "kind", "KIND", FIGURE_TEXT, NULL);
		grid_textf(grid_under(grid, NULL, "NAME", GRID_LEFT), "%*s%s",
			   2 * depth_of(parts, i), "", part_is(part, series) ? "" : series);
		grid_text(grid_under(grid, NULL, "ON THREAD", GRID_OPTIONAL), thread);
		grid_member(grid, part, "start_ns", "START", FIGURE_VALUE, "ns");
		grid_member(grid, part, time, "TIME", FIGURE_VALUE, "ns");
		grid_number(grid_under(grid, NULL, "SHARE", GRID_RIGHT), FIGURE_PERCENT,
			    row_number(part, time) / length, NULL);
		if (bar_width > 0 && !(times > 1))
			add_bar(grid, part, length, bar_width);
		free(thread);
		free(series);
	}
	return grid;
}

/* Returns a new list, in which many brief parts of one name and thread are just the first of them,
 * with their "times" and "all_ns". */
static json_t *fold_brief_parts(const json_t *row)
{
	json_t *shown = json_array(), *brief = json_object(), *part, *alike;
	const char *name;
	size_t i;

	json_array_foreach(json_object_get(row, "parts"), i, part) {
		char *series, *key;

		if (row_number(part, "ns") >= BRIEF_SHARE * row_number(row, "value")) {
			(void)json_array_append(shown, part);
			continue;
		}
		series = row_series(part);
		key = text_format("%s %.0f %s", row_text(part, "kind"), row_number(part, "tid"),
				  series);
		if (!json_object_get(brief, key))
			(void)json_object_set_new_nocheck(brief, key, json_array());
		(void)json_array_append(json_object_get(brief, key), part);
		free(series);
		free(key);
	}
	json_object_foreach(brief, name, alike) {
		double ns = 0;

		if (json_array_size(alike) <= BRIEF_SHOWN) {
			(void)json_array_extend(shown, alike);
			continue;
		}
		json_array_foreach(alike, i, part)
			ns += row_number(part, "ns");
		rows_sort(alike, by_place, NULL);
		part = json_copy(json_array_get(alike, 0));
		(void)json_object_set_new(part, "times", json_real((double)json_array_size(alike)));
		(void)json_object_set_new(part, "all_ns", json_real(ns));
		(void)json_array_append_new(shown, part);
	}
	json_decref(brief);
	return shown;
}

static void print_waterfall(FILE *out, const json_t *row, size_t columns)
{
	json_t *parts = fold_brief_parts(row);
	size_t n = json_array_size(parts);
	struct grid *grid;
	double room;

	rows_sort(parts, by_time_falling, NULL);
	while (json_array_size(parts) > PARTS_SHOWN)
		(void)json_array_remove(parts, json_array_size(parts) - 1);
	rows_sort(parts, by_place, NULL);
	grid = waterfall(row, parts, 0);
	room = (double)columns - (double)grid_width(grid) - 3;
	grid_free(grid);
	grid = waterfall(row, parts, (int)fmin(fmax(room, BAR_WIDTH_MIN), BAR_WIDTH_MAX));
	grid_print(grid, out);
	grid_free(grid);
	if (n > PARTS_SHOWN)
		(void)fprintf(out, "and %zu shorter; --json and --output have them all\n",
			      n - PARTS_SHOWN);
	(void)fputs(n > 0 ? "\n" : "", out);
	json_decref(parts);
}

static void print_stacks(FILE *out, const json_t *row)
{
	json_t *stacks = json_copy(json_object_get(row, "stacks"));
	struct grid *grid = grid_new(GRID_ALIGNED);

	rows_sort(stacks, by_member_falling, "samples");
	for (size_t i = 0; i < json_array_size(stacks) && i < STACKS_SHOWN; i++) {
		const json_t *stack = json_array_get(stacks, i),
			     *frames = json_object_get(stack, "frames");

		for (size_t j = 0; j < json_array_size(frames) && j < FRAMES_SHOWN; j++) {
			grid_row(grid);
			grid_member(grid, j ? NULL : stack, "samples", "SAMPLES", FIGURE_VALUE,
				    NULL);
			grid_json(grid_under(grid, NULL, "STACK, INNERMOST FIRST", GRID_LEFT),
				  FIGURE_TEXT, json_array_get(frames, j), NULL);
		}
	}
	grid_print(grid, out);
	(void)fputs(grid_rows(grid) > 0 ? "\n" : "", out);
	grid_free(grid);
	json_decref(stacks);
}

void worst_print_parts(FILE *out, const json_t *row, const json_t *medians, size_t columns)
{
	struct cause cause = cause_find(row, medians);
	const json_t *throttled = json_object_get(row, "throttled");
	char *why, time[UNITS_SIZE], share[UNITS_SIZE];

	print_title(out, row);
	if (!json_is_array(json_object_get(row, "parts"))) {
		(void)fputs("It has no parts: only a phase has them.\n", out);
		return;
	}
	print_waterfall(out, row, columns);
	print_stacks(out, row);
	(void)fprintf(out, "Unexplained: %s (%s).\n", units_duration(time, cause.unexplained_ns),
		      units_percent(share, cause.unexplained_ns / row_number(row, "value")));
	if (throttled)
		(void)fprintf(out,
			      "Its cgroup was throttled for %s of the %.0f s that it lies in.\n",
			      units_duration(time, row_number(throttled, "ns")),
			      row_number(throttled, "to") - row_number(throttled, "from"));
	if (json_is_false(json_object_get(row, "complete")))
		(void)fputs("Incomplete: some of its parts were not recorded.\n", out);
	why = cause_text(&cause, row, true);
	(void)fputs("Main cause: ", out);
	text_print(out, why);
	(void)fputs(".\n", out);
	free(why);
}
