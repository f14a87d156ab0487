#include "ctl/top/pane.h"

#include "ctl/cli/command.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NAME_WIDTH_MIN 12
/* A name keeps this much, if it needs it, before any column is kept. */
#define NAME_WIDTH_FAIR 28

struct layout {
	int name;
	int widths[PANE_COLUMNS_MAX]; /* With the gap before it; 0 if it is left out. */
	int picture;
};

static bool differ(const json_t *a, const json_t *b, const char *key)
{
	return json_object_get(a, key) &&
	       !json_equal(json_object_get(a, key), json_object_get(b, key));
}

/* Whether neighbours differ in `key` anywhere, but for where they differ in `outer`. */
static bool rows_differ(const json_t *rows, const char *key, const char *outer)
{
	for (size_t i = 1; i < json_array_size(rows); i++) {
		const json_t *a = json_array_get(rows, i - 1), *b = json_array_get(rows, i);

		if (differ(a, b, key) && !(outer && differ(a, b, outer)))
			return true;
	}
	return false;
}

static void print_word(FILE *out, const char *prefix, const json_t *value)
{
	if (json_is_integer(value))
		fprintf(out, " %s%" JSON_INTEGER_FORMAT, prefix, json_integer_value(value));
	else if (json_string_length(value) > 0)
		fprintf(out, " %s%s", prefix, json_string_value(value));
}

/* Which parts of its owner a row's name needs, to be told from the others. */
struct naming {
	bool app, user, pid;
};

static char *name_of(const json_t *row, enum request_by by, struct naming naming)
{
	char *text = NULL, *name;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	print_word(out, "", naming.app ? json_object_get(row, "app") : NULL);
	print_word(out, "of ", naming.user ? json_object_get(row, "user") : NULL);
	print_word(out, "", naming.pid ? json_object_get(row, "pid") : NULL);
	if (by == REQUEST_BY_THREAD) {
		bool typed = *row_text(row, "type");

		print_word(out, "", json_object_get(row, typed ? "type" : "thread"));
		print_word(out, "", typed ? json_object_get(row, "id") : NULL);
		print_word(out, "tid ", json_object_get(row, "tid"));
	} else if (by == REQUEST_BY_TYPE || by == REQUEST_BY_GROUP) {
		const char *set = row_text(row, request_by_name(by));

		fprintf(out, " %s", *set ? set : "(none)");
	}
	if (json_is_false(json_object_get(row, "alive")))
		fputs(" (ended)", out);
	if (json_object_get(row, "name")) {
		char *series = row_series(row);

		fprintf(out, "%s %s", ftell(out) > 0 ? ":" : "", series);
		free(series);
	}
	fclose(out);
	name = text_format("%s", *(char *)must(text) ? text + 1 : "");
	free(text);
	return name;
}

static struct cell cell_of(const struct column *column, const struct line *line)
{
	struct cell cell = { .value = NAN };

	column->fill(column, line, &cell);
	return cell;
}

/* Greatest first, then lines without a value; equals stay in the daemon's order. */
static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	if (isnan(a->rank) != isnan(b->rank))
		return isnan(a->rank) ? 1 : -1;
	if (a->rank > b->rank || a->rank < b->rank)
		return a->rank > b->rank ? -1 : 1;
	return a->index < b->index ? -1 : 1;
}

static void sort_lines(struct pane *pane)
{
	for (struct line *line = pane->lines; line < pane->lines + pane->n_lines; line++) {
		line->rank = pane->sort ? cell_of(&pane->kind->columns[pane->sort - 1], line).value
					: -(double)line->index;
		if (pane->reversed)
			line->rank = -line->rank;
	}
	qsort(pane->lines, pane->n_lines, sizeof(pane->lines[0]), compare_lines);
}

static void free_lines(struct pane *pane)
{
	for (size_t i = 0; i < pane->n_lines; i++) {
		free(pane->lines[i].key);
		free(pane->lines[i].name);
	}
	free(pane->lines);
	pane->lines = NULL;
	pane->n_lines = 0;
}

