/* tests/ctl/rendering.c: the exact text of tables. */
#include "ctl/cli/text.h"
#include "ctl/render/figures.h"
#include "ctl/render/grid.h"
#include "ctl/render/shares.h"
#include "tests/ctl/literal.h"

#include <locale.h>
#include <math.h>

struct page {
	FILE *out;
	char *text;
	size_t size;
	json_t *rows, *horizons;
};

static void open_page(struct page *page, const char *rows, const char *horizons)
{
	ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
	page->out = open_memstream(&page->text, &page->size);
	page->rows = literal(rows);
	page->horizons = literal(horizons);
}

static void expect_page(struct page *page, const char *expected)
{
	ck_assert_int_eq(fclose(page->out), 0);
	ck_assert_msg(strcmp(page->text, expected) == 0, "it printed:\n%s", page->text);
	free(page->text);
	json_decref(page->rows);
	json_decref(page->horizons);
}

static void expect_figures(const char *rows, const char *horizons, const char *expected)
{
	struct page page;

	open_page(&page, rows, horizons);
	figures_print_rows(page.out, page.rows,
			   &(struct figures_view){ .horizons = page.horizons });
	expect_page(&page, expected);
}

static void expect_safe(const char *text, const char *expected)
{
	char *safe = text_safe(text);

	ck_assert_str_eq(safe, expected);
	free(safe);
}

START_TEST(what_could_steer_a_terminal_is_spelled_out)
{
	ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
	expect_safe("a\033[2J\r\n\t\177", "a\\x1b[2J\\r\\n\\t\\x7f");
	expect_safe("\302\233 \342\200\217 \377 \343\201", "\\u009b \\u200f \\xff \\xe3\\x81");
	expect_safe("größe 日本", "größe 日本");
	ck_assert_uint_eq(text_width("e\u0301日"), 3);
	ck_assert_uint_eq(text_fit("日本", 3), 3);
	ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C"));
	expect_safe("ö😀", "\\u00f6\\U0001f600");
}
END_TEST

static void print_sample_table(enum grid_style style, const char *odd, FILE *out)
{
	struct grid *grid = grid_new(style);

	grid_column(grid, "NAME", GRID_LEFT);
	grid_column(grid, "UNUSED", GRID_OPTIONAL);
	grid_column(grid, "SIZE", GRID_RIGHT);
	grid_column(grid, "SHARE", GRID_RIGHT);
	grid_row(grid);
	grid_text(grid, "日本語");
	grid_text(grid, NULL);
	grid_number(grid, FIGURE_VALUE, 1536, "bytes");
	if (style == GRID_ALIGNED)
		grid_mark(grid);
	grid_number(grid, FIGURE_PERCENT, 0.25, NULL);
	grid_row(grid);
	grid_text(grid, odd);
	grid_text(grid, NULL);
	grid_number(grid, FIGURE_VALUE, -1234567, NULL);
	grid_number(grid, FIGURE_PERCENT, NAN, NULL);
	grid_row(grid);
	grid_text(grid, "x");
	grid_print(grid, out);
	grid_free(grid);
}

START_TEST(a_table_is_aligned_by_columns_on_screen)
{
	struct page page;

	open_page(&page, "[]", "[]");
	print_sample_table(GRID_ALIGNED, "=a,\"b\"", page.out);
	expect_page(&page,
		    /* clang-format off */
		"NAME          SIZE    SHARE\n"
		"日本語     1.5 KiB~  25.0 %\n"
		"=a,\"b\"  -1,234,567        -\n"
		"x\n");
	/* clang-format on */
}
END_TEST

START_TEST(csv_has_plain_numbers_and_no_formulas)
{
	struct page page;

	open_page(&page, "[]", "[]");
	print_sample_table(GRID_CSV, "=a,\"b\"", page.out);
	expect_page(&page,
		    /* clang-format off */
		"NAME,UNUSED,SIZE,SHARE\n"
		"日本語,,1536,0.25\n"
		"\"'=a,\"\"b\"\"\",,-1234567,\n"
		"x,,,\n");
	/* clang-format on */
}
END_TEST

START_TEST(each_kind_has_its_own_table)
{
	expect_figures("[{'app':'db','name':'alloc','kind':'counter','unit':'bytes','over':{"
		       "'1s':{'sum':3565158,'rate':3565158.4,'rate_max':4e6},'total':{'sum':1e19,'"
		       "rate':0.5,'rate_max':null}}},"
		       "{'app':'db','name':'depth','kind':'level','labels':{'q':'a\\\\b'},'value':"
		       "1204,'over':{"
		       "'1s':{'min':-3,'avg':7.25,'max':1204},'total':{'min':null,'avg':null,'max':"
		       "null}}},"
		       "{'app':'db','name':'hits','kind':'ratio','over':{"
		       "'1s':{'numerator':1,'denominator':8,'value':0.125},'total':{'numerator':70,"
		       "'denominator':20,'value':3.5}}}]",
		       "['1s','total']",
		       /* clang-format off */
		"APP  COUNTER  OVER        SUM       RATE    MAX RATE\n"
		"db   alloc    1s      3.4 MiB  3.4 MiB/s  3.81 MiB/s\n"
		"db   alloc    total  8.67 EiB    0.5 B/s           -\n"
		"\n"
		"APP  LEVEL            OVER   VALUE  MIN   AVG    MAX\n"
		"db   depth{q=\"a\\\\b\"}  1s     1,204   -3  7.25  1,204\n"
		"db   depth{q=\"a\\\\b\"}  total  1,204    -     -      -\n"
		"\n"
		"APP  RATIO  OVER   VALUE  NUMERATOR  DENOMINATOR  PERCENT\n"
		"db   hits   1s     0.125          1            8   12.5 %\n"
		"db   hits   total    3.5         70           20\n");
	/* clang-format on */
}
END_TEST

