/* The daemon's rules against the plain list of all that was ever asked. */
#include "daemon/trace/rulebook.h"
#include "tests/unit.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PICK(array, seed) (array)[unit_random_below(seed, COUNT(array))]
#define RULINGS 24

static const char *patterns[] = {
	"*",
	"a",
	"a.",
	"a.*",
	"a.b",
	"a.b.c",
	"ab",
	"a*",
	"*.b",
	"a?b",
	"a{k=\"v\"}",
	"{k!=v}",
	"b{k=\"\t\\\n\\\\\"}",
};
static const char *const names[] = { "a", "ab", "a.b", "a.bc", "a.b.c", "a-b", "b", "b.b" };
static const char *const values[] = { "v", "\t\\\n\\" };
static const char *const apps[] = { "db", "d\\n\tb\n" };

static struct selector *random_selector(uint64_t *seed)
{
	const char *match[] = { PICK(patterns, seed), PICK(patterns, seed) };
	const char *exclude = PICK(patterns, seed);
	const uid_t uids[] = { SELECTOR_ANY_UID, 1, 2 };
	struct scope scope = { .uid = PICK(uids, seed) };

	scope.pid = unit_random_below(seed, 5) ? 0 : 7;
	scope.app = unit_random_below(seed, 3) ? NULL : PICK(apps, seed);
	return selector_new(&scope, (struct request_list){ match, 1 + unit_random(seed) % 2 },
			    (struct request_list){ &exclude, unit_random_below(seed, 4) == 0 });
}

static char *file_of(const struct rulebook *book, size_t *ret_size)
{
	char *text;
	FILE *out = open_memstream(&text, ret_size);

	(void)fputs(SHM_RULES_HEAD, out);
	for (size_t i = 0; i < book->n; i++)
		selector_write(book->rules[i]->selector, book->rules[i]->on ? "enable" : "disable",
			       book->rules[i]->selector->scope.pid, out);
	(void)fclose(out);
	return text;
}

static void configure(struct rulebook *book)
{
	const char *off = "b", *on = "b.b";

	*book = (struct rulebook){ .usual = true };
	ck_assert_int_eq(rulebook_configure(book, (struct request_list){ &off, 1 },
					    (struct request_list){ &on, 1 }),
			 0);
}

static void reload(const struct rulebook *book, struct rulebook *ret)
{
	struct buffer out = { 0 };
	struct decoder in;

	configure(ret);
	rulebook_save(book, &out);
	in = decoder_of(out.data, out.size);
	rulebook_load(ret, &in);
	ck_assert_int_eq(in.error, 0);
	ck_assert_uint_eq(decoder_left(&in), 0);
	buffer_done(&out);
}

static void compare(const struct rulebook *book, const struct rule_change *asked, size_t n,
		    uint64_t *seed)
{
	struct rulebook loaded;
	size_t size;
	char *file = file_of(book, &size);

	reload(book, &loaded);
	for (int i = 0; i < 100; i++) {
		struct shm_label label = { "k", PICK(values, seed) };
		struct shm_subject subject = { .labels = &label };
		bool expected;

		subject.uid = 1 + (uid_t)unit_random_below(seed, 2);
		subject.pid = 7 + (pid_t)unit_random_below(seed, 2);
		subject.app = PICK(apps, seed);
		subject.name = PICK(names, seed);
		subject.n_labels = unit_random(seed) % 2;
		expected = strcmp(subject.name, "b") != 0;
		for (size_t j = 0; j < n; j++)
			if (selector_selects(asked[j].selector, &subject))
				expected = asked[j].on;
		if (rulebook_decides(book, &subject) != expected ||
		    rulebook_decides(&loaded, &subject) != expected ||
		    shm_rules_apply(file, size, &subject).enabled != expected)
			ck_abort_msg("%s of %s under\n%s", subject.name, subject.app, file);
	}
	rulebook_done(&loaded);
	free(file);
}

