/* ctl/render/mmu_curve.c: plots MMU in Braille, whose cells have 2 by 4 dots, or in ASCII. */
#include "base/units.h"
#include "ctl/cli/text.h"
#include "ctl/client/row.h"
#include "ctl/render/mmu.h"

#include <math.h>
#include <string.h>

#define LINES 17 /* So that each fourth is a quarter. */
#define MARGIN 7 /* "100 % |" */
#define WIDTH_MIN 16
#define WIDTH_MAX 100
#define CELL_WIDTH 2
#define CELL_HEIGHT 4

struct plot_pen {
	const char *axis, *axis_mark, *corner, *floor, *floor_mark;
};

static const struct plot_pen unicode_pen = { "│", "┤", "└", "─", "┬" };
static const struct plot_pen ascii_pen = { "|", "+", "+", "-", "+" };

struct canvas {
	bool is_unicode;
	int width;			      /* In cells. */
	double low, high;		      /* The logarithms of the windows at either edge. */
	unsigned char dots[LINES][WIDTH_MAX]; /* As the low byte of a Braille character. */
};

struct plot_point {
	double x, y; /* From 0 to 1, rightwards and upwards. */
};

static double x_of(const struct canvas *canvas, double window)
{
	return (log10(window) - canvas->low) / (canvas->high - canvas->low);
}

static int dot_column(const struct canvas *canvas, double x)
{
	return (int)lround(x * (canvas->width * CELL_WIDTH - 1));
}

/* 0 and 1 are in the middle of their lines, beside their labels. */
static int dot_row(double y)
{
	return (int)lround((1 - fmin(fmax(y, 0), 1)) * (LINES - 1) * CELL_HEIGHT) + CELL_HEIGHT / 2;
}

static void put_dot(struct canvas *canvas, int column, int row)
{
	static const unsigned char bits[CELL_HEIGHT][CELL_WIDTH] = {
		{ 0x01, 0x08 }, { 0x02, 0x10 }, { 0x04, 0x20 }, { 0x40, 0x80 }
	};

	if (column >= 0 && column < canvas->width * CELL_WIDTH)
		canvas->dots[row / CELL_HEIGHT][column / CELL_WIDTH] |=
			bits[row % CELL_HEIGHT][column % CELL_WIDTH];
}

static void draw_line(struct canvas *canvas, struct plot_point from, struct plot_point to)
{
	double across = (to.x - from.x) * canvas->width * CELL_WIDTH;
	int steps = (int)fmax(fabs(across), fabs(to.y - from.y) * LINES * CELL_HEIGHT) + 1;

	for (int i = 0; i <= steps; i++) {
		double part = (double)i / steps;

		put_dot(canvas, dot_column(canvas, from.x + (to.x - from.x) * part),
			dot_row(from.y + (to.y - from.y) * part));
	}
}

static void print_cell(FILE *out, const struct canvas *canvas, unsigned dots)
{
	if (!dots)
		(void)putc(' ', out);
	else if (canvas->is_unicode) /* U+2800 + dots */
		(void)fprintf(out, "\xe2%c%c", 0xa0 | dots >> 6, 0x80 | (dots & 0x3f));
	else
		(void)putc('*', out);
}

static void print_lines(FILE *out, const struct canvas *canvas, const struct plot_pen *pen)
{
	for (int line = 0; line < LINES; line++) {
		int width = canvas->width;

		if (line % 4 == 0)
			(void)fprintf(out, "%3d %% %s", 100 - 100 * line / (LINES - 1),
				      pen->axis_mark);
		else
			(void)fprintf(out, "%*s%s", MARGIN - 1, "", pen->axis);
		while (width && !canvas->dots[line][width - 1])
			width--;
		for (int i = 0; i < width; i++)
			print_cell(out, canvas, canvas->dots[line][i]);
		(void)putc('\n', out);
	}
}

struct plot_axis {
	bool marks[WIDTH_MAX];
	char labels[MARGIN + WIDTH_MAX + 1];
	size_t length;
};

/* Under its mark, unless that would crowd the label before. */
static void add_mark(struct plot_axis *axis, const struct canvas *canvas, double window)
{
	size_t cell = (size_t)(dot_column(canvas, x_of(canvas, window)) / CELL_WIDTH);
	size_t room = MARGIN + (size_t)canvas->width, length, start;
	char label[UNITS_SIZE];

	length = strlen(units_duration(label, window));
	start = MARGIN + cell - length / 2;
	if (start + length > room)
		start = room - length;
	axis->marks[cell] = true;
	if (axis->length && start < axis->length + 2)
		return;
	memset(axis->labels + axis->length, ' ', start - axis->length);
	memcpy(axis->labels + start, label, length + 1);
	axis->length = start + length;
}

static void print_axis(FILE *out, const struct canvas *canvas, const struct plot_pen *pen)
{
	int first = (int)ceil(canvas->low - 1e-9), last = (int)floor(canvas->high + 1e-9);
	struct plot_axis axis = { 0 };

	if (first < last) {
		for (int power = first; power <= last; power++)
			add_mark(&axis, canvas, pow(10, power));
	} else {
		add_mark(&axis, canvas, pow(10, canvas->low));
		add_mark(&axis, canvas, pow(10, canvas->high));
	}
	(void)fprintf(out, "%*s%s", MARGIN - 1, "", pen->corner);
	for (int i = 0; i < canvas->width; i++)
		(void)fputs(axis.marks[i] ? pen->floor_mark : pen->floor, out);
	(void)fprintf(out, "\n%s\n%*s\n", axis.labels, MARGIN + canvas->width / 2 + 3, "window");
}

void mmu_show_curve(FILE *out, const json_t *row, const char *horizon, size_t columns)
{
	const json_t *list = json_object_get(row_over(row, horizon), "mmu"), *window;
	struct canvas canvas = {
		.is_unicode = text_is_utf8(),
		.width = (int)fmax(fmin((double)columns - MARGIN - 1, WIDTH_MAX), WIDTH_MIN),
		.low = log10(row_number(json_array_get(list, 0), "window_ns")),
		.high = log10(
			row_number(json_array_get(list, json_array_size(list) - 1), "window_ns")),
	};
	const struct plot_pen *pen = canvas.is_unicode ? &unicode_pen : &ascii_pen;
	struct plot_point last = { NAN, NAN };
	size_t i;

	if (!(canvas.low >= 0 && canvas.high > canvas.low))
		return;
	json_array_foreach(list, i, window) {
		struct plot_point point = { x_of(&canvas, row_number(window, "window_ns")),
					    row_number(window, "value") };

		if (!isnan(point.y))
			draw_line(&canvas, isnan(last.y) ? point : last, point);
		last = point;
	}
	(void)fprintf(out, "%*s\n", MARGIN - 2, "MMU");
	print_lines(out, &canvas, pen);
	print_axis(out, &canvas, pen);
}
