/* A table of pauses: start and end, or start and duration, and perhaps a phase. */
#include "ctl/cli/command.h"
#include "ctl/render/text.h"
#include "runtimes/csv_cell.h"
#include "runtimes/pausefile.h"
#include "runtimes/scan.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define SEPARATORS ";\t,| " /* The first that splits a line sensibly is taken. */
#define ROW_MAX 8192	    /* Of a header, and of a row that runs over several lines. */
#define NO_COLUMN SIZE_MAX
#define ADD_A_HEADER "add a first line such as start,end or start_ms,duration_ms"

struct column {
	size_t index;
	struct csv_heading heading;
};

/* What a header, or the first row, says of the rows. */
struct layout {
	char separator; /* 0 until there is a layout. */
	bool has_header;
	size_t n_columns;
	struct column columns[CSV_ROLES];
};

struct csv {
	struct pausefile *file;
	struct csv_style style;
	struct layout layout;
	struct pause_run *run;
	struct skipped titles, cut;
	struct line unclosed; /* The lines so far of a row with a line break in a cell. */
	/* With no header, the rows whose second number is below the first, and those where it is
	 * not. Until the end they are logged as start and end. */
	struct skipped below, not_below;
};

static bool has(const struct layout *layout, enum csv_role role)
{
	return layout->columns[role].index != NO_COLUMN;
}

static struct layout layout_of(char separator, size_t n_columns)
{
	struct layout layout = { .separator = separator, .n_columns = n_columns };

	for (size_t role = 0; role < CSV_ROLES; role++)
		layout.columns[role].index = NO_COLUMN;
	return layout;
}

static bool is_time(const char *cell)
{
	int64_t time;

	return csv_time(&(struct csv_style){ 0 }, cell, 1, &time) != -EINVAL;
}

static bool read_header(char *const *cells, struct layout *layout)
{
	for (size_t i = 0; i < layout->n_columns; i++) {
		struct csv_heading heading = csv_heading(cells[i]);

		if (heading.strength > layout->columns[heading.role].heading.strength)
			layout->columns[heading.role] = (struct column){ i, heading };
	}
	layout->has_header = true;
	return has(layout, CSV_START) && (has(layout, CSV_END) || has(layout, CSV_DURATION));
}

static bool read_first_row(char *const *cells, struct layout *layout)
{
	size_t first = 0;

	while (first < layout->n_columns && !*cells[first])
		first++;
	if (layout->n_columns - first < 2 || !is_time(cells[first]) || !is_time(cells[first + 1]))
		return false;
	layout->columns[CSV_START].index = first;
	layout->columns[CSV_END].index = first + 1;
	if (layout->n_columns - first > 2)
		layout->columns[CSV_PHASE].index = first + 2;
	return true;
}

/* A title such as "Pause times from start of run" is no header, though it has the words. */
static bool is_all_headings(char *const *cells, size_t n)
{
	for (size_t i = 0; i < n; i++)
		if (!csv_heading(cells[i]).strength)
			return false;
	return true;
}

static bool find_layout(const char *text, struct layout *ret)
{
	char copy[ROW_MAX], *cells[CSV_CELLS_MAX];
	bool has_hash = *text == '#';

	for (const char *separator = SEPARATORS; *separator; separator++) {
		size_t n;

		(void)snprintf(copy, sizeof(copy), "%s", text + has_hash);
		n = csv_split(copy, *separator, cells);
		*ret = layout_of(*separator, n);
		if (!has_hash && read_first_row(cells, ret))
			return true;
		if (((*separator != ' ' && !has_hash) || is_all_headings(cells, n)) &&
		    read_header(cells, ret))
			return true;
	}
	return false;
}

static int settle_units(struct csv *csv, uint64_t line)
{
	struct layout *layout = &csv->layout;
	int64_t *start = &layout->columns[CSV_START].heading.unit;
	int64_t *end = &layout->columns[CSV_END].heading.unit;

	if (has(layout, CSV_END))
		layout->columns[CSV_DURATION].index = NO_COLUMN;
	for (enum csv_role role = 0; role < CSV_PHASE; role++)
		if (has(layout, role) && layout->columns[role].heading.unknown[0])
			return pausefile_fail(csv->file,
					      "line %" PRIu64
					      ": '%s' is no unit of time; name a column "
					      "as start_ns, start_us, start_ms or start_s",
					      line, layout->columns[role].heading.unknown);
	/* Two instants on one clock have one unit. */
	if (!*start || !*end)
		*start = *end = *start ? *start : *end;
	if (*start && *start != SCAN_SECOND && has(layout, CSV_DURATION) &&
	    !layout->columns[CSV_DURATION].heading.unit)
		pausefile_warn(csv->file,
			       "the duration's heading names no unit, so its bare numbers "
			       "are taken as seconds");
	return 0;
}

