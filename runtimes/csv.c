/*
 * runtimes/csv.c: reads a table of pauses: start and end, or start and duration, and perhaps a
 * phase.
 *
 * A row that only later ones can explain is held until they have come: one with 1,250 or 03/04/2026
 * in it, and any row of a table with no header.
 */
#include "base/memory.h"
#include "runtimes/csv_cell.h"
#include "runtimes/parser.h"

#include <csv.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#define SEPARATORS ";\t,| " /* The first that splits a line sensibly is taken. */
#define ROW_MAX 65536	    /* Of a row that runs over several lines. */
#define BAD_ROWS_NAMED 10
#define NO_COLUMN SIZE_MAX
/* The years 2000 to 2099, as a spreadsheet numbers its days. */
#define FIRST_DAY 36526
#define LAST_DAY 73050
#define ADD_A_HEADER "add a first line such as start,end or start_ms,duration_ms"

/* What a header, or the first row, says of the rows. */
struct csv_layout {
	bool has_header;
	size_t n_columns;
	size_t columns[CSV_ROLES];
	struct csv_heading headings[CSV_ROLES];
};

/* The cells of a row that matter. */
struct csv_row {
	struct log_place place;
	const char *start, *second, *phase;
};

struct csv {
	struct log_reader *reader;
	struct csv_parser parser;
	char separator; /* 0 until there is a layout. */
	struct csv_layout layout;
	uint64_t header_line;
	struct csv_style style;

	/* Of the row being split. */
	struct buffer cells;	  /* Each ends with a NUL. */
	size_t n_cells, n_filled; /* The second is up to the last that is not empty. */
	size_t row_size;	  /* 0 between rows. */
	struct log_place row_place;

	struct buffer held; /* For each row, its place and then its three cells. */
	uint64_t n_rows;
	int64_t last_start, last_end;
	bool has_failed; /* Before any row was good. The error stands unless a log follows. */
	bool may_be_output;
	/* With no header, the rows whose second number is below the first, and the others. */
	struct line_count below, not_below;
	struct line_count titles, cut;
	struct line_count
		foreign_before; /* A table's lines are offered as a log's too, at first. */
};

static void take_cell(void *bytes, size_t size, void *context)
{
	struct csv *csv = context;
	const char *text = bytes;

	while (size && text[size - 1] == ' ')
		size--;
	for (; size && *text == ' '; size--)
		text++;
	if (!size && csv_get_delim(&csv->parser) == ' ')
		return;
	buffer_add(&csv->cells, size ? text : "", size);
	for (char *end; (end = memchr(csv->cells.data + csv->cells.size - size, '\n', size));)
		*end = ' ';
	buffer_add_byte(&csv->cells, '\0');
	csv->n_cells++;
	if (size)
		csv->n_filled = csv->n_cells;
}

static void end_row(int terminator, void *context)
{
	(void)terminator;
	((struct csv *)context)->row_size = 0;
}

/* Returns false if the row goes on in the next line, inside quotes. */
static bool split(struct csv *csv, const char *text, char separator)
{
	if (!csv->row_size) {
		csv->cells.size = csv->n_cells = csv->n_filled = 0;
		csv->row_place = csv->reader->place;
		csv_set_delim(&csv->parser, (unsigned char)separator);
	}
	csv->row_size += strlen(text) + 1;
	while (*text) {
		/* Between blanks, a tab is one more. */
		size_t length = strcspn(text, separator == ' ' ? "\t" : "");

		(void)csv_parse(&csv->parser, length ? text : " ", length ?: 1, take_cell, end_row,
				csv);
		text += length ?: 1;
	}
	(void)csv_parse(&csv->parser, "\n", 1, take_cell, end_row, csv);
	return !csv->row_size;
}

static const char *cell_at(const struct csv *csv, size_t column)
{
	const char *text = csv->cells.data;

	if (column >= csv->n_filled)
		return "";
	while (column--)
		text += strlen(text) + 1;
	return text;
}

static bool has(const struct csv_layout *layout, enum csv_role role)
{
	return layout->columns[role] != NO_COLUMN;
}

