/* tests/trace/formats.c: the numbers and slices of the output formats. */
#include "base/digits.h"
#include "ctl/trace/nesting.h"
#include "ctl/trace/output.h"
#include "tests/unit.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

START_TEST(integers_are_as_printf_writes_them)
{
	uint64_t seed = 1;

	for (int i = 0; i < 100000; i++) {
		uint64_t value = i < 3 ? (UINT64_C(1) << 63) * (uint64_t)i - (i == 2)
				       : unit_random(&seed) >> i % 64;
		char ours[2 * DIGITS_MAX], theirs[2 * DIGITS_MAX];

		*digits_int(digits_uint(ours, value), (int64_t)-value) = '\0';
		(void)sprintf(theirs, "%" PRIu64 "%" PRId64, value, (int64_t)-value);
		if (strcmp(ours, theirs) != 0)
			ck_abort_msg("%s is not %s", ours, theirs);
	}
}
END_TEST

static double random_real(uint64_t *seed, int kind)
{
	uint64_t bits = unit_random(seed);
	int exponent = (int)unit_random_below(seed, 80) - 24;
	double real;

	switch (kind) {
	case 0:
		memcpy(&real, &bits, sizeof(real));
		return isfinite(real) ? real : 0;
	case 1:
		return nextafter(ldexp(1, exponent),
				 bits % 2 ? 0 : ldexp(1, exponent + (int)(bits % 4 / 2)));
	case 2:
		return (double)(bits % 100000) / pow(10, exponent % 10);
	default:
		return ldexp((double)(int64_t)bits, exponent - 63);
	}
}

START_TEST(reals_read_back_as_the_same_double)
{
	uint64_t seed = 2;

	for (int i = 0; i < 300000; i++) {
		double value = random_real(&seed, i % 8);
		char text[DIGITS_MAX + 1];

		*digits_real(text, value) = '\0';
		if (strtod(text, NULL) != value || !strpbrk(text, ".e"))
			ck_abort_msg("%s is not %.17g", text, value);
	}
}
END_TEST

START_TEST(reals_have_no_needless_digits)
{
	static const char *const texts[] = {
		"0.0",
		"-0.0",
		"0.1",
		"0.5",
		"4096.0",
		"123.456",
		"0.00001",
		"-0.0025",
		"1e+300",
		"2.5e-07",
		"0.3333333333333333",
		"0.30000000000000004",
	};

	for (size_t i = 0; i < sizeof(texts) / sizeof(texts[0]); i++) {
		char text[DIGITS_MAX + 1];

		*digits_real(text, strtod(texts[i], NULL)) = '\0';
		ck_assert_str_eq(text, texts[i]);
	}
}
END_TEST

static bool cross(struct nesting_span a, struct nesting_span b)
{
	return (a.start < b.start && b.start < a.end && a.end < b.end) ||
	       (b.start < a.start && a.start < b.end && b.end < a.end);
}

START_TEST(a_track_takes_exactly_the_slices_that_nest)
{
	uint64_t seed = 3, refused = 0;

	for (int round = 0; round < 500; round++) {
		struct nesting_span taken[60], slice = { .end = 100 };
		struct nesting nesting = { 0 };
		size_t n = 0;

		for (size_t i = 0; i < 60; i++) {
			bool crosses = false;

			slice.end += 1 + unit_random_below(&seed, 6);
			slice.start = slice.end - unit_random_below(&seed, i % 5 ? 5 : 60);
			for (size_t j = 0; j < n; j++)
				crosses |= cross(taken[j], slice);
			if (nesting_admit(&nesting, slice.start, slice.end) == crosses)
				ck_abort_msg("round %d, slice %zu", round, i);
			if (!crosses)
				taken[n++] = slice;
			refused += crosses;
		}
		nesting_done(&nesting);
	}
	ck_assert_uint_gt(refused, 1000);
}
END_TEST