static int read_time(struct csv *csv, char *const *cells, size_t n_cells, enum csv_role role,
		     uint64_t line, int64_t *ret)
{
	static const char *const names[] = { "start", "end", "duration" };
	const struct column *column = &csv->layout.columns[role];
	const char *cell = column->index < n_cells ? cells[column->index] : "";
	const char *name =
		csv->layout.has_header || role == CSV_START ? names[role] : "second cell";
	int r = csv_time(&csv->style, cell,
			 column->heading.unit ? column->heading.unit : SCAN_SECOND, ret);

	if (r == 0)
		return 0;
	if (!*cell)
		return pausefile_fail(csv->file, "line %" PRIu64 ": the %s is missing", line, name);
	return pausefile_fail(csv->file, "line %" PRIu64 ": the %s '%.60s' %s", line, name, cell,
			      r == -ERANGE ? "is too large; if it is not in seconds, name the unit "
					     "in the header, as in start_ns"
			      : r == -EDOM ? "could have a decimal comma or a thousands separator; "
					     "write it with a decimal point and no grouping"
					   : "is not a time such as 1.5, 250ms or "
					     "2031-05-17T09:41:07.3Z");
}

static int end_by_duration(struct csv *csv, struct mmu_pause *pause, uint64_t line)
{
	if (pause->end < 0)
		return pausefile_fail(csv->file, "line %" PRIu64 ": the duration is negative",
				      line);
	pause->end += pause->start;
	if (pause->end > SCAN_MAX)
		return pausefile_fail(csv->file, "line %" PRIu64 ": the duration is too large",
				      line);
	return 0;
}

static int check_row(struct csv *csv, struct mmu_pause *pause, const char *phase, size_t n_cells,
		     uint64_t line)
{
	const struct layout *layout = &csv->layout;

	if (layout->has_header ? n_cells > layout->n_columns : *phase && is_time(phase))
		return pausefile_fail(csv->file, "line %" PRIu64 " has %zu cells: %s", line,
				      n_cells,
				      layout->has_header ? "more than the header; a decimal comma "
							   "needs ';' between cells, or quotes"
							 : "to say which is which, " ADD_A_HEADER);
	if (has(layout, CSV_DURATION))
		return end_by_duration(csv, pause, line);
	if (layout->has_header && pause->end < pause->start)
		return pausefile_fail(csv->file,
				      "line %" PRIu64 ": the pause ends before it starts", line);
	/* From a start of 0, an end and a duration are the same thing. */
	if (!layout->has_header && pause->start)
		skipped_add(pause->end < pause->start ? &csv->below : &csv->not_below, line);
	return 0;
}

static int read_row(struct csv *csv, char *const *cells, size_t n_cells, uint64_t line)
{
	size_t phase_index = csv->layout.columns[CSV_PHASE].index;
	const char *phase = phase_index < n_cells ? cells[phase_index] : "";
	enum csv_role second = has(&csv->layout, CSV_END) ? CSV_END : CSV_DURATION;
	struct mmu_pause pause = { 0 };

	if (read_time(csv, cells, n_cells, CSV_START, line, &pause.start) < 0 ||
	    read_time(csv, cells, n_cells, second, line, &pause.end) < 0 ||
	    check_row(csv, &pause, phase, n_cells, line) < 0)
		return -EINVAL;
	if (*phase)
		pause.phase = pausefile_phase(csv->file, phase, strlen(phase));
	if (!csv->run)
		csv->run = pausefile_run(csv->file);
	pause_run_add(csv->run, pause);
	return 0;
}

static bool is_blank(const char *text)
{
	return !text[strspn(text, SEPARATORS "\"\x1a")];
}

/* A spreadsheet's "#N/A" or "#VALUE!" is a cell that has to be complained of. */
static bool is_comment(const char *text)
{
	size_t length = strspn(text, "#ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");

	return *text == '#' && strncmp(text, "#N/A", 4) != 0 &&
	       !(length > 1 && (text[length] == '!' || text[length] == '?'));
}

