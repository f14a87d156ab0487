/* ctl/top/pane.c: makes a pane's lines from a reply, lays out its columns, and draws it. */
#include "ctl/top/pane.h"

#include "base/memory.h"
#include "ctl/cli/text.h"
#include "ctl/client/nothing.h"
#include "ctl/render/mmu.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NAME_WIDTH_MIN 12
/* A name keeps this much, if it needs it, before any column is kept. */
#define NAME_WIDTH_FAIR 28

struct pane_layout {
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

static void add_word(struct buffer *name, const char *prefix, const json_t *value)
{
	if (json_is_integer(value))
		buffer_add_format(name, " %s%" JSON_INTEGER_FORMAT, prefix,
				  json_integer_value(value));
	else if (json_string_length(value) > 0)
		buffer_add_format(name, " %s%s", prefix, json_string_value(value));
}

/* Which parts of its owner a row's name needs, to be told from the others. */
struct name_parts {
	bool app, user, pid;
};

static void add_owner(struct buffer *name, const json_t *row, enum request_by by,
		      struct name_parts parts)
{
	bool typed = *row_text(row, "type");

	add_word(name, "", parts.app ? json_object_get(row, "app") : NULL);
	add_word(name, "of ", parts.user ? json_object_get(row, "user") : NULL);
	add_word(name, "", parts.pid ? json_object_get(row, "pid") : NULL);
	if (by == REQUEST_BY_THREAD) {
		add_word(name, "", json_object_get(row, typed ? "type" : "thread"));
		add_word(name, "", typed ? json_object_get(row, "id") : NULL);
		add_word(name, "tid ", json_object_get(row, "tid"));
	} else if (by == REQUEST_BY_TYPE || by == REQUEST_BY_GROUP) {
		const char *set = row_text(row, request_by_name(by));

		buffer_add_format(name, " %s", *set ? set : "(none)");
	}
	if (json_object_get(row, "pid") && json_is_false(json_object_get(row, "alive")))
		buffer_add_text(name, " (ended)");
}

static char *name_of(const struct pane_line *line, enum request_by by, struct name_parts parts,
		     bool in_tree)
{
	char *series = row_series(line->row), *text;
	char *thread = mmu_thread_text(json_object_get(line->row, "worst_thread"));
	struct buffer name = { 0 };

	add_owner(&name, line->row, by, parts);
	if (*series)
		buffer_add_format(&name, "%s %s%s", name.size > 0 ? ":" : "",
				  in_tree && line->branch ? line->branch : "", series);
	if (line->of_worst_thread)
		buffer_add_format(&name, ": worst thread %s", thread ? thread : "");
	text = text_format("%s", name.size > 0 ? name.data + 1 : "");
	buffer_done(&name);
	free(thread);
	free(series);
	return text;
}

static struct pane_cell cell_of(const struct pane_column *column, const struct pane_line *line)
{
	struct pane_cell cell = { .value = NAN };