START_TEST(book_file_and_saved_book_decide_as_the_whole_history)
{
	uint64_t seed = 1;

	for (int round = 0; round < 60; round++) {
		struct rule_change asked[RULINGS];
		struct rulebook book;

		configure(&book);
		for (size_t i = 0; i < RULINGS; i++) {
			asked[i] = (struct rule_change){ .on = unit_random(&seed) % 2 };
			asked[i].selector = random_selector(&seed);
			ck_assert_int_eq(rulebook_add(&book, &asked[i]), 0);
			compare(&book, asked, i + 1, &seed);
		}
		for (size_t i = 0; i < RULINGS; i++)
			free((void *)asked[i].selector);
		rulebook_done(&book);
	}
}
END_TEST

static int rule(struct rulebook *book, uid_t uid, bool on, const char *format, int number)
{
	char text[32];
	const char *pattern = text;
	struct selector selector = { .scope.uid = uid, .match = { &pattern, 1 } };

	(void)snprintf(text, sizeof(text), format, number);
	return rulebook_add(book,
			    &(struct rule_change){ .on = on, .owner = uid, .selector = &selector });
}

START_TEST(switching_back_and_forth_leaves_no_rule)
{
	struct rulebook book = { .usual = true };

	for (int i = 0; i < 2 * RULES_PER_USER; i++) {
		ck_assert_int_eq(rule(&book, 1, false, "conn.%d", i), 0);
		ck_assert_int_eq(rule(&book, 1, true, "conn.%d", i), 0);
	}
	ck_assert_uint_eq(book.n, 0);
	rulebook_done(&book);
}
END_TEST

START_TEST(the_limit_is_each_users_own_and_a_wider_pattern_makes_room)
{
	struct rulebook book = { .usual = true };

	for (int i = 0; i < RULES_PER_USER; i++)
		ck_assert_int_eq(rule(&book, 1, false, "conn.%d", i), 0);
	ck_assert_int_eq(rule(&book, 1, false, "more.%d", 0), -E2BIG);
	ck_assert_uint_eq(book.n, RULES_PER_USER);
	ck_assert_int_eq(rule(&book, 2, false, "conn.%d", 0), 0);
	ck_assert_int_eq(rule(&book, 1, false, "conn%.0d", 0), 0);
	ck_assert_uint_eq(book.n, 2);
	rulebook_done(&book);
}
END_TEST

START_TEST(a_rule_does_not_pass_to_the_next_holder_of_a_dynamic_uid)
{
	struct scope scope = { .uid = 62000, .systemd_unit = "old.service" };
	struct selector *selector =
		selector_new(&scope, (struct request_list){ 0 }, (struct request_list){ 0 });
	struct shm_subject subject = { .uid = 62000, .app = "db", .name = "a" };
	struct rulebook book, loaded;

	configure(&book);
	ck_assert_int_eq(rulebook_add(&book, &(struct rule_change){ .selector = selector }), 0);
	reload(&book, &loaded);
	subject.systemd_unit = "old.service";
	ck_assert(!rulebook_decides(&loaded, &subject));
	subject.systemd_unit = "new.service";
	ck_assert(rulebook_decides(&loaded, &subject));
	rulebook_done(&loaded);
	rulebook_done(&book);
	free(selector);
}
END_TEST

START_TEST(a_saved_book_that_is_cut_short_is_refused)
{
	struct rulebook book = { .usual = true }, loaded = book;
	struct buffer out = { 0 };

	ck_assert_int_eq(rule(&book, 1, false, "a.%d", 1), 0);
	ck_assert_int_eq(rule(&book, 2, false, "b.%d", 2), 0);
	rulebook_save(&book, &out);
	for (size_t size = 0; size < out.size; size++) {
		struct decoder in = decoder_of(out.data, size);

		rulebook_load(&loaded, &in);
		ck_assert_int_eq(in.error, -EBADMSG);
	}
	rulebook_load(&loaded, NULL);
	ck_assert_uint_eq(loaded.n, 0);
	rulebook_done(&loaded);
	rulebook_done(&book);
	buffer_done(&out);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, book_file_and_saved_book_decide_as_the_whole_history);
	tcase_add_test(tests, switching_back_and_forth_leaves_no_rule);
	tcase_add_test(tests, the_limit_is_each_users_own_and_a_wider_pattern_makes_room);
	tcase_add_test(tests, a_rule_does_not_pass_to_the_next_holder_of_a_dynamic_uid);
	tcase_add_test(tests, a_saved_book_that_is_cut_short_is_refused);
}
