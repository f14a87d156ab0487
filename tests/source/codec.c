/* tests/source/codec.c: the encoding of stored numbers, text and batches. */
#include "daemon/core/codec.h"

#include "daemon/store/pack.h"
#include "proto/bucket.h"
#include "tests/unit.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of any length, so that each size of the encoding comes up. */
static uint64_t any_number(uint64_t *seed)
{
	uint64_t bits = unit_random(seed);

	return bits >> unit_random_below(seed, 64);
}

START_TEST(the_bytes_are_those_that_stored_files_have)
{
	static const uint8_t expected[] = { 0x7f, 0xac, 0x02, 0x03, 0x01, 0xbf, 0xe0,
					    0x03, 0x03, 'h',  'i',  0x00, 0x05, 0x01 };
	struct buffer out = { 0 };

	encode_uint(&out, 127);
	encode_uint(&out, 300);
	encode_int(&out, -2);
	encode_bool(&out, true);
	encode_double(&out, 1.0);
	encode_string(&out, "hi");
	encode_wide(&out, (struct wide){ 5, -1 });
	ck_assert_uint_eq(out.size, sizeof(expected));
	ck_assert_mem_eq(out.data, expected, sizeof(expected));
	buffer_done(&out);
}
END_TEST

START_TEST(what_is_written_reads_back)
{
	struct buffer out = { 0 };
	uint64_t seed = 1, again = 1;
	struct decoder in;
	bool same = true;

	for (size_t i = 0; i < 100000; i++) {
		uint64_t number = any_number(&seed);

		encode_uint(&out, number);
		encode_int(&out, (int64_t)~number);
		encode_double(&out, (double)number / 3);
	}
	encode_int(&out, INT64_MIN);
	encode_double(&out, NAN);
	in = decoder_of(out.data, out.size);
	for (size_t i = 0; i < 100000 && same; i++) {
		uint64_t number = any_number(&again);
		volatile double third = (double)number / 3; /* Rounded, on x87 too. */

		same = decode_uint(&in) == number && decode_int(&in) == (int64_t)~number &&
		       decode_double(&in) == third;
	}
	ck_assert(same);
	ck_assert_int_eq(decode_int(&in), INT64_MIN);
	ck_assert_double_nan(decode_double(&in));
	ck_assert_int_eq(in.error, 0);
	ck_assert_uint_eq(decoder_left(&in), 0);
	buffer_done(&out);
}
END_TEST

#define DECODER(text) decoder_of(text, sizeof(text) - 1)

START_TEST(nonsense_fails_and_stays_failed)
{
	struct decoder cut = DECODER("\x80"), count = DECODER("\x03\x01\x01");
	struct decoder wide = DECODER("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02");
	struct decoder no_nul = DECODER("\x02hi\x01"), not_utf8 = DECODER("\x02\xff\0");
	struct decoder later = DECODER("\x03"), truth = DECODER("\x02");

	ck_assert(decode_uint(&cut) == 0 && cut.error == -EBADMSG);
	ck_assert(decode_uint(&wide) == 0 && wide.error == -EBADMSG);
	ck_assert(decode_count(&count) == 0 && count.error == -EBADMSG);
	ck_assert(!decode_bool(&truth) && truth.error == -EBADMSG);
	ck_assert(!*decode_string(&not_utf8) && not_utf8.error == -EBADMSG);
	ck_assert(!*decode_string(&no_nul) && no_nul.error == -EBADMSG);
	ck_assert_uint_eq(decode_uint(&no_nul), 0);
	ck_assert(decode_version(&later, 2) == 0 && later.error == -EPROTONOSUPPORT);
	ck_assert(decode_uint(&later) == 0 && later.error == -EPROTONOSUPPORT);
}
END_TEST

static void *add_item(struct batch *batch, uint32_t series, enum batch_type type, size_t size)
{
	struct batch_item *item = (struct batch_item *)((char *)batch + batch->size);

	*item = (struct batch_item){ series, (uint16_t)type, (uint16_t)(size / 8) };
	batch->size += (uint32_t)size;
	return item;
}

static void add_sample(struct batch *batch, uint32_t series, uint64_t value)
{
	struct batch_samples *samples = add_item(batch, series, BATCH_SAMPLES,
						 sizeof(*samples) + sizeof(struct batch_bucket));

	samples->count = samples->n_buckets = 1;
	samples->min = samples->max = samples->sum.lo = value;
	samples->buckets[0] = (struct batch_bucket){ shm_bucket(value), 1 };
}

static struct batch *random_batch(uint64_t *seed)
{
	struct batch *batch = calloc(1, 8192);
	struct batch_thread *thread;
	uint32_t series = 0;

	batch->size = sizeof(*batch);
	thread = add_item(batch, 0, BATCH_THREAD, sizeof(*thread));
	thread->serial = thread->threads = 1;
	memcpy(thread->name, "worker", sizeof("worker"));
	for (uint64_t n = unit_random_below(seed, 50); n > 0; n--) {
		int64_t value = (int64_t)(any_number(seed) >> 1);
		struct batch_add *add;

		series = n % 3 ? series + 1 : (uint32_t)any_number(seed) / 2 + 1;
		if (n % 5 == 0) {
			add_sample(batch, series, (uint64_t)value);
			continue;
		}
		add = add_item(batch, series, BATCH_ADD, sizeof(*add));
		add->value = n % 2 ? value : ~value;
	}
	return batch;
}

static bool items_fill(const struct buffer *batch)
{
	size_t size = sizeof(struct batch);

	for (const struct batch_item *item = NULL;
	     (item = batch_next((const void *)batch->data, item));)
		size += (size_t)item->words * 8;
	return size == batch->size;
}

START_TEST(a_batch_unpacks_to_the_same_bytes_and_damage_to_whole_items)
{
	uint64_t seed = (uint64_t)_i;
	struct batch *batch = random_batch(&seed);
	struct buffer copy = { 0 };
	uint8_t *packed = malloc(pack_bound(batch));
	size_t size = (size_t)(pack_batch(packed, batch) - packed);
	struct decoder in = decoder_of(packed, size);

	ck_assert_uint_le(size, pack_bound(batch));
	unpack_batch(&in, &copy);
	ck_assert(!in.error && copy.size == batch->size);
	ck_assert_mem_eq(copy.data, batch, batch->size);
	for (size_t i = 0; i < 100; i++) {
		packed[unit_random_below(&seed, size)] = (uint8_t)unit_random(&seed);
		in = decoder_of(packed, (size_t)unit_random_below(&seed, size + 1));
		copy.size = 0;
		unpack_batch(&in, &copy);
		ck_assert(in.error ? in.error == -EBADMSG : items_fill(&copy));
	}
	buffer_done(&copy);
	free(packed);
	free(batch);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, the_bytes_are_those_that_stored_files_have);
	tcase_add_test(tests, what_is_written_reads_back);
	tcase_add_test(tests, nonsense_fails_and_stays_failed);
	tcase_add_loop_test(tests, a_batch_unpacks_to_the_same_bytes_and_damage_to_whole_items, 0,
			    30);
}