	column->fill(column, line, &cell);
	return cell;
}

/* Greatest first, then lines without a value; equals stay in the daemon's order. */
static int compare_lines(const void *left, const void *right)
{
	const struct pane_line *a = left, *b = right;

	if (isnan(a->rank) != isnan(b->rank))
		return isnan(a->rank) ? 1 : -1;
	if (a->rank > b->rank || a->rank < b->rank)
		return a->rank > b->rank ? -1 : 1;
	if (a->index != b->index)
		return a->index < b->index ? -1 : 1;
	return a->of_worst_thread - b->of_worst_thread;
}

static void sort_lines(struct pane *pane)
{
	for (struct pane_line *line = pane->lines; line < pane->lines + pane->n_lines; line++) {
		line->rank = pane->sort ? cell_of(&pane->columns[pane->sort - 1], line).value
					: -(double)line->index;
		if (pane->reversed)
			line->rank = -line->rank;
	}
	qsort(pane->lines, pane->n_lines, sizeof(pane->lines[0]), compare_lines);
}

static void free_line(struct pane_line *line)
{
	free(line->key);
	free(line->name);
	free(line->branch);
}

static void free_lines(struct pane *pane)
{
	for (size_t i = 0; i < pane->n_lines; i++)
		free_line(&pane->lines[i]);
	free(pane->lines);
	pane->lines = NULL;
	pane->n_lines = 0;
}

void pane_clear(struct pane *pane)
{
	free_lines(pane);
	json_decref(pane->reply);
	pane->reply = NULL;
	pane->status = NULL;
}

static void make_lines(struct pane *pane, const json_t *rows)
{
	const json_t *row;
	size_t i;

	free_lines(pane);
	pane->lines = must(calloc(2 * json_array_size(rows) + 1, sizeof(pane->lines[0])));
	json_array_foreach(rows, i, row)
		pane->lines[pane->n_lines++] = (struct pane_line){
			.row = row,
			.over = row_over(row, horizon_name(pane->horizon)),
			.key = row_key(row),
			.index = i,
		};
	if (pane->kind->arrange)
		pane->kind->arrange(pane);
}

void pane_arrange(struct pane *pane, const char *filter, json_int_t tid)
{
	const json_t *rows = json_object_get(pane->reply, "rows");
	bool is_owner = !json_object_get(json_array_get(rows, 0), "name");
	struct name_parts parts = {
		.app = is_owner || pane->names_apps || rows_differ(rows, "app", NULL),
		.user = rows_differ(rows, "user", NULL),
		.pid = pane->by == REQUEST_BY_PROCESS || rows_differ(rows, "pid", "app"),
	};
	size_t i, n_kept = 0;

	make_lines(pane, rows);
	for (struct pane_line *line = pane->lines; line < pane->lines + pane->n_lines; line++) {
		line->name =
			name_of(line, pane->by, parts, !pane->sort && !pane->reversed && !*filter);
		if ((!tid || json_integer_value(json_object_get(line->row, "tid")) == tid) &&
		    (strcasestr(line->name, filter) ||
		     strcasestr(row_text(line->row, "app"), filter)))
			pane->lines[n_kept++] = *line;
		else
			free_line(line);
	}
	pane->n_lines = n_kept;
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
static int drop_column(const struct pane *pane, struct pane_layout *layout)
{
	const struct pane_column *columns = pane->columns;
	int least = -1, width;

	for (int i = 0; columns[i].fill; i++)
		if (layout->widths[i] && (size_t)i + 1 != pane->sort &&
		    (least < 0 || columns[i].priority < columns[least].priority))
			least = i;
	if (least < 0)
		return 0;
	width = layout->widths[least];
	layout->widths[least] = 0;
	return width;
}

/* Columns widen for the lines on the screen: a number is never cut. */
static struct pane_layout lay_out(const struct pane *pane, size_t end)
{
	const struct pane_kind *kind = pane->kind;
	struct pane_layout layout = { .name = NAME_WIDTH_MIN };
	int spare = COLS - 1 - (kind->picture ? kind->picture_min + 2 : 0), freed = 1;

	for (size_t i = pane->first; i < end; i++)
		layout.name = clamp(draw_width(pane->lines[i].name), layout.name, INT_MAX);
	for (size_t c = 0; pane->columns[c].fill; c++) {
		int width = pane->columns[c].width;
		bool shown = !pane->columns[c].optional || c + 1 == pane->sort;

		for (size_t i = pane->first; i < end; i++) {
			struct pane_cell cell = cell_of(&pane->columns[c], &pane->lines[i]);

			width = clamp(draw_width(cell.text), width, 2 * pane->columns[c].width);
			shown |= *cell.text != '\0';
		}
		layout.widths[c] = shown ? width + 1 : 0;
		spare -= layout.widths[c];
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
	draw_text(A_NORMAL, " by %s, %s", request_by_name(pane->by), horizon_name(pane->horizon));
	if (end - pane->first < pane->n_lines && end > pane->first)
		draw_text(A_NORMAL, ", %zu-%zu of %zu", pane->first + 1, end, pane->n_lines);
	if (json_array_size(json_object_get(pane->reply, "rows")) == PANE_ROWS_MAX)
		draw_text(draw_style(DRAW_DOUBTFUL), ", only the first %d: give a pattern or --app",
			  PANE_ROWS_MAX);
	if (pane->kind->legend)
		pane->kind->legend(pane);
}

static void draw_headings(const struct pane *pane, const struct pane_layout *layout)
{
	const struct pane_column *columns = pane->columns;

	draw_left(A_BOLD, layout->name, !pane->sort && pane->reversed ? "NAME v" : "NAME");
	for (size_t i = 0; columns[i].fill; i++) {
		const char *mark = pane->sort != i + 1 ? "" : pane->reversed ? " ^" : " v";
		char *title = text_format("%s%s", columns[i].title, mark);

		draw_right(A_BOLD, layout->widths[i], title);
		free(title);
	}
	if (pane->kind->picture)
		draw_text(A_BOLD, "  %s", pane->kind->picture_title);
}

static void draw_line(struct pane *pane, const struct pane_layout *layout,
		      const struct pane_line *line, attr_t attributes)
{
	const struct pane_column *columns = pane->columns;

	draw_left(attributes, layout->name, line->name);
	for (size_t i = 0; columns[i].fill; i++) {
		struct pane_cell cell = cell_of(&columns[i], line);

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
	struct pane_layout layout;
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
		char *unseen = pane->status ? nothing_unseen(pane->status) : NULL;

		draw_text(A_DIM, " %s%s%s", why_empty(pane), unseen ? " You see " : "",
			  unseen ? unseen : "");
		free(unseen);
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
