/* Compares replies with what a test expects. */
#include "tests/model/expect.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct rig *rig;

static void set_up(void)
{
	rig = rig_new();
}

static void tear_down(void)
{
	rig_free(rig);
}

void expect_add_rig(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
}

static void add_history(void)
{
	rig_add_history(rig);
}

void expect_add_rig_with_history(TCase *tests)
{
	expect_add_rig(tests);
	tcase_add_checked_fixture(tests, add_history, NULL);
}

bool is_near(double a, double b)
{
	return fabs(a - b) <= 1e-9 * fmax(1, fabs(b));
}

static bool has(const json_t *value, json_t *wanted)
{
	const char *key;
	json_t *part;
	size_t i;

	if (!value || json_typeof(value) != json_typeof(wanted))
		return false;
	json_object_foreach(wanted, key, part)
		if (!has(json_object_get(value, key), part))
			return false;
	json_array_foreach(wanted, i, part)
		if (!has(json_array_get(value, i), part))
			return false;
	if (json_is_real(wanted))
		return is_near(json_real_value(value), json_real_value(wanted));
	if (json_is_object(wanted))
		return json_object_size(wanted) > 0 || json_object_size(value) == 0;
	return json_is_array(wanted) ? json_array_size(value) == json_array_size(wanted)
				     : json_equal(value, wanted);
}

void expect_at(const json_t *value, const char *path, const char *wanted, const char *file,
	       int line)
{
	const json_t *found = json_at(value, path);
	char text[1500] = "nothing";

	if (has(found, rig_parse(rig, wanted)))
		return;
	if (found) {
		char *dump = json_dumps(found, JSON_ENCODE_ANY | JSON_COMPACT);

		(void)snprintf(text, sizeof(text), "%s", dump);
		free(dump);
	}
	ck_abort_msg("%s:%d: at \"%s\" wanted %s, found %s", file, line, path, wanted, text);
}
