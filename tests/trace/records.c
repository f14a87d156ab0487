/* A client's records on their way through chunks, `where` and the merge, at times that we choose.
 */
#include "daemon/trace/pack.h"
#include "daemon/trace/where.h"
#include "proto/trace/merge.h"
#include "proto/trace/print.h"
#include "tests/unit.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define EVENT 1
#define COUNTER 2
#define NOW UINT64_C(1000000000)

/* In place of the harvest's, which would ask /proc. */
pid_t harvest_tid(struct harvest_client *shown, pid_t own_tid)
{
	(void)shown;
	return own_tid;
}

const char *harvest_thread_name(struct harvest_client *shown, pid_t own_tid)
{
	(void)shown;
	(void)own_tid;
	return "worker";
}

struct rig {
	struct harvest_client who;
	struct trace_client *client;
	struct chunk_packer *packer;
	struct merge *merge;
	size_t chunks;
	uint64_t records[1 << 16];
	size_t words;
};

static void feed(void *context, uid_t uid, struct shared_frame *shared, uint64_t writes)
{
	struct rig *rig = context;

	(void)uid;
	(void)writes;
	rig->chunks++;
	if (merge_feed(rig->merge, frame_of(shared)) != 0)
		ck_abort_msg("the packer made a chunk that cannot be read");
}

static struct rig *rig_new(void)
{
	struct rig *rig = calloc(1, sizeof(*rig));

	rig->who = (struct harvest_client){ .id = 1, .pid = 7, .app = "db" };
	rig->client = calloc(1, sizeof(*rig->client));
	rig->client->harvest = &rig->who;
	trace_client_learn(rig->client,
			   &(struct shm_series){ .handle = EVENT,
						 .kind = SHM_EVENT,
						 .name = "made",
						 .fields = "i:int u:uint f:float s:str",
						 .n_labels = 1,
						 .labels = { { "shard", "12" } } });
	trace_client_learn(rig->client, &(struct shm_series){ .handle = COUNTER,
							      .kind = SHM_COUNTER,
							      .name = "n",
							      .fields = "" });
	ck_assert_int_eq(packer_new(feed, rig, &rig->packer), 0);
	ck_assert_int_eq(merge_new(&rig->merge), 0);
	return rig;
}

static void rig_free(struct rig *rig)
{
	merge_free(rig->merge);
	packer_free(rig->packer);
	trace_client_free(rig->client);
	free(rig);
}

static void put(struct rig *rig, uint32_t series, enum shm_trace_type type, uint64_t time,
		const uint64_t *payload, size_t words)
{
	struct shm_trace head = { series, (uint16_t)type, (uint16_t)(words + 2), time };

	memcpy(&rig->records[rig->words], &head, sizeof(head));
	memcpy(&rig->records[rig->words + 2], payload, words * 8);
	rig->words += words + 2;
}

static void put_thread(struct rig *rig, uint64_t tid)
{
	put(rig, 0, SHM_TRACE_THREAD, 0, (uint64_t[]){ tid, tid }, 2);
}

static void put_add(struct rig *rig, uint64_t time, uint64_t value)
{
	put(rig, COUNTER, SHM_TRACE_INT, time, &value, 1);
}

static void harvest(struct rig *rig, enum frame_type then, uint64_t time)
{
	struct {
		struct batch head;
		struct batch_thread thread;
	} batch = {
		.head.size = sizeof(batch),
		.thread = { .item = { .type = BATCH_THREAD, .words = sizeof(batch.thread) / 8 },
			    .serial = 8,
			    .tid = 8 },
	};

	packer_add_batch(rig->packer, rig->client, &batch.head,
			 &(struct shm_traces){ .records = rig->records, .size = rig->words * 8 },
			 NOW);
	rig->words = 0;
	ck_assert_int_eq(merge_feed(rig->merge, &(struct frame){ .type = then, .time = time }), 0);
}

START_TEST(records_leave_in_order_and_only_when_the_mark_has_passed)
{
	uint64_t seed = 1, clocks[8] = { 0 }, written[8] = { 0 }, read[8] = { 0 }, last = 0;
	struct rig *rig = rig_new();

	for (int round = 0; round <= 30; round++) {
		const struct shm_trace *record;
		struct chunk_view *view;
		uint64_t mark = UINT64_MAX;

		for (uint64_t t = 0; t < 8 && round < 30; t++) {
			put_thread(rig, t + 1);
			for (uint64_t n = unit_random_below(&seed, t ? 100 : 9000); n > 0; n--)
				put_add(rig, clocks[t] += unit_random_below(&seed, t ? 300 : 3),
					written[t]++);
			mark = clocks[t] < mark ? clocks[t] : mark;
		}
		harvest(rig, FRAME_MARK, mark);
		while ((record = merge_next(rig->merge, &view))) {
			if (record->time < last || record->time >= mark ||
			    record->payload[0] != read[view->chunk->tid - 1]++)
				ck_abort_msg("out of order in round %d", round);
			last = record->time;
		}
	}
	ck_assert_mem_eq(read, written, sizeof(read));
	ck_assert_uint_eq(merge_totals(rig->merge)->all_lost, 0);
	ck_assert_uint_eq(merge_totals(rig->merge)->held, 0);
	rig_free(rig);
}
END_TEST