static int read_line(struct csv *csv, struct line *line)
{
	const char *text = scan_past_blanks(line->text);
	char *cells[CSV_CELLS_MAX];
	struct layout layout;
	size_t n_cells;

	if (is_blank(text) || (csv->layout.separator && is_comment(text)))
		return 0;
	if (!csv->layout.separator) {
		if (!find_layout(line->text, &layout)) {
			if (*text != '#' && strncmp(text, "sep=", 4) != 0)
				skipped_add(&csv->titles, line->number);
			return 0;
		}
		csv->layout = layout;
		csv->style.separator = layout.separator;
		if (layout.has_header)
			return settle_units(csv, line->number);
	}
	n_cells = csv_split(line->text, csv->layout.separator, cells);
	if (!n_cells || read_row(csv, cells, n_cells, line->number) == 0)
		return 0;
	/* Files that were joined each bring their header. */
	layout = layout_of(csv->layout.separator, n_cells);
	if (csv->layout.has_header && read_header(cells, &layout)) {
		csv->layout = layout;
		return settle_units(csv, line->number);
	}
	if (!line->is_cut || !csv->run || n_cells >= csv->layout.n_columns)
		return -EINVAL;
	skipped_add(&csv->cut, line->number);
	return 0;
}

static int fail_unclosed(struct csv *csv)
{
	return pausefile_fail(csv->file, "line %" PRIu64 ": a quote is opened and never closed",
			      csv->unclosed.number);
}

static int read_csv(void *state, struct line *line)
{
	struct csv *csv = state;
	struct line *row = &csv->unclosed;
	char separator = csv->layout.separator;
	int r;

	if (!row->text &&
	    (!separator || is_comment(line->text) || !csv_is_unclosed(line->text, separator)))
		return read_line(csv, line);
	if (!row->text)
		*row = (struct line){ .number = line->number };
	text_append(&row->text, "%s ", line->text);
	row->length += line->length + 1;
	if (row->length > ROW_MAX)
		return fail_unclosed(csv);
	if (csv_is_unclosed(row->text, separator))
		return 0;
	r = read_line(csv, row);
	free(row->text);
	row->text = NULL;
	return r;
}

static int take_as_durations(struct csv *csv)
{
	struct pause_run *run = csv->run;

	run->to = MMU_EARLIEST;
	for (size_t i = 0; i < run->log.n_pauses; i++) {
		struct mmu_pause *pause = &run->log.pauses[i];

		if (pause->end < 0 || pause->start + pause->end > SCAN_MAX)
			return pausefile_fail(csv->file, "pause %zu: the duration is %s", i + 1,
					      pause->end < 0 ? "negative" : "too large");
		pause->end += pause->start;
		pause_run_cover(run, pause->start, pause->end);
	}
	return 0;
}

static int finish_csv(void *state)
{
	struct csv *csv = state;

	csv->file->format = "csv";
	if (csv->unclosed.text)
		return fail_unclosed(csv);
	if (!csv->run)
		return pausefile_fail(csv->file,
				      "has a header but no pauses, so there is no MMU to give");
	skipped_report(csv->file, csv->titles, "neither a header nor a pause");
	skipped_report(csv->file, csv->cut, "cut short");
	if (csv->layout.has_header)
		return 0;
	if (csv->below.n && csv->below.n <= csv->not_below.n)
		return pausefile_fail(csv->file,
				      "line %" PRIu64 " reads as start,end, but line %" PRIu64
				      " then ends before it starts; " ADD_A_HEADER,
				      csv->not_below.first, csv->below.first);
	pausefile_warn(csv->file,
		       "there is no header: read as start,%s, with bare numbers in seconds",
		       csv->below.n ? "duration" : "end");
	return csv->below.n ? take_as_durations(csv) : 0;
}

/* A trial reading, which also learns the decimal mark before the first row needs it. */
static void *open_csv(struct pausefile *file, const struct lines *head, uint64_t *ret_votes)
{
	struct csv *csv = must(calloc(1, sizeof(*csv)));
	struct lines *lines = lines_head(head);
	struct pausefile scratch;
	struct line line;

	pausefile_init(&scratch);
	csv->file = &scratch;
	while (lines_next(lines, &line) > 0)
		(void)read_line(csv, &line);
	*ret_votes = csv->run ? csv->run->log.n_pauses + 1 : csv->layout.separator != 0;
	*csv = (struct csv){ .file = file, .style = csv->style };
	pausefile_done(&scratch);
	lines_free(lines);
	return csv;
}

static void close_csv(void *state)
{
	struct csv *csv = state;

	free(csv->unclosed.text);
	free(csv);
}

const struct pause_format pause_format_csv = { open_csv, read_csv, finish_csv, close_csv };
