/* ctl/render/plot.c: draws lines in Braille, whose cells have 2 by 4 dots, and prints the axes. */
#include "ctl/render/plot.h"

#include "base/buffer.h"
#include "ctl/cli/text.h"

#include <math.h>
#include <string.h>

#define WIDTH_MIN 16
#define CELL_WIDTH 2
#define CELL_HEIGHT 4

static const struct plot_pen {
	const char *axis, *axis_mark, *corner, *floor, *floor_mark, *shades[PLOT_SHADES + 1];
} pens[] = {
	{ "|", "+", "+", "-", "+", { " ", ".", ":", "*", "#" } },
	{ "│", "┤", "└", "─", "┬", { " ", "░", "▒", "▓", "█" } },
};

void plot_fit(struct plot *plot, size_t columns, int widest)
{
	for (size_t i = 0; i < PLOT_LABELS; i++)
		plot->margin = (int)fmax(plot->margin, (double)text_width(plot->labels[i]) + 2);
	plot->width = (int)fmax(fmin((double)columns - plot->margin - 1, widest), WIDTH_MIN);
}

static int dot_column(const struct plot *plot, double x)
{
	return (int)lround(fmin(fmax(x, 0), 1) * (plot->width * CELL_WIDTH - 1));
}

/* 0 and 1 are in the middle of their lines, beside their labels. */
static int dot_row(double y)
{
	return (int)lround((1 - fmin(fmax(y, 0), 1)) * (PLOT_LINES - 1) * CELL_HEIGHT) +
	       CELL_HEIGHT / 2;
}

void plot_line(struct plot *plot, struct plot_point from, struct plot_point to)
{
	static const unsigned char bits[CELL_HEIGHT][CELL_WIDTH] = {
		{ 0x01, 0x08 }, { 0x02, 0x10 }, { 0x04, 0x20 }, { 0x40, 0x80 }
	};
	double across = fmin(fabs(to.x - from.x), 1) * plot->width * CELL_WIDTH;
	int steps = (int)fmax(across, fmin(fabs(to.y - from.y), 1) * PLOT_LINES * CELL_HEIGHT) + 1;

	for (int i = 0; i <= steps; i++) {
		double part = (double)i / steps;
		int column = dot_column(plot, from.x + (to.x - from.x) * part);
		int row = dot_row(from.y + (to.y - from.y) * part);

		plot->cells[row / CELL_HEIGHT][column / CELL_WIDTH] |=
			bits[row % CELL_HEIGHT][column % CELL_WIDTH];
	}
}

void plot_mark(struct plot *plot, double x, const char *caption)
{
	int cell = dot_column(plot, x) / CELL_WIDTH, length = (int)strlen(caption);
	int start = plot->margin + (int)fmin(cell - (length >> 1), plot->width - length);
	int used = (int)strlen(plot->captions);

	plot->marks[cell] = true;
	if (start >= (used ? used + 2 : 0))
		(void)snprintf(plot->captions + used, sizeof(plot->captions) - (size_t)used,
			       "%*s%s", start - used, "", caption);
}

const char *plot_shade(int shade)
{
	return pens[text_is_utf8()].shades[shade];
}

static void print_cell(const struct plot *plot, unsigned char cell, FILE *out)
{
	if (plot->shaded || !cell)
		(void)fputs(plot_shade(cell), out);
	else if (text_is_utf8()) /* U+2800 + its dots */
		(void)fprintf(out, "\xe2%c%c", 0xa0 | cell >> 6, 0x80 | (cell & 0x3f));
	else
		(void)putc('*', out);
}

void plot_print(const struct plot *plot, FILE *out)
{
	const struct plot_pen *pen = &pens[text_is_utf8()];

	for (int line = 0; line < PLOT_LINES; line++) {
		const char *label = line % 4 ? "" : plot->labels[PLOT_LABELS - 1 - line / 4];
		int width = plot->width;

		(void)fprintf(out, "%*s%s %s", plot->margin - 2 - (int)text_width(label), "", label,
			      line % 4 ? pen->axis : pen->axis_mark);
		while (width && !plot->cells[line][width - 1])
			width--;
		for (int i = 0; i < width; i++)
			print_cell(plot, plot->cells[line][i], out);
		(void)putc('\n', out);
	}
	(void)fprintf(out, "%*s%s", plot->margin - 1, "", pen->corner);
	for (int i = 0; i < plot->width; i++)
		(void)fputs(plot->marks[i] ? pen->floor_mark : pen->floor, out);
	(void)fprintf(out, "\n%s\n", plot->captions);
}

char *plot_sparkline(const double *values, size_t n)
{
	static const char *const blocks[] = { "\u2581", "\u2582", "\u2583", "\u2584",
					      "\u2585", "\u2586", "\u2587", "\u2588" };
	static const char *const marks[] = { "_", ".", ":", "-", "=", "+", "*", "#" };
	const char *const *glyphs = text_is_utf8() ? blocks : marks;
	struct buffer text = { 0 };
	double low = 0, high = 0;

	for (size_t i = 0; i < n; i++) {
		low = fmin(low, values[i]);
		high = fmax(high, values[i]);
	}
	for (size_t i = 0; i < n; i++) {
		/* Halved, so that the differences cannot overflow. */
		double height = high > low ? (values[i] / 2 - low / 2) / (high / 2 - low / 2) : 0;
		size_t level = height > 0 ? (size_t)fmin(7, fmax(1, round(height * 7))) : 0;

		buffer_add_text(&text, isnan(values[i]) ? " " : glyphs[level]);
	}
	buffer_add_text(&text, "");
	return text.data;
}