void pane_clear(struct pane *pane)
{
	free_lines(pane);
	json_decref(pane->reply);
	pane->reply = NULL;
}

void pane_arrange(struct pane *pane, const char *filter, json_int_t tid)
{
	const json_t *rows = json_object_get(pane->reply, "rows"), *row;
	bool is_owner = !json_object_get(json_array_get(rows, 0), "name");
	struct naming naming = {
		.app = is_owner || pane->names_apps || rows_differ(rows, "app", NULL),
		.user = rows_differ(rows, "user", NULL),
		.pid = pane->by == REQUEST_BY_PROCESS || rows_differ(rows, "pid", "app"),
	};
	size_t i;

	free_lines(pane);
	pane->lines = must(calloc(json_array_size(rows) + 1, sizeof(pane->lines[0])));
	json_array_foreach(rows, i, row) {
		char *name = name_of(row, pane->by, naming);

		if ((tid && json_integer_value(json_object_get(row, "tid")) != tid) ||
		    !(strcasestr(name, filter) || strcasestr(row_text(row, "app"), filter))) {
			free(name);
			continue;
		}
		pane->lines[pane->n_lines++] = (struct line){
			.row = row,
			.over = row_over(row, request_horizon_name(pane->horizon)),
			.key = row_key(row),
			.name = name,
			.index = i,
		};
	}
	sort_lines(pane);
	for (i = 0; i < pane->n_lines && pane->chosen; i++)
		if (strcmp(pane->lines[i].key, pane->chosen) == 0)
			pane->cursor = i;
	if (pane->cursor >= pane->n_lines)
		pane->cursor = pane->n_lines ? pane->n_lines - 1 : 0;
}

void pane_move(struct pane *pane, long lines)
{
	long to = (long)pane->cursor + lines, last = (long)pane->n_lines - 1;

	if (pane->n_lines == 0)
		return;
	pane->cursor = (size_t)(to < 0 ? 0 : to > last ? last : to);
	free(pane->chosen);
	pane->chosen = text_format("%s", pane->lines[pane->cursor].key);
}

static int clamp(int value, int low, int high)
{
	return value < low ? low : value > high ? high : value;
}

/* Leaves out the column that is needed least, but not the one sorted by. Returns its width. */
static int drop_column(const struct pane *pane, struct layout *layout)
{
	const struct column *columns = pane->kind->columns;
	int least = -1, width;

	for (int i = 0; columns[i].title; i++)
		if (layout->widths[i] && (size_t)i + 1 != pane->sort &&
		    (least < 0 || columns[i].need < columns[least].need))
			least = i;
	if (least < 0)
		return 0;
	width = layout->widths[least];
	layout->widths[least] = 0;
	return width;
}

/* Columns widen for the lines on the screen: a number is never cut. */
static struct layout lay_out(const struct pane *pane, size_t end)
{
	const struct pane_kind *kind = pane->kind;
	struct layout layout = { .name = NAME_WIDTH_MIN };
	int spare = COLS - 1 - (kind->picture ? kind->picture_min + 2 : 0), freed = 1;

	for (size_t i = pane->first; i < end; i++)
		layout.name = clamp(draw_width(pane->lines[i].name), layout.name, INT_MAX);
	for (size_t c = 0; kind->columns[c].title; c++) {
		int width = kind->columns[c].width;

		for (size_t i = pane->first; i < end; i++) {
			struct cell cell = cell_of(&kind->columns[c], &pane->lines[i]);

			width = clamp(draw_width(cell.text), width, 2 * kind->columns[c].width);
		}
		layout.widths[c] = width + 1;
		spare -= width + 1;
	}
	while (freed > 0 && spare < clamp(layout.name, 0, clamp(COLS / 3, 0, NAME_WIDTH_FAIR)))
		spare += freed = drop_column(pane, &layout);
	layout.name = clamp(spare, NAME_WIDTH_MIN, layout.name);
	layout.picture = clamp(kind->picture_min + spare - layout.name, 0, kind->picture_max);
	return layout;
}

