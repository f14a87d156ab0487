/* tests/render/mmu_tables.c: the exact text that is made of a reply of `mmu`. */
#include "ctl/render/mmu.h"
#include "tests/ctl/literal.h"

/* One thread has stalled, and a pause is open. */
static const char reply_text[] =
	"{'rows':[{'app':'db','pid':7,"
	"'worst_thread':{'thread':'w\\u001b1','tid':9,'stalled_ns':900000000},"
	"'open_pauses':[{'phase':'gc','phase_kind':'pause','pid':7,'tid':8,'thread':'main',"
	"'age_ns':4200000000}],"
	"'over':{'total':{'seconds':5,'pauses':1,'paused_ns':5000000,'exact':true,'mmu':["
	"{'window_ns':100000000,'value':0.95,'bmu':0.95,'exact':true,'worst_at':2000000000,"
	"'worst_phase':'gc','thread_value':0,'thread_exact':true},"
	"{'window_ns':1000000000,'value':0.995,'bmu':0.995,'exact':true,'worst_at':1500000000,"
	"'worst_phase':'gc','thread_value':0.4,'thread_exact':false}]}}},"
	"{'app':'idle','pid':3,'worst_thread':null,'open_pauses':[],"
	"'over':{'total':{'seconds':0,'pauses':0,'paused_ns':0,'exact':false,'mmu':["
	"{'window_ns':100000000,'value':null,'bmu':null,'exact':false,'worst_at':null,"
	"'thread_value':null,'thread_exact':false},"
	"{'window_ns':1000000000,'value':null,'bmu':null,'exact':false,'worst_at':null,"
	"'thread_value':null,'thread_exact':false}]}}}]}";

#define MARK_NOTE "~ not exact: pauses were lost, late or switched off, or are no longer kept\n"
#define OPEN_NOTE "The pause gc has been open for 4.2 s, in pid 7, thread main (8).\n"

static void expect_shown(void (*show)(FILE *out, const json_t *reply), const char *expected)
{
	json_t *reply = literal(reply_text);
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);

	show(out, reply);
	ck_assert_int_eq(fclose(out), 0);
	ck_assert_msg(strcmp(text, expected) == 0, "it printed:\n%s", text);
	free(text);
	json_decref(reply);
}

static void show_table(FILE *out, const json_t *reply)
{
	mmu_show_table(out, reply, NULL);
}

static void show_first_row(FILE *out, const json_t *reply)
{
	mmu_show_windows(out, reply, json_array_get(json_object_get(reply, "rows"), 0), "total");
}

START_TEST(the_worst_thread_has_a_line_under_its_process)
{
	/* clang-format off */
	expect_shown(show_table,
		"APP   PID                PAUSES  PAUSED  MMU 100 ms      1 s   WORST THREAD\n"
		"db      7                     1    5 ms      95.0 %   99.5 %\n"
		"db      7  worst thread                       0.0 %   40.0 %~  w\\x1b1 (9)\n"
		"idle    3                     0    0 ns           -~       -~\n"
		MARK_NOTE OPEN_NOTE);
	/* clang-format on */
}
END_TEST

START_TEST(one_row_has_a_column_for_its_worst_thread)
{
	/* clang-format off */
	expect_shown(show_first_row,
		"WINDOW     MMU  WORST THREAD      BMU  PAUSED  WORST FROM  MOSTLY\n"
		"100 ms  95.0 %         0.0 %   95.0 %    5 ms     2.000 s  gc\n"
		"   1 s  99.5 %        40.0 %~  99.5 %    5 ms     1.500 s  gc\n"
		MARK_NOTE
		"Worst thread: w\\x1b1 (9), stalled for 900 ms more; see --by thread\n"
		OPEN_NOTE);
	/* clang-format on */
}
END_TEST

START_TEST(csv_ends_with_the_worst_threads_figures)
{
	expect_shown(
		mmu_show_csv,
		"app,user,pid,over,seconds,pauses,paused_ns,window_ns,value,bmu,worst_at,"
		"worst_phase,exact,thread_value,thread_exact,worst_time\n"
		"db,,7,total,5,1,5000000,100000000,0.95,0.95,2000000000,gc,true,0,true,\n"
		"db,,7,total,5,1,5000000,1000000000,0.995,0.995,1500000000,gc,true,0.4,false,\n"
		"idle,,3,total,0,0,0,100000000,,,,,false,,false,\n"
		"idle,,3,total,0,0,0,1000000000,,,,,false,,false,\n");
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, the_worst_thread_has_a_line_under_its_process);
	tcase_add_test(tests, one_row_has_a_column_for_its_worst_thread);
	tcase_add_test(tests, csv_ends_with_the_worst_threads_figures);
}
