/* Tests of how a request is parsed. */
#include "proto/request.h"
#include "proto/horizon.h"

#include "daemon/serve/lines.h"
#include "tests/unit.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int parse(const char *line, struct request *request, char why[REQUEST_WHY_SIZE])
{
	return request_parse(line, strlen(line), request, why);
}

START_TEST(every_key_is_decoded)
{
	char why[REQUEST_WHY_SIZE];
	struct request r;

	ck_assert_int_eq(
		parse("\xef\xbb\xbf{\"op\":\"get\",\"match\":[\"a.*\",\"b\"],\"exclude\":\"c\","
		      "\"app\":\"db\",\"user\":null,\"pid\":7,\"by\":\"group\",\"for\":0.25,"
		      "\"over\":[\"10s\",\"total\"],\"without\":[],\"fresh\":true}\r",
		      &r, why),
		0);
	ck_assert_str_eq(r.op, "get");
	ck_assert_uint_eq(r.match.n, 2);
	ck_assert_str_eq(r.match.items[1], "b");
	ck_assert_str_eq(r.exclude.items[0], "c");
	ck_assert_uint_eq(r.without.n, 0);
	ck_assert_str_eq(r.app, "db");
	ck_assert_ptr_null(r.user);
	ck_assert_int_eq(r.pid, 7);
	ck_assert_int_eq(r.by, REQUEST_BY_GROUP);
	ck_assert_uint_eq(r.for_ns, 250000000);
	ck_assert_uint_eq(r.over, 1u << HORIZON_10S | 1u << HORIZON_TOTAL);
	ck_assert(r.fresh && !r.buckets);
	request_done(&r);
}
END_TEST

static const char *const refusals[][2] = {
	{ "status", "not JSON at byte 6" },
	{ "[]", "expected a JSON object" },
	{ "{}", "op: missing" },
	{ "{\"op\":1}", "op: expected a string" },
	{ "{\"op\":\"get\"}{}", "not JSON" },
	{ "{\"op\":\"get\",\"op\":\"reset\"}", "duplicate object key near '\"op\"'" },
	{ "{\"op\":\"get\",\"app\":\"a\\u0000b\"}", "not JSON" },
	{ "{\"op\":\"get\",\"by\":\"\"}",
	  "by: expected thread, type, group, process, app or service" },
	{ "{\"op\":\"get\",\"by\":3}", "by: expected" },
	{ "{\"op\":\"get\",\"over\":[\"1s\",\"2s\"]}", "over: expected 1s," },
	{ "{\"op\":\"get\",\"pid\":0}", "pid: expected a whole number" },
	{ "{\"op\":\"get\",\"pid\":4294967297}", "pid: expected a whole number" },
	{ "{\"op\":\"get\",\"for\":\"5s\"}", "for: expected a number of seconds" },
	{ "{\"op\":\"get\",\"for\":1e300}", "for: expected a number of seconds" },
	{ "{\"op\":\"get\",\"fresh\":1}", "fresh: expected true or false" },
	{ "{\"op\":\"get\",\"match\":[\"a\",1]}", "match: expected a string or a list" },
	{ "{\"op\":\"get\",\"exclude\":\"a{b\"}", "exclude: bad pattern \"a{b\"" },
	{ "[[[[[[[[[[[[[[[[[", "nested more than 16 deep" },
};

START_TEST(a_bad_request_is_told_its_fault)
{
	char why[REQUEST_WHY_SIZE];
	struct request request;

	ck_assert_int_eq(parse(refusals[_i][0], &request, why), -EINVAL);
	ck_assert_msg(strstr(why, refusals[_i][1]) == why, "%s gave: %s", refusals[_i][0], why);
}
END_TEST

START_TEST(brackets_in_a_string_are_not_nesting)
{
	char why[REQUEST_WHY_SIZE];
	struct request request;

	ck_assert_int_eq(parse("{\"op\":\"\\\"[[[[[[[[[[[[[[[[[[[[\"}", &request, why), 0);
	request_done(&request);
}
END_TEST

START_TEST(an_unknown_key_is_named_with_the_one_meant)
{
	char why[REQUEST_WHY_SIZE];
	struct request request;

	ck_assert_int_eq(parse("{\"op\":\"get\",\"macth\":\"a\"}", &request, why), 0);
	ck_assert_int_eq(request_check_keys(&request, "app macth", why), 0);
	ck_assert_int_eq(request_check_keys(&request, "app match exclude", why), -EINVAL);
	ck_assert_str_eq(why, "macth: not a key of \"get\"; did you mean \"match\"?");
	ck_assert_int_eq(request_check_keys(&request, "by", why), -EINVAL);
	ck_assert_str_eq(why, "macth: not a key of \"get\", which takes: by fresh");
	request_done(&request);
}
END_TEST

#define LIMIT 12
#define STREAM_SIZE 300

/* Writes each line as its text, "-" if it is blank or "!" if it is too long, and then ";". */
static char *describe(char *out, enum line_kind kind, const char *text, size_t size)
{
	if (kind == LINE_TEXT)
		out = mempcpy(out, text, size);
	else
		*out++ = kind == LINE_BLANK ? '-' : '!';
	return stpcpy(out, ";");
}

static void split_at_once(const char *stream, char *out)
{
	while (*stream) {
		size_t size = strcspn(stream, "\n");
		bool is_blank = strspn(stream, " ") >= size;

		out = describe(out,
			       size > LIMIT ? LINE_TOO_LONG
			       : is_blank   ? LINE_BLANK
					    : LINE_TEXT,
			       stream, size);
		stream += size + (stream[size] == '\n');
	}
}

static void split_in_pieces(const char *stream, char *out, uint64_t *seed)
{
	struct request_lines lines = { 0 };
	size_t size;

	do {
		struct request_line line;

		size = strnlen(stream, 1 + (size_t)unit_random_below(seed, 20));
		ck_assert_int_eq(lines_add(&lines, stream, size), 0);
		stream += size;
		while ((line = lines_peek(&lines, LIMIT)).kind != LINE_NONE) {
			out = describe(out, line.kind, line.text, line.size);
			lines_drop(&lines, &line);
		}
		ck_assert_uint_le(lines.bytes.size - lines.start, LIMIT);
	} while (size > 0);
	ck_assert_uint_eq(lines.bytes.capacity, 0);
}

START_TEST(lines_are_the_same_however_they_arrive)
{
	uint64_t seed = 2;

	for (int round = 0; round < 200; round++) {
		char stream[STREAM_SIZE + 1] = "", whole[3 * STREAM_SIZE], pieces[3 * STREAM_SIZE];

		for (size_t i = 0; i < STREAM_SIZE; i++)
			stream[i] = "abcde  \n"[unit_random_below(&seed, 8)];
		split_at_once(stream, whole);
		split_in_pieces(stream, pieces, &seed);
		ck_assert_str_eq(pieces, whole);
	}
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, every_key_is_decoded);
	tcase_add_loop_test(tests, a_bad_request_is_told_its_fault, 0,
			    sizeof(refusals) / sizeof(*refusals));
	tcase_add_test(tests, brackets_in_a_string_are_not_nesting);
	tcase_add_test(tests, an_unknown_key_is_named_with_the_one_meant);
	tcase_add_test(tests, lines_are_the_same_however_they_arrive);
}
