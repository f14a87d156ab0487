/* tests/render/charts.c: plots and heat maps of history, in ASCII. */
#include "ctl/render/chart.h"
#include "ctl/render/plot.h"
#include "tests/ctl/literal.h"

#define START 1773457200 /* 03:00 UTC */
#define LINE_SIZE 128

/* What was drawn, a line each, from the top. */
struct drawing {
	char lines[PLOT_LINES + 4][LINE_SIZE];
	size_t axis; /* Its column. */
};

/* A point each second for an hour, all alike but the one at 03:15, and none from 03:30 to 03:45. */
static json_t *an_hour(const char *usual, const char *odd)
{
	json_t *points = json_array(), *figures[] = { literal(usual), literal(odd) };

	for (int second = 0; second < 3600; second += second == 1799 ? 901 : 1) {
		json_t *point =
			json_pack("{si si}", "from", START + second, "time", START + second + 1);

		json_object_update(point, figures[second == 900]);
		json_array_append_new(points, point);
	}
	json_decref(figures[0]);
	json_decref(figures[1]);
	return points;
}

static struct drawing draw(json_t *points, bool heat_map)
{
	struct drawing drawing = { 0 };
	FILE *file = tmpfile();

	ck_assert_int_eq(setenv("TZ", "<+0545>-5:45", 1), 0);
	ck_assert(heat_map ? chart_print_heat_map(file, points, "ns", 72)
			   : chart_print_plot(file, points, "max", FIGURE_VALUE, "ns", 72));
	rewind(file);
	for (size_t i = 0; i < PLOT_LINES + 4 && fgets(drawing.lines[i], LINE_SIZE, file); i++)
		ck_assert_uint_le(strlen(drawing.lines[i]), 72 + 1);
	drawing.axis = strcspn(drawing.lines[1], "|");
	ck_assert_int_eq(fclose(file), 0);
	json_decref(points);
	return drawing;
}

/* The cell of a line at that minute of the hour. */
static char cell_at(const struct drawing *drawing, size_t line, double minute)
{
	size_t width = strlen(drawing->lines[PLOT_LINES]) - drawing->axis - 2;

	return drawing->lines[line][drawing->axis + 1 + (size_t)(minute / 60 * (double)width)];
}

START_TEST(one_second_shows_in_an_hour_and_a_hole_stays_blank)
{
	struct drawing drawing = draw(an_hour("{'max':1e6}", "{'max':4e6}"), false);

	ck_assert_ptr_nonnull(strstr(drawing.lines[0], "4 ms +"));
	ck_assert_ptr_nonnull(strstr(drawing.lines[16], "0 ns +\n"));
	ck_assert_int_eq(cell_at(&drawing, 0, 15), '*');
	ck_assert_int_eq(cell_at(&drawing, 0, 5), ' ');
	ck_assert_int_eq(cell_at(&drawing, 12, 25), '*');
	ck_assert_int_eq(cell_at(&drawing, 12, 37), ' ');
	ck_assert_int_eq(cell_at(&drawing, 12, 50), '*');
	ck_assert_ptr_nonnull(strstr(drawing.lines[PLOT_LINES + 1], "  09:00  "));
	ck_assert_ptr_nonnull(strstr(drawing.lines[PLOT_LINES + 2],
				     "2026-03-14 08:45:00.0 +0545 to 2026-03-14 09:45:00.0 +0545"));
}
END_TEST

START_TEST(one_sample_shows_among_millions)
{
	struct drawing drawing = draw(an_hour("{'buckets':[[1000,1000,100000]]}",
					      "{'buckets':[[1000,1000,100000],[1e7,1e7,1]]}"),
				      true);

	ck_assert_ptr_nonnull(strstr(drawing.lines[0], "10 ms +"));
	ck_assert_ptr_nonnull(strstr(drawing.lines[8], "100 us +\n"));
	ck_assert_int_eq(cell_at(&drawing, 0, 15), '.');
	ck_assert_int_eq(cell_at(&drawing, 16, 15), '#');
	ck_assert_int_eq(cell_at(&drawing, 16, 37), ' ');
}
END_TEST

START_TEST(what_has_no_figures_is_not_drawn)
{
	json_t *points = an_hour("{'max':null,'buckets':[]}", "{}");

	ck_assert(!chart_print_plot(stdout, points, "max", FIGURE_VALUE, NULL, 72));
	ck_assert(!chart_print_heat_map(stdout, points, NULL, 72));
	json_decref(points);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, one_second_shows_in_an_hour_and_a_hole_stays_blank);
	tcase_add_test(tests, one_sample_shows_among_millions);
	tcase_add_test(tests, what_has_no_figures_is_not_drawn);
}