static void print_all(struct rig *rig, struct buffer *out)
{
	const struct shm_trace *record;
	struct chunk_view *view;

	while ((record = merge_next(rig->merge, &view)))
		print_line(out, view, record, NULL);
}

START_TEST(a_record_that_misses_its_turn_is_a_loss_and_time_does_not_fall)
{
	struct rig *rig = rig_new();
	struct buffer out = { 0 };

	put_thread(rig, 8);
	put_add(rig, 500, 1);
	harvest(rig, FRAME_MARK, 600);
	print_all(rig, &out);
	put_thread(rig, 9);
	put_add(rig, 400, 2);
	put_add(rig, NOW * 5, 3);
	harvest(rig, FRAME_END, NOW);
	print_all(rig, &out);
	ck_assert_str_eq(
		out.data,
		"{\"time_ns\":500,\"app\":\"db\",\"pid\":7,\"tid\":8,\"name\":\"n\","
		"\"kind\":\"counter\",\"fields\":{\"value\":1}}\n"
		"{\"lost\":1,\"time_ns\":500,\"cause\":\"late\",\"app\":\"db\",\"pid\":7,"
		"\"tid\":9,\"of\":\"n\"}\n"
		"{\"lost\":1,\"time_ns\":500,\"cause\":\"damaged\",\"app\":\"db\",\"pid\":7,"
		"\"tid\":9}\n");
	buffer_done(&out);
	rig_free(rig);
}
END_TEST

START_TEST(any_payload_is_a_line_of_json_or_a_counted_loss)
{
	struct rig *rig = rig_new();
	struct buffer out = { 0 };
	uint64_t seed = 2, lines = 0;

	put_thread(rig, 8);
	for (uint64_t i = 0; i < 5000; i++) {
		uint64_t payload[7];

		for (size_t j = 0; j < 7; j++)
			payload[j] = unit_random(&seed);
		payload[3] &= i % 8 ? SHM_STR_CUT | SHM_STR_NULL | 15 : UINT64_MAX;
		put(rig, i % 16 ? EVENT : (uint32_t)(i % 5), SHM_TRACE_EVENT, i, payload,
		    (size_t)(3 + i % 5));
	}
	harvest(rig, FRAME_END, NOW);
	print_all(rig, &out);
	for (char *at = out.data, *end; at < out.data + out.size; at = end + 1, lines++) {
		json_t *line;

		end = memchr(at, '\n', (size_t)(out.data + out.size - at));
		line = json_loadb(at, (size_t)(end - at), JSON_DECODE_INT_AS_REAL, NULL);
		ck_assert_ptr_nonnull(line);
		json_decref(line);
	}
	ck_assert_uint_gt(lines, 500);
	ck_assert_uint_eq(merge_totals(rig->merge)->delivered, lines - 1);
	ck_assert_uint_eq(merge_totals(rig->merge)->lost[LOSS_DAMAGED], 5000 - (lines - 1));
	buffer_done(&out);
	rig_free(rig);
}
END_TEST

START_TEST(a_clock_that_runs_backwards_does_not_make_a_chunk_of_each_record)
{
	struct rig *rig = rig_new();
	struct buffer out = { 0 };

	put_thread(rig, 8);
	for (uint64_t i = 10000; i > 0; i--)
		put_add(rig, i, 1);
	harvest(rig, FRAME_END, NOW);
	print_all(rig, &out);
	ck_assert_uint_lt(rig->chunks, 100);
	ck_assert_uint_eq(merge_totals(rig->merge)->delivered + merge_totals(rig->merge)->all_lost,
			  10000);
	buffer_done(&out);
	rig_free(rig);
}
END_TEST