static void draw_title(struct pane *pane, size_t end, bool focused)
{
	draw_text(A_BOLD | (focused ? A_REVERSE : 0) | draw_style(DRAW_ACCENT), "%s%s ",
		  focused ? ">" : " ", pane->kind->title);
	draw_text(A_NORMAL, " by %s, %s", request_by_name(pane->by),
		  request_horizon_name(pane->horizon));
	if (end - pane->first < pane->n_lines && end > pane->first)
		draw_text(A_NORMAL, ", %zu-%zu of %zu", pane->first + 1, end, pane->n_lines);
	if (json_array_size(json_object_get(pane->reply, "rows")) == PANE_ROWS_MAX)
		draw_text(draw_style(DRAW_DOUBTFUL), ", only the first %d: give a pattern or --app",
			  PANE_ROWS_MAX);
	if (pane->kind->legend)
		pane->kind->legend(pane);
}

static void draw_headings(const struct pane *pane, const struct layout *layout)
{
	const struct column *columns = pane->kind->columns;

	draw_left(A_BOLD, layout->name, !pane->sort && pane->reversed ? "NAME v" : "NAME");
	for (size_t i = 0; columns[i].title; i++) {
		const char *mark = pane->sort != i + 1 ? "" : pane->reversed ? " ^" : " v";
		char *title = text_format("%s%s", columns[i].title, mark);

		draw_right(A_BOLD, layout->widths[i], title);
		free(title);
	}
	if (pane->kind->picture)
		draw_text(A_BOLD, "  %s", pane->kind->picture_title);
}

static void draw_line(struct pane *pane, const struct layout *layout, const struct line *line,
		      attr_t attributes)
{
	const struct column *columns = pane->kind->columns;

	draw_left(attributes, layout->name, line->name);
	for (size_t i = 0; columns[i].title; i++) {
		struct cell cell = cell_of(&columns[i], line);

		if (layout->widths[i] == 0)
			continue;
		draw_text(attributes, " ");
		draw_right(attributes ? attributes : draw_style(cell.style), layout->widths[i] - 1,
			   cell.text);
	}
	draw_text(A_NORMAL, "  ");
	if (pane->kind->picture && layout->picture > 0)
		pane->kind->picture(pane, line, layout->picture);
}

static const char *why_empty(const struct pane *pane)
{
	const json_t *error = json_object_get(pane->reply, "error");

	if (!pane->reply)
		return "...";
	if (error)
		return row_text(error, "message");
	return json_array_size(json_object_get(pane->reply, "rows")) ? "Nothing matches."
								     : pane->kind->empty;
}

/* Keeps the cursor on the screen, and the screen full. */
static void scroll_to_cursor(struct pane *pane)
{
	if (pane->first + pane->page > pane->n_lines)
		pane->first = pane->n_lines > pane->page ? pane->n_lines - pane->page : 0;
	if (pane->cursor >= pane->first + pane->page)
		pane->first = pane->cursor + 1 - pane->page;
	if (pane->cursor < pane->first)
		pane->first = pane->cursor;
}

void pane_draw(struct pane *pane, int top, int height, bool focused)
{
	struct layout layout;
	size_t end;

	if (height < PANE_HEADING_LINES)
		return;
	pane->page = (size_t)(height - PANE_HEADING_LINES);
	scroll_to_cursor(pane);
	end = pane->first + pane->page < pane->n_lines ? pane->first + pane->page : pane->n_lines;
	move(top, 0);
	draw_title(pane, end, focused);
	move(top + 1, 0);
	if (pane->n_lines == 0) {
		draw_text(A_DIM, " %s", why_empty(pane));
		return;
	}
	layout = lay_out(pane, end);
	draw_headings(pane, &layout);
	for (size_t i = pane->first; i < end; i++) {
		move(top + PANE_HEADING_LINES + (int)(i - pane->first), 0);
		draw_line(pane, &layout, &pane->lines[i],
			  focused && i == pane->cursor ? A_REVERSE : A_NORMAL);
	}
}
