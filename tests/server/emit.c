/* Tests of the JSON writer. */
#include "base/emit.h"

#include "tests/unit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void expect_text(const struct emit *out, const char *expected)
{
	size_t size;
	const char *text = emit_text(out, &size);
	char *copy = strndup(text, size);

	ck_assert(!emit_failed(out));
	ck_assert_str_eq(copy, expected);
	free(copy);
}

static void write_sample(struct emit *out)
{
	emit_object(out, NULL);
	emit_list(out, "numbers");
	emit_int(out, NULL, INT64_MIN);
	emit_uint(out, NULL, INT64_MAX);
	emit_uint(out, NULL, UINT64_C(1) << 63);
	emit_real(out, NULL, 0.25);
	emit_real(out, NULL, -3);
	emit_real(out, NULL, NAN);
	emit_real(out, NULL, -INFINITY);
	emit_end(out);
	emit_object(out, "empty");
	emit_end(out);
	emit_string(out, "quo\"te", "a\\b\n\x1b\xc2\x9b\xc3\xa9");
	emit_string(out, "bad\xfe", "\xff");
	emit_string(out, "none", NULL);
	emit_bool(out, "yes", true);
	emit_json(out, "made", json_pack("[i]", 7));
	emit_end(out);
}

START_TEST(text_is_one_line_of_json)
{
	struct emit *out = emit_new_text();

	write_sample(out);
	expect_text(out,
		    "{\"numbers\":[-9223372036854775808,9223372036854775807,"
		    "9.223372036854776e+18,0.25,-3.0,null,null],\"empty\":{},"
		    "\"quo\\\"te\":\"a\\\\b\\n\\u001b\\u009b\xc3\xa9\",\"bad\\\\xfe\":\"\\\\xff\","
		    "\"none\":null,\"yes\":true,\"made\":[7]}\n");
	emit_free(out);
}
END_TEST

START_TEST(a_reply_can_restart_only_until_part_of_it_is_taken)
{
	struct emit *out = emit_new_text();

	emit_list(out, NULL);
	emit_int(out, NULL, 1);
	ck_assert(emit_restart(out));
	emit_list(out, NULL);
	emit_int(out, NULL, 2);
	expect_text(out, "[2");
	emit_clear(out);
	ck_assert(!emit_restart(out));
	emit_int(out, NULL, 3);
	emit_end(out);
	expect_text(out, ",3]\n");
	emit_free(out);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, text_is_one_line_of_json);
	tcase_add_test(tests, a_reply_can_restart_only_until_part_of_it_is_taken);
}
