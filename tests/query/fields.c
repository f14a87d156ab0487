/* Tests of the tables of kinds, fields and horizons. */
#include "proto/field.h"
#include "proto/horizon.h"
#include "tests/unit.h"

#include <errno.h>

START_TEST(every_name_is_found_again)
{
	struct field field;

	for (enum shm_kind kind = SHM_COUNTER; kind < SHM_KINDS; kind++)
		ck_assert_int_eq(shm_kind_find(shm_kind_name(kind)), kind);
	for (enum horizon horizon = 0; horizon < HORIZONS; horizon++)
		ck_assert_int_eq(horizon_find(horizon_name(horizon)), horizon);
	for (enum field_id id = 0; id < FIELDS; id++) {
		ck_assert_int_eq(field_parse(field_table[id].name, &field), 0);
		ck_assert_int_eq(field.id, id);
		ck_assert_int_eq(field_parse(field_table[id].heading, &field), 0);
		ck_assert_int_eq(field.id, id);
	}
	ck_assert_int_eq(shm_kind_find("unknown"), 0);
	ck_assert_int_eq(horizon_find("2s"), HORIZONS);
}
END_TEST

START_TEST(any_percentile_is_a_field)
{
	static const struct {
		const char *text, *name;
		uint32_t parts;
	} good[] = {
		{ "p95", "p95", 950000000 },	 { "P99.990", "p99.99", 999900000 },
		{ "p100", "p100", 1000000000 },	 { "p0.0000001", "p0.0000001", 1 },
		{ "p99.90", "p999", 999000000 }, { "p10", "p10", 100000000 },
	};
	static const char *const bad[] = { "p",	   "p0",   "p9999", "p-1",	   "p1e1",
					   "p 95", "p95x", "p1.2.", "p0.00000001", "" };
	struct field field;

	for (size_t i = 0; i < sizeof(good) / sizeof(*good); i++) {
		ck_assert_int_eq(field_parse(good[i].text, &field), 0);
		ck_assert_str_eq(field.name, good[i].name);
		ck_assert_uint_eq(field.percentile, good[i].parts);
		ck_assert(field_applies(&field, SHM_PHASE) && !field_applies(&field, SHM_LEVEL));
	}
	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++)
		ck_assert_msg(field_parse(bad[i], &field) == -ENOENT, "took '%s'", bad[i]);
}
END_TEST

START_TEST(a_kind_has_a_main_field_and_units)
{
	ck_assert_str_eq(field_main(SHM_COUNTER)->name, "sum");
	ck_assert_str_eq(field_main(SHM_PHASE)->name, "count");
	ck_assert_str_eq(field_main(SHM_GAUGE)->name, "value");
	ck_assert_ptr_null(field_main(SHM_EVENT));
	ck_assert_str_eq(field_unit_of(&field_table[FIELD_P99], SHM_PHASE, NULL), "ns");
	ck_assert_str_eq(field_unit_of(&field_table[FIELD_RATE], SHM_COUNTER, "bytes"), "bytes");
	ck_assert_ptr_null(field_unit_of(&field_table[FIELD_RATE], SHM_SAMPLER, "bytes"));
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, every_name_is_found_again);
	tcase_add_test(tests, any_percentile_is_a_field);
	tcase_add_test(tests, a_kind_has_a_main_field_and_units);
}