START_TEST(markdown_keeps_text_as_text)
{
	struct page page;

	open_page(&page, "[]", "[]");
	print_sample_table(GRID_MARKDOWN, "a|*b*<i>\n", page.out);
	expect_page(&page, "| NAME | SIZE | SHARE |\n"
			   "| --- | ---: | ---: |\n"
			   "| 日本語 | 1.5 KiB | 25.0 % |\n"
			   "| a\\|\\*b\\*\\<i\\>\\\\n | -1,234,567 | - |\n"
			   "| x |  |  |\n");
}
END_TEST

#define PHASE(name, sum, more)                                                                \
	"{'app':'db','kind':'phase','name':'" name "','over':{'total':{'count':2,'sum':" #sum \
	"}}" more "}"

START_TEST(nested_phases_are_a_tree)
{
	static const char *const rows[] = {
		PHASE("gc", 8000000, ",'phase_kind':'pause'"),
		PHASE("gc-other", 5, ""),
		PHASE("gc.mark", 6000000, ",'labels':{'gen':'old'}"),
		PHASE("gc.mark", 1000000, ",'labels':{'gen':'young'}"),
		PHASE("gc.mark.roots", 1500000, ",'labels':{'gen':'old'}"),
		PHASE("gc.sweep.large", 400000, ""),
		PHASE("io.wait", 70, ",'phase_kind':'stall'"),
	};
	char *list = NULL;

	for (size_t i = 0; i < sizeof(rows) / sizeof(*rows); i++)
		text_append(&list, "%c%s", i ? ',' : '[', rows[i]);
	text_append(&list, "]");
	expect_figures(list, "['total']",
		       /* clang-format off */
		"APP  PHASE                           COUNT     SUM  OF PARENT\n"
		"db   gc                                  2    8 ms             pause\n"
		"db   ├─ gc.mark{gen=\"old\"}               2    6 ms     75.0 %\n"
		"db   │  └─ gc.mark.roots{gen=\"old\"}      2  1.5 ms     25.0 %\n"
		"db   ├─ gc.mark{gen=\"young\"}             2    1 ms     12.5 %\n"
		"db   └─ gc.sweep.large                   2  400 us      5.0 %\n"
		"db   gc-other                            2    5 ns\n"
		"db   io.wait                             2   70 ns             stall\n");
	/* clang-format on */
	free(list);
}
END_TEST

#define LABELS(list) ",'labels':{" list "}"

START_TEST(a_child_is_of_all_the_parents_that_agree_with_its_labels)
{
	/* clang-format off */
	expect_figures("["
		PHASE("req", 600, LABELS("'op':'get','pod':'a'")) ","
		PHASE("req", 200, LABELS("'op':'put','pod':'a'")) ","
		PHASE("req", 1000, LABELS("'op':'put','pod':'b'")) ","
		PHASE("req.any", 900, "") ","
		PHASE("req.exec", 400, LABELS("'pod':'a'")) ","
		PHASE("req.io", 60, LABELS("'d=\\',':'x','op':'get','pod':'a'")) ","
		PHASE("req.io", 7, LABELS("'op':'none'")) "]", "['total']",
		"APP  PHASE                                 COUNT     SUM  OF PARENT\n"
		"db   req{op=\"get\",pod=\"a\"}                     2  600 ns\n"
		"db   └─ req.io{d=\",=\"x\",op=\"get\",pod=\"a\"}      2   60 ns     10.0 %\n"
		"db   req{op=\"put\",pod=\"a\"}                     2  200 ns\n"
		"db   └─ req.exec{pod=\"a\"}                      2  400 ns     50.0 %  of 2 parents together\n"
		"db   req{op=\"put\",pod=\"b\"}                     2    1 us\n"
		"db   └─ req.any                                2  900 ns     50.0 %  of 3 parents together\n"
		"db   req.io{op=\"none\"}                         2    7 ns\n");
	/* clang-format on */
}
END_TEST