static bool is_time(const char *cell)
{
	int64_t time;

	return csv_time(&(struct csv_style){ 0 }, cell, 1, &time) != -EINVAL;
}

static struct csv_layout empty_layout(const struct csv *csv, bool has_header)
{
	return (struct csv_layout){ .has_header = has_header,
				    .n_columns = csv->n_filled,
				    .columns = { NO_COLUMN, NO_COLUMN, NO_COLUMN, NO_COLUMN } };
}

/* A title such as "Pause times from start of run" has the words too, so where blanks separate,
 * every cell has to be a heading. */
static bool read_header(const struct csv *csv, bool is_strict, struct csv_layout *ret)
{
	const char *cell = csv->cells.data;

	*ret = empty_layout(csv, true);
	for (size_t i = 0; i < csv->n_filled; i++, cell += strlen(cell) + 1) {
		struct csv_heading heading = csv_heading(cell);

		if (heading.role == CSV_ROLES && is_strict)
			return false;
		if (heading.role != CSV_ROLES &&
		    (!has(ret, heading.role) ||
		     (ret->headings[heading.role].is_vague && !heading.is_vague))) {
			ret->columns[heading.role] = i;
			ret->headings[heading.role] = heading;
		}
	}
	if (has(ret, CSV_END))
		ret->columns[CSV_DURATION] = NO_COLUMN;
	return has(ret, CSV_START) && (has(ret, CSV_END) || has(ret, CSV_DURATION));
}

static bool read_first_row(const struct csv *csv, struct csv_layout *ret)
{
	size_t first = 0;

	for (const char *cell = csv->cells.data; first < csv->n_filled && !*cell; cell++)
		first++;
	*ret = empty_layout(csv, false);
	ret->columns[CSV_START] = first;
	ret->columns[CSV_END] = first + 1;
	ret->columns[CSV_PHASE] = first + 2;
	return is_time(cell_at(csv, first)) && is_time(cell_at(csv, first + 1));
}

/* Leaves the line split by the separator that it finds. */
static bool find_layout(struct csv *csv, const char *text)
{
	bool has_hash = *text == '#';

	for (const char *separator = SEPARATORS; *separator; separator++) {
		if (!strchr(text, *separator))
			continue;
		if (!split(csv, text + has_hash, *separator)) {
			(void)csv_fini(&csv->parser, NULL, NULL, NULL);
			csv->row_size = 0;
		} else if ((!has_hash && read_first_row(csv, &csv->layout)) ||
			   read_header(csv, has_hash || *separator == ' ', &csv->layout)) {
			csv->separator = *separator;
			return true;
		}
	}
	return false;
}

static int settle_units(struct csv *csv)
{
	struct csv_heading *headings = csv->layout.headings;
	int64_t *start = &headings[CSV_START].unit, *end = &headings[CSV_END].unit;

	for (enum csv_role role = 0; role < CSV_PHASE; role++)
		if (has(&csv->layout, role) && headings[role].unknown[0])
			return log_fail(csv->reader,
					"%s: '%s' is no unit of time; name a column as start_ns, "
					"start_us, start_ms or start_s",
					log_where(csv->reader, csv->row_place),
					headings[role].unknown);
	/* Two instants on one clock have one unit. */
	if (!*start || !*end)
		*start = *end = *start ?: *end;
	if (*start && *start != NS_PER_SECOND && has(&csv->layout, CSV_DURATION) &&
	    !headings[CSV_DURATION].unit)
		log_warn(csv->reader,
			 "the duration's heading names no unit, so its bare numbers are "
			 "taken as seconds");
	return 0;
}

static const char *explain(int r, const char *cell)
{
	if (r == -ERANGE)
		return "is too large; if it is not in seconds, name the unit in the header, as in "
		       "start_ns";
	if (r == -EINVAL)
		return "is not a time such as 1.5, 250ms or 2031-05-17T09:41:07.3Z";
	if (strchr(cell, ':'))
		return "is ambiguous: no date in the file tells the day from the month; write "
		       "dates as 2031-05-17";
	return "could have a decimal comma or a thousands separator; write it with a decimal point "
	       "and no grouping";
}

