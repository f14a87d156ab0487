/* ctl/render/mmu_curve.c: plots MMU against the length of the window. */
#include "base/units.h"
#include "ctl/client/row.h"
#include "ctl/render/mmu.h"
#include "ctl/render/plot.h"

#include <math.h>

#define WIDEST 100

/* `low` and `high` are the logarithms of the windows at either edge. */
static void mark_windows(struct plot *plot, double low, double high)
{
	int first = (int)ceil(low - 1e-9), last = (int)floor(high + 1e-9);
	char caption[UNITS_SIZE];

	if (first >= last) {
		plot_mark(plot, 0, units_duration(caption, pow(10, low)));
		plot_mark(plot, 1, units_duration(caption, pow(10, high)));
		return;
	}
	for (int power = first; power <= last; power++)
		plot_mark(plot, (power - low) / (high - low),
			  units_duration(caption, pow(10, power)));
}

void mmu_show_curve(FILE *out, const json_t *row, const char *horizon, size_t columns)
{
	const json_t *list = json_object_get(row_over(row, horizon), "mmu"), *window;
	double low = log10(row_number(json_array_get(list, 0), "window_ns"));
	double high =
		log10(row_number(json_array_get(list, json_array_size(list) - 1), "window_ns"));
	struct plot plot = { .labels = { "0 %", "25 %", "50 %", "75 %", "100 %" } };
	struct plot_point last = { NAN, NAN };
	size_t i;

	if (!(low >= 0 && high > low))
		return;
	plot_fit(&plot, columns, WIDEST);
	json_array_foreach(list, i, window) {
		struct plot_point point = { (log10(row_number(window, "window_ns")) - low) /
						    (high - low),
					    row_number(window, "value") };

		if (!isnan(point.y))
			plot_line(&plot, isnan(last.y) ? point : last, point);
		last = point;
	}
	mark_windows(&plot, low, high);
	(void)fprintf(out, "%*s\n", plot.margin - 2, "MMU");
	plot_print(&plot, out);
	(void)fprintf(out, "%*s\n", plot.margin + plot.width / 2 + 3, "window");
}