/* Of i = -5, u = 2^64 - 1, f = NaN and s = "ets". */
static const struct {
	const char *text;
	bool holds;
} conditions[] = {
	{ "i==-5", true },
	{ "i < -4.5 AND i >= -5 && i <= -5", true },
	{ "i > -5", false },
	{ "u == 18446744073709551615 and u == 0xffffffffffffffff", true },
	{ "u > 18446744073709551614", true },
	{ "f == null and s != null", true },
	{ "f < 1 or f >= 1 or f == 0", false },
	{ "f != 0", true },
	{ "s = ets and s == 'ets' and s != \"et\" and s ~ e* and s !~ 'x*'", true },
	{ "s > 1 or i == ets", false },
	{ "absent == 1 or absent != 1", false },
	{ "not absent == 1", true },
	{ "i == 1 and i == 2 or i == -5", true },
	{ "i == 1 and (i == 2 or i == -5)", false },
	{ "!(i == 1 || !!(i == 2))", true },
	{ "shard == 12 and shard > 9 and shard == '12' and shard < 1K", true },
	{ "name == made and kind == event and app == db and thread == worker", true },
	{ "pid == 7 and tid == 8 and tid < 9ns and tid > 0.001us and tid < 1M", true },
};

START_TEST(where_compares_fields_labels_and_the_writer)
{
	uint64_t payload[5] = { (uint64_t)-5, UINT64_MAX, 0, 3 };
	struct value values[SHM_FIELDS_MAX];
	struct where_binding binding;
	char why[WHERE_WHY_SIZE];
	struct rig *rig = rig_new();
	struct chunk_view *view;
	struct where *where;
	const struct shm_trace *record;

	memcpy(&payload[2], &(double){ NAN }, 8);
	memcpy(&payload[4], "ets", 4);
	put_thread(rig, 8);
	put(rig, EVENT, SHM_TRACE_EVENT, 1, payload, 5);
	harvest(rig, FRAME_END, NOW);
	record = merge_next(rig->merge, &view);
	record_values(view, record, values);
	ck_assert_int_eq(where_parse(conditions[_i].text, &where, why), 0);
	where_bind(where, view, &view->series[record->series], &binding);
	ck_assert_int_eq(where_holds(where, &binding, record->time, values), conditions[_i].holds);
	where_free(where);
	rig_free(rig);
}
END_TEST

static const struct {
	const char *text, *why;
} mistakes[] = {
	{ "", "expected the name of a field at the end" },
	{ "4096 < size", "the name of a field at \"4096 < size\"" },
	{ "size", "one of ==" },
	{ "size >", "a number such as" },
	{ "size > big", "at \"big\"" },
	{ "size == 4O96", "or text in quotes" },
	{ "s == 'ets", "a closing quote" },
	{ "(a == 1", "\")\" at the end" },
	{ "a == 1 b == 2", "\"and\" or \"or\" at \"b == 2\"" },
	{ "a == 1 and", "the name of a field" },
	{ "((((((((((((((((((((((((((((((((((a", "more than 32 levels" },
};

START_TEST(where_names_its_mistakes)
{
	char why[WHERE_WHY_SIZE];
	struct where *where;

	ck_assert_int_eq(where_parse(mistakes[_i].text, &where, why), -EINVAL);
	ck_assert_msg(strstr(why, mistakes[_i].why), "%s", why);
}
END_TEST

START_TEST(where_takes_or_explains_any_text)
{
	static const char *const parts[] = { "a",    "==",   "<",     "1",	   "2ms", "(",
					     ")",    " or ", "!",     "'",	   "\\",  "~",
					     "\xff", "null", "a<1||", "a<1||a<1&&" };
	uint64_t seed = 3, taken = 0;

	for (int i = 0; i < 30000; i++) {
		char text[1024], why[WHERE_WHY_SIZE] = "", *at = text;
		struct where *where = NULL;

		for (int n = i % 100 ? 0 : i / 100 % 80; n > 0; n--)
			at = stpcpy(at, "a<1||");
		for (uint64_t n = 1 + unit_random_below(&seed, 5); n > 0; n--)
			at = stpcpy(at, parts[unit_random_below(&seed, COUNT(parts))]);
		if (where_parse(text, &where, why) == 0)
			taken++;
		else if (!*why || !utf8_valid(why, strlen(why)))
			ck_abort_msg("%s", text);
		where_free(where);
	}
	ck_assert_uint_gt(taken, 10);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, records_leave_in_order_and_only_when_the_mark_has_passed);
	tcase_add_test(tests, a_record_that_misses_its_turn_is_a_loss_and_time_does_not_fall);
	tcase_add_test(tests, any_payload_is_a_line_of_json_or_a_counted_loss);
	tcase_add_test(tests, a_clock_that_runs_backwards_does_not_make_a_chunk_of_each_record);
	tcase_add_loop_test(tests, where_compares_fields_labels_and_the_writer, 0,
			    COUNT(conditions));
	tcase_add_loop_test(tests, where_names_its_mistakes, 0, COUNT(mistakes));
	tcase_add_test(tests, where_takes_or_explains_any_text);
}