/* Returns -EAGAIN if a later row may settle how to read it, unless `is_last_try`. */
static int read_time(struct csv *csv, const struct csv_row *row, enum csv_role role,
		     bool is_last_try, int64_t *ret)
{
	static const char *const names[] = { "start", "end", "duration" };
	const char *name =
		csv->layout.has_header || role == CSV_START ? names[role] : "second cell";
	const char *cell = role == CSV_START ? row->start : row->second;
	int64_t unit = csv->layout.headings[role].unit ?: NS_PER_SECOND;
	int r = csv_time(&csv->style, cell, unit, ret);

	if (r == -EAGAIN && is_last_try && (!strchr(cell, ',') || csv->separator == ';'))
		r = csv_time(&(struct csv_style){ .decimal_mark = strchr(cell, ',') ? ',' : '.' },
			     cell, unit, ret);
	if (r == 0 || (r == -EAGAIN && !is_last_try))
		return r;
	if (!*cell)
		return log_fail(csv->reader, "%s: the %s is missing",
				log_where(csv->reader, row->place), name);
	return log_fail(csv->reader, "%s: the %s '%.60s' %s", log_where(csv->reader, row->place),
			name, cell, explain(r, cell));
}

static int read_times(struct csv *csv, const struct csv_row *row, bool is_last_try, int64_t ret[2])
{
	enum csv_role second = has(&csv->layout, CSV_END) ? CSV_END : CSV_DURATION;
	int r = read_time(csv, row, CSV_START, is_last_try, &ret[0]), r_second;

	if (r == -EINVAL)
		return r;
	r_second = read_time(csv, row, second, is_last_try, &ret[1]);
	return r_second ?: r;
}

/* Days that are taken for seconds put pauses on top of each other, or make them far too short. */
static bool may_be_days(const struct csv *csv, const struct csv_row *row, int64_t start,
			int64_t end)
{
	return !csv->layout.headings[CSV_START].unit && !strpbrk(row->start, "sS") &&
	       start >= FIRST_DAY * NS_PER_SECOND && start < LAST_DAY * NS_PER_SECOND &&
	       ((end > start && end - start < NS_PER_MS / 1000) ||
		(start != csv->last_start && start < csv->last_end && end > csv->last_start));
}

static int give_row(struct csv *csv, const struct csv_row *row, const int64_t times[2])
{
	bool is_duration = has(&csv->layout, CSV_DURATION) || csv->below.n;
	struct log_event event = { .format = LOG_CSV,
				   .place = row->place,
				   .collection.id = LOG_NO_ID,
				   .start = times[0],
				   .end = times[1] + (is_duration ? times[0] : 0) };

	if (event.end < event.start || event.end > SCAN_MAX)
		return log_fail(csv->reader, "%s: %s", log_where(csv->reader, row->place),
				event.end > SCAN_MAX ? "the duration is too large"
				: is_duration	     ? "the duration is negative"
						     : "the pause ends before it starts");
	if (may_be_days(csv, row, event.start, event.end))
		return log_fail(
			csv->reader,
			"%s: the start '%.60s' may be a spreadsheet's number for a date; save "
			"it as a date and time, or if it is seconds, name the column start_s",
			log_where(csv->reader, row->place), row->start);
	csv->last_start = event.start;
	csv->last_end = event.end;
	log_stamp_offer(&event.stamp,
			event.start >= SCAN_WALL_MIN ? LOG_CLOCK_WALL : LOG_CLOCK_NANOS, event.end);
	log_event_name(&event, row->phase, strlen(row->phase));
	csv->reader->n_lines[LOG_CSV]++;
	log_give(csv->reader, LOG_PAUSE, &event);
	return 0;
}

static int count_row(struct csv *csv, const struct csv_row *row, const int64_t times[2])
{
	/* From a start of 0, an end and a duration are the same thing. */
	if (times[0])
		line_count_add(times[1] < times[0] ? &csv->below : &csv->not_below, row->place);
	return 0;
}