START_TEST(a_long_phase_holds_any_number_of_short_ones_in_bounded_memory)
{
	struct nesting nesting = { 0 };
	int admitted = 0;

	for (uint64_t i = 1; i <= 100000; i++)
		admitted += nesting_admit(&nesting, 10 * i, 10 * i + 5);
	ck_assert_int_eq(admitted, 100000);
	ck_assert_uint_le(BUFFER_COUNT(&nesting.spans, struct nesting_span), 4096);
	ck_assert(!nesting_admit(&nesting, 12, 2000000));
	ck_assert(nesting_admit(&nesting, 1, 2000000));
	nesting_done(&nesting);
}
END_TEST

/* `words` are those of a phase's record that follow its head. */
static void add_phase(struct trace_output *output, int32_t tid, const char *thread,
		      const uint64_t *words, uint16_t n_words)
{
	static const struct definition definition = { .kind = SHM_PHASE, .selected = 1 };
	struct chunk chunk = { .process = 1, .thread = (uint64_t)tid - 10, .pid = 10, .tid = tid };
	struct chunk_series series = { .definition = &definition, .name = "job" };
	struct chunk_view view = { &chunk, { "app", "", thread, "", "" }, &series };
	struct shm_trace *record = calloc(1, sizeof(*record) + n_words * sizeof(*words));

	series.shape.n_fields = (uint32_t)definition_fields(&definition, NULL, &series.fields);
	record->type = SHM_TRACE_PHASE;
	record->words = RECORD_HEAD_WORDS + n_words;
	record->time = words[1];
	memcpy(record->payload, words, n_words * sizeof(*words));
	output_add(output, &view, record);
	free(record);
}

START_TEST(a_timer_that_another_thread_ends_is_on_neither_track)
{
	FILE *file = tmpfile();
	struct trace_output output = { .format = &format_perfetto, .fd = fileno(file) };
	const char *begin_thread, *end_thread, *phase;
	int begin_tid, end_tid, tid;
	json_t *trace, *events;

	ck_assert_int_eq(output_open(&output), 0);
	add_phase(&output, 11, "producer", (uint64_t[]){ 1000, 2000 }, 2);
	add_phase(&output, 12, "consumer", (uint64_t[]){ 3000, 54000, 1, 11 }, 4);
	ck_assert_int_eq(output_close(&output, 60000), 0);
	rewind(file);
	trace = json_loadf(file, 0, NULL);
	events = json_object_get(trace, "traceEvents");
	/* Two names and a slice for the first thread, two names for the second, and the two ends.
	 */
	ck_assert_uint_eq(json_array_size(events), 7);
	ck_assert_int_eq(json_unpack(json_array_get(events, 5), "{ss si s{si ss si ss}}", "ph",
				     &phase, "tid", &tid, "args", "begin_tid", &begin_tid,
				     "begin_thread", &begin_thread, "end_tid", &end_tid,
				     "end_thread", &end_thread),
			 0);
	ck_assert(strcmp(phase, "b") == 0 && tid == 11 && begin_tid == 11 && end_tid == 12);
	ck_assert_str_eq(begin_thread, "producer");
	ck_assert_str_eq(end_thread, "consumer");
	ck_assert_int_eq(
		json_unpack(json_array_get(events, 6), "{ss si}", "ph", &phase, "tid", &tid), 0);
	ck_assert(strcmp(phase, "e") == 0 && tid == 12);
	json_decref(trace);
	ck_assert_int_eq(fclose(file), 0);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, integers_are_as_printf_writes_them);
	tcase_add_test(tests, reals_read_back_as_the_same_double);
	tcase_add_test(tests, reals_have_no_needless_digits);
	tcase_add_test(tests, a_track_takes_exactly_the_slices_that_nest);
	tcase_add_test(tests, a_long_phase_holds_any_number_of_short_ones_in_bounded_memory);
	tcase_add_test(tests, a_timer_that_another_thread_ends_is_on_neither_track);
}
