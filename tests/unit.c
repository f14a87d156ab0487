/* tests/unit.c: the main() and the helpers of every Check program. */
#include "tests/unit.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* Generous: it only ends a test that hangs. */
#define TIMEOUT_SECONDS 120

uint64_t unit_random(uint64_t *state)
{
	uint64_t z = *state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

uint64_t unit_random_below(uint64_t *state, uint64_t bound)
{
	return unit_random(state) % bound;
}

void unit_skip(const char *test, const char *reason)
{
	printf("SKIPPED [1] %s: %s\n", test, reason); /* As pytest says it. */
	(void)fflush(stdout);
}

int main(void)
{
	Suite *suite = suite_create(program_invocation_short_name);
	TCase *tests = tcase_create("all");
	SRunner *runner;
	int failed;

	tcase_set_timeout(tests, TIMEOUT_SECONDS);
	unit_add(tests);
	suite_add_tcase(suite, tests);
	runner = srunner_create(suite);
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