static void hold(struct csv *csv, const struct csv_row *row)
{
	buffer_add(&csv->held, &row->place, sizeof(row->place));
	buffer_add(&csv->held, row->start, strlen(row->start) + 1);
	buffer_add(&csv->held, row->second, strlen(row->second) + 1);
	buffer_add(&csv->held, row->phase, strlen(row->phase) + 1);
}

static int visit_held(struct csv *csv,
		      int (*visit)(struct csv *, const struct csv_row *, const int64_t[2]))
{
	for (size_t at = 0; at < csv->held.size;) {
		struct csv_row row = { .start = csv->held.data + at + sizeof(row.place) };
		int64_t times[2];

		memcpy(&row.place, csv->held.data + at, sizeof(row.place));
		row.second = strchr(row.start, '\0') + 1;
		row.phase = strchr(row.second, '\0') + 1;
		at = (size_t)(strchr(row.phase, '\0') + 1 - csv->held.data);
		if (read_times(csv, &row, true, times) < 0 || visit(csv, &row, times) < 0)
			return -EINVAL;
	}
	return 0;
}

static int give_held(struct csv *csv)
{
	int r = csv->layout.has_header ? 0 : visit_held(csv, count_row);

	if (r == 0 && csv->below.n && csv->below.n <= csv->not_below.n)
		r = log_fail(csv->reader,
			     "line %ju reads as start,end, but %s then ends before it "
			     "starts; " ADD_A_HEADER,
			     (uintmax_t)csv->not_below.first.line,
			     log_where(csv->reader, csv->below.first));
	if (r == 0)
		r = visit_held(csv, give_row);
	csv->held.size = 0;
	return r;
}

static int read_row(struct csv *csv)
{
	const struct csv_layout *layout = &csv->layout;
	const struct csv_row row = {
		csv->row_place,
		cell_at(csv, layout->columns[CSV_START]),
		cell_at(csv, layout->columns[has(layout, CSV_END) ? CSV_END : CSV_DURATION]),
		cell_at(csv, layout->columns[CSV_PHASE]),
	};
	int64_t times[2];
	int r = read_times(csv, &row, false, times);

	if (r == -EINVAL)
		return r;
	if (layout->has_header ? csv->n_filled > layout->n_columns : is_time(row.phase))
		return log_fail(csv->reader, "%s has %zu cells: %s",
				log_where(csv->reader, row.place), csv->n_filled,
				layout->has_header
					? "more than the header; a decimal comma needs ';' "
					  "between cells, or quotes"
					: "to say which is which, " ADD_A_HEADER);
	csv->n_rows++;
	if (r == 0 && layout->has_header)
		return give_row(csv, &row, times);
	hold(csv, &row);
	return 0;
}

static bool is_total(const struct csv *csv)
{
	const char *start = cell_at(csv, csv->layout.columns[CSV_START]);

	return strcasecmp(start, "total") == 0 || strcasecmp(start, "sum") == 0;
}

static int read_row_or_header(struct csv *csv)
{
	struct csv_layout layout;

	if (!csv->n_filled || is_total(csv) || read_row(csv) == 0)
		return 0;
	/* Files that were joined each bring their header. */
	if (csv->layout.has_header && read_header(csv, false, &layout)) {
		if (give_held(csv) < 0)
			return -EINVAL;
		csv->layout = layout;
		return settle_units(csv);
	}
	if (!csv->reader->file.is_cut || !csv->n_rows || csv->n_filled >= csv->layout.n_columns)
		return -EINVAL;
	line_count_add(&csv->cut, csv->row_place);
	return 0;
}

/* A spreadsheet's "#N/A" or "#VALUE!" is a cell that has to be complained of. */
static bool is_comment(const char *text)
{
	size_t length = strspn(text, "#ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");

	return *text == '#' && strncmp(text, "#N/A", 4) != 0 &&
	       !(length > 1 && (text[length] == '!' || text[length] == '?'));
}

