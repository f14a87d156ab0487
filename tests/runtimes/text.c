/* Tests of base/text: a file's bytes become text, whole or in pieces. */
#include "base/text.h"
#include "tests/unit.h"

#include <errno.h>

#define BYTES(literal) literal, sizeof(literal) - 1
#define TEXT "a\xc2\xb5\xf0\x9f\x98\x80" /* One, two and four bytes a character. */

static const struct {
	const char *bytes;
	size_t size;
	const char *text; /* NULL if it is refused. */
} files[] = {
	{ BYTES(""), "" },
	{ BYTES(TEXT), TEXT },
	{ BYTES("\xef\xbb\xbf" TEXT), TEXT },
	{ BYTES("\xff\xfe\x61\0\xb5\0\x3d\xd8\0\xde"), TEXT },
	{ BYTES("\xfe\xff\0\x61\0\xb5\xd8\x3d\xde\0"), TEXT },
	{ BYTES("a\xff\xfe\xb5"), "a\xff\xfe\xb5" },
	{ BYTES("\xff\xfe\0\xde\x61\0"), NULL },
};

static void assert_decoded(size_t file, size_t piece)
{
	struct buffer bytes = { 0 }, text = { 0 };
	struct text_stream stream = { 0 };
	size_t at = 0;
	int r;

	do {
		size_t size =
			piece && piece < files[file].size - at ? piece : files[file].size - at;

		buffer_add(&bytes, files[file].bytes + at, size);
		at += size;
		r = text_decode(&bytes, &text, piece ? &stream : NULL);
	} while (r == 0 && at < files[file].size);
	ck_assert_int_eq(r, files[file].text ? 0 : -EILSEQ);
	if (r == 0)
		ck_assert_str_eq(text.data, files[file].text);
	buffer_done(&bytes);
	buffer_done(&text);
}

START_TEST(the_text_is_the_same_however_the_bytes_are_cut)
{
	for (size_t file = 0; file < sizeof(files) / sizeof(*files); file++)
		for (size_t piece = 0; piece < 5; piece++)
			assert_decoded(file, piece);
}
END_TEST

START_TEST(a_file_that_ends_in_half_a_character_is_refused)
{
	struct buffer bytes = { 0 }, text = { 0 };

	buffer_add(&bytes, BYTES("\xff\xfe\x61\0\x61"));
	ck_assert_int_eq(text_decode(&bytes, &text, NULL), -EILSEQ);
	buffer_done(&bytes);
	buffer_done(&text);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, the_text_is_the_same_however_the_bytes_are_cut);
	tcase_add_test(tests, a_file_that_ends_in_half_a_character_is_refused);
}
