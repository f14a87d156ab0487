/* The scanner of saved runs, against jansson. */
#include "ctl/client/saved_scanner.h"
#include "tests/unit.h"

#include <stdlib.h>
#include <string.h>

static const char sound[] = "{\"app\":\"a\\\"\\\\\\u00e9\xc3\xa9\",\"k\\n\":[1,-2.5e3,"
			    "9223372036854775807,true,false,null],"
			    "\r\n\t\"over\":{\"1s\":{\"}\\\"\":[{}]}, \"total\" : "
			    "{\"sum\":0.1,\"buckets\":[[0,0,1],[]]}}}";

static json_t *scan(const char *text, const char *horizon)
{
	return scanner_load(&(struct scanner){ .text = text, .at = text, .horizon = horizon });
}

START_TEST(only_one_horizon_is_loaded)
{
	json_t *ours = scan(sound, "total"), *theirs = json_loads(sound, 0, NULL);

	ck_assert_int_eq(json_object_del(json_object_get(theirs, "over"), "1s"), 0);
	ck_assert(json_equal(ours, theirs));
	json_decref(ours);
	json_decref(theirs);
}
END_TEST

START_TEST(a_text_that_is_cut_short_fails)
{
	for (size_t length = 0; length < strlen(sound); length++) {
		char *text = strndup(sound, length);

		ck_assert_ptr_null(scan(text, NULL));
		ck_assert_ptr_null(scan(text, "none"));
		free(text);
	}
}
END_TEST

/* It takes a few numbers that JSON does not, such as +1, 01 and 1e, which stay out of this. */
START_TEST(a_changed_text_reads_as_jansson_reads_it)
{
	static const char signs[] = "{}[]\",:\\ nt7\n\xff";
	uint64_t seed = 1;

	for (int i = 0; i < 20000; i++) {
		char *text = strdup(sound);
		json_error_t error;
		json_t *ours, *theirs;

		text[unit_random_below(&seed, strlen(sound))] =
			signs[unit_random_below(&seed, strlen(signs))];
		ours = scan(text, NULL);
		theirs = json_loads(text, JSON_DISABLE_EOF_CHECK | JSON_DECODE_ANY, &error);
		if (theirs)
			ck_assert_msg(json_equal(ours, theirs), "%s", text);
		else if (ours)
			ck_assert_msg(strstr(error.text, "too big") ||
					      strstr(error.text, "invalid token"),
				      "%s: %s", text, error.text);
		json_decref(ours);
		json_decref(theirs);
		free(text);
	}
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, only_one_horizon_is_loaded);
	tcase_add_test(tests, a_text_that_is_cut_short_fails);
	tcase_add_test(tests, a_changed_text_reads_as_jansson_reads_it);
}