static int fail_unclosed(struct csv *csv)
{
	return log_fail(csv->reader, "%s: a quote is opened and never closed",
			log_where(csv->reader, csv->row_place));
}

static int read_line(struct csv *csv, const char *line)
{
	const char *text = scan_past_blanks(line);

	if (!csv->row_size &&
	    (!text[strspn(text, SEPARATORS "\"`\x1a")] || (csv->separator && is_comment(text))))
		return 0;
	if (csv->separator) {
		if (split(csv, line, csv->separator))
			return read_row_or_header(csv);
		return csv->row_size > ROW_MAX ? fail_unclosed(csv) : 0;
	}
	if (find_layout(csv, line)) {
		csv->header_line = csv->row_place.line;
		csv->may_be_output =
			!csv->layout.has_header && (csv->titles.n || csv->separator == ' ');
		return csv->layout.has_header ? settle_units(csv) : read_row(csv);
	}
	if (*text != '#' && strncmp(text, "sep=", 4) != 0)
		line_count_add(&csv->titles, csv->reader->place);
	return 0;
}

/* A file that grows cannot be mended and read again, so reading goes on. */
static int skip_bad_row(struct csv *csv, bool is_table)
{
	struct log_reader *reader = csv->reader;

	(void)csv_fini(&csv->parser, NULL, NULL, NULL);
	csv->row_size = 0;
	/* Before its first pause, a JVM's log has lines that could be a table's header. */
	if (csv->may_be_output ||
	    (!is_table && reader->n_lines[LOG_JAVA] + reader->n_lines[LOG_JAVA8])) {
		csv->separator = 0;
		return 0;
	}
	if (reader->broken.n < BAD_ROWS_NAMED)
		log_warn(reader, "%s", log_reader_error(reader));
	log_give_hole(reader, &reader->broken, csv->row_place);
	/* The header itself was bad. */
	if (!csv->n_rows && csv->row_place.line == csv->header_line)
		csv->separator = 0;
	return is_table;
}

int csv_read(struct log_reader *reader, const struct log_line *line)
{
	struct csv *csv = reader->file.csv;
	bool was_sure;

	if (!csv) {
		csv = reader->file.csv = must(calloc(1, sizeof(*csv)));
		csv->reader = reader;
		(void)csv_init(&csv->parser, 0);
		csv->foreign_before = reader->foreign;
	}
	was_sure = csv->layout.has_header && csv->n_rows;
	if (!csv->has_failed && read_line(csv, line->text) < 0) {
		if (reader->options.is_live)
			return skip_bad_row(csv, was_sure);
		csv->has_failed = true;
		return was_sure ? -EINVAL : 0;
	}
	return was_sure;
}

void csv_flush(struct log_reader *reader)
{
	struct csv *csv = reader->file.csv;

	/* While it grows, two numbers in a line are more likely the output of a program. */
	if (csv && csv->may_be_output)
		buffer_truncate(&csv->held, 0);
	else if (csv && !csv->row_size && give_held(csv) < 0)
		(void)skip_bad_row(csv, true);
}

int csv_end(struct log_reader *reader)
{
	struct csv *csv = reader->file.csv;

	if (!csv || !csv->separator)
		return 0;
	if (csv->has_failed || (csv->row_size ? fail_unclosed(csv) : give_held(csv)) < 0)
		return -EINVAL;
	reader->n_lines[LOG_CSV]++;
	reader->foreign = csv->foreign_before;
	log_warn_skipped(reader, csv->titles, "neither a header nor a pause");
	log_warn_skipped(reader, csv->cut, "cut short");
	if (!csv->layout.has_header)
		log_warn(reader,
			 "there is no header: read as start,%s, with bare numbers in seconds",
			 csv->below.n ? "duration" : "end");
	return 0;
}

void csv_forget(struct log_reader *reader)
{
	struct csv *csv = reader->file.csv;

	if (!csv)
		return;
	csv_free(&csv->parser);
	buffer_done(&csv->cells);
	buffer_done(&csv->held);
	free(csv);
}