START_TEST(a_subtree_of_attempts_is_one_block)
{
	static const struct {
		const char *stem;
		int successes, attempts;
	} pairs[] = { { "ready.pop.help", 0, 31 },
		      { "ready.pop.local", 0, 0 },
		      { "ready.pop.steal", 1204, 9877 },
		      { "ready.push.local", 5, 5 } };
	char *list = text_format("[{'app':'pool','kind':'counter','name':'lone.attempt','over':{'"
				 "total':{'sum':1}}}");

	for (size_t i = 0; i < sizeof(pairs) / sizeof(*pairs); i++) {
		const char *stem = pairs[i].stem;

		text_append(&list, ",{'app':'pool','kind':'counter','name':'%s.attempt'}", stem);
		text_append(&list, ",{'app':'pool','kind':'counter','name':'%s.success'}", stem);
		text_append(&list,
			    ",{'app':'pool','kind':'ratio','name':'%s.ratio','numerator_name':'%s."
			    "success',"
			    "'denominator_name':'%s.attempt','over':{'total':{'numerator':%d,'"
			    "denominator':%d}}}",
			    stem, stem, stem, pairs[i].successes, pairs[i].attempts);
	}
	text_append(&list, "]");
	expect_figures(list, "['total']",
		       /* clang-format off */
		"APP   COUNTER       SUM\n"
		"pool  lone.attempt    1\n"
		"\n"
		"APP   ATTEMPT           SUCCEEDED\n"
		"pool  ready.pop\n"
		"pool    help                0 of 31 (0.0 %)\n"
		"pool    local               0 of 0\n"
		"pool    steal           1,204 of 9,877 (12.2 %), 8.2 tries each\n"
		"pool  ready.push.local      5 of 5 (100.0 %), 1.0 tries each\n");
	/* clang-format on */
	free(list);
}
END_TEST

static const char threads[] =
	"[{'app':'vm','user':'a','pid':7,'tid':12,'thread':'w1','type':'worker','id':1,'group':"
	"null,'alive':false,"
	"'over':{'total':{'seconds':1,'cpu_ns':null,'cpu_wait_ns':null,'counters':{'gc':{'ns':"
	"1000000000,'entries':0,'share':1.0}}}}},"
	"{'app':'vm','user':'a','pid':7,'tid':11,'thread':'w0','type':'worker','id':0,'group':null,"
	"'alive':true,"
	"'over':{'total':{'seconds':4,'cpu_ns':2500000000,'cpu_wait_ns':500000000,'counters':{"
	"'gc':{'ns':1000000000,'entries':4,'share':0.25},'run':{'ns':3000000000,'entries':1500,'"
	"share':0.75}}}}}]";

START_TEST(states_have_the_kernels_view_beside_them)
{
	struct page page;

	open_page(&page, threads, "['total']");
	shares_print_grid(page.out, page.rows, "total", SIZE_MAX);
	shares_print_list(page.out, page.rows, page.horizons);
	shares_print_csv(page.out, page.rows, page.horizons);
	expect_page(
		&page,
		/* clang-format off */
		"APP  PID  TID  THREAD  TYPE    ID            run       gc  WALL  ON CPU  CPU WAIT\n"
		"vm     7   11  w0      worker   0         75.0 %   25.0 %   4 s   2.5 s    500 ms\n"
		"vm     7   12  w1      worker   1  ended          100.0 %   1 s       -         -\n"
		"APP  PID  TID  THREAD  TYPE    ID         STATE  TIME  ENTRIES  PER ENTRY    SHARE              ON CPU  CPU WAIT\n"
		"vm     7   11  w0      worker   0         run     3 s    1,500       2 ms   75.0 %  ■■■■■■■■     2.5 s    500 ms\n"
		"vm     7   11  w0      worker   0         gc      1 s        4     250 ms   25.0 %  ■■■\n"
		"vm     7   12  w1      worker   1  ended  gc      1 s        0          -  100.0 %  ■■■■■■■■■■       -         -\n"
		"app,user,pid,tid,thread,type,id,group,alive,over,seconds,state,ns,entries,share,cpu_ns,cpu_wait_ns\n"
		"vm,a,7,11,w0,worker,0,,true,total,4,run,3000000000,1500,0.75,2500000000,500000000\n"
		"vm,a,7,11,w0,worker,0,,true,total,4,gc,1000000000,4,0.25,2500000000,500000000\n"
		"vm,a,7,12,w1,worker,1,,false,total,1,gc,1000000000,0,1,,\n");
	/* clang-format on */
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, what_could_steer_a_terminal_is_spelled_out);
	tcase_add_test(tests, a_table_is_aligned_by_columns_on_screen);
	tcase_add_test(tests, csv_has_plain_numbers_and_no_formulas);
	tcase_add_test(tests, each_kind_has_its_own_table);
	tcase_add_test(tests, nested_phases_are_a_tree);
	tcase_add_test(tests, markdown_keeps_text_as_text);
	tcase_add_test(tests, a_child_is_of_all_the_parents_that_agree_with_its_labels);
	tcase_add_test(tests, a_subtree_of_attempts_is_one_block);
	tcase_add_test(tests, states_have_the_kernels_view_beside_them);
}
