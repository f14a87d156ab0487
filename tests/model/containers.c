/* The table, the tree and the packed histogram, each against a plain array. */
#include "base/table.h"
#include "base/tree.h"
#include "stats/histogram.h"
#include "tests/unit.h"

#include <string.h>

#define N 2000

static struct thing {
	struct table_link link;
	struct tree_node node;
	uint64_t key;
	bool is_in;
} things[N];

START_TEST(a_table_finds_and_walks_what_is_in_it)
{
	uint64_t seed = 1;
	struct table table;
	size_t walked = 0;

	table_init(&table);
	for (int i = 0; i < 10 * N; i++) {
		size_t at = (size_t)unit_random_below(&seed, N);
		uint64_t hash = table_hash_number(&table, 0, at / 2);
		bool found = false;

		for (struct table_link *l = table_first(&table, hash); l; l = table_next(l))
			found = found || l == &things[at].link;
		ck_assert(found == things[at].is_in);
		if (found)
			table_remove(&table, &things[at].link);
		else
			table_insert(&table, &things[at].link, hash);
		things[at].is_in = !found;
	}
	for (struct table_link *l = NULL; (l = table_walk(&table, l)); walked++)
		ck_assert(CONTAINER_OF(l, struct thing, link)->is_in);
	ck_assert_uint_eq(walked, table.n);
	table_done(&table);
}
END_TEST

START_TEST(a_hash_depends_on_the_table_and_on_every_part_of_the_key)
{
	struct table one, other;

	table_init(&one);
	table_init(&other);
	ck_assert_uint_ne(table_hash_string(&one, 0, "name"), table_hash_string(&other, 0, "name"));
	ck_assert_uint_ne(table_hash_string(&one, 0, "name"), table_hash_string(&one, 1, "name"));
	ck_assert_uint_ne(table_hash(&one, 0, "a\0", 1), table_hash(&one, 0, "a\0", 2));
	ck_assert_uint_ne(table_hash_string(&one, 0, "a long name, 1"),
			  table_hash_string(&one, 0, "a long name, 2"));
}
END_TEST

static int compare(const void *key, const struct tree_node *node)
{
	return COMPARE(*(const uint64_t *)key, CONTAINER_OF(node, struct thing, node)->key);
}

START_TEST(a_tree_seeks_and_walks_in_order)
{
	struct tree tree = { 0 };
	struct tree_node *node;
	uint64_t seed = 2;

	for (int i = 0; i < 5 * N; i++) {
		size_t at = (size_t)unit_random_below(&seed, N), next;

		things[at].key = at;
		if (things[at].is_in)
			tree_remove(&tree, &things[at].node);
		else
			tree_insert(&tree, &things[at].node, &things[at].key, compare);
		things[at].is_in = !things[at].is_in;
		for (next = at; next < N && !things[next].is_in;)
			next++;
		ck_assert_ptr_eq(tree_seek(&tree, &things[at].key, compare),
				 next < N ? &things[next].node : NULL);
	}
	node = tree_first(&tree);
	for (size_t at = 0; at < N; at++)
		if (things[at].is_in) {
			ck_assert_ptr_eq(node, &things[at].node);
			node = tree_next(node);
		}
	ck_assert_ptr_null(node);
}
END_TEST

START_TEST(keys_in_order_leave_a_tree_shallow)
{
	struct tree tree = { 0 };

	for (size_t at = 0; at < N; at++) {
		things[at].key = at;
		tree_insert(&tree, &things[at].node, &things[at].key, compare);
	}
	for (size_t at = 0; at < N; at++) {
		int depth = 0;

		for (const struct tree_node *node = &things[at].node; node; node = node->parent)
			depth++;
		ck_assert_int_lt(depth, 80);
	}
}
END_TEST

START_TEST(merged_histograms_hold_the_sum_of_each_bucket)
{
	static struct batch_bucket buckets[SHM_BUCKETS];
	static uint8_t packed[HISTOGRAM_BYTES_MAX];
	static uint64_t wanted[SHM_BUCKETS];
	static struct spread spread;
	struct histogram *histogram = NULL, *loaded = NULL;
	uint64_t seed = 3;
	size_t heap = 0;

	for (int round = 0; round < 60; round++) {
		uint64_t sparseness = 1 + unit_random_below(&seed, round % 2 ? 3 : 500);
		size_t n = 0, size;

		for (uint32_t bucket = 0; bucket < SHM_BUCKETS; bucket++)
			if (unit_random_below(&seed, sparseness) == 0) {
				buckets[n] = (struct batch_bucket){
					bucket, 1 + (unit_random(&seed) >> (20 + bucket % 44))
				};
				wanted[bucket] += buckets[n++].count;
			}
		size = histogram_pack(buckets, n, packed);
		ck_assert(histogram_is_sound(packed, size));
		ck_assert_int_eq(histogram_add(&histogram, packed, size, &heap), 0);
	}
	spread_add(&spread, histogram);
	ck_assert_mem_eq(spread.counts, wanted, sizeof(wanted));
	spread_clear(&spread);
	ck_assert_int_eq(histogram_load(&loaded, histogram->bytes, histogram->size, &heap), 0);
	ck_assert_int_eq(histogram_join(&loaded, histogram, &heap), 0);
	spread_add(&spread, loaded);
	for (uint32_t bucket = 0; bucket < SHM_BUCKETS; bucket++)
		ck_assert_uint_eq(spread.counts[bucket], 2 * wanted[bucket]);
	histogram_free(&loaded, &heap);
	histogram_free(&histogram, &heap);
	ck_assert_uint_eq(heap, 0);
}
END_TEST

START_TEST(a_bucket_past_the_last_or_an_empty_one_is_not_sound)
{
	ck_assert(histogram_is_sound((const uint8_t *)"\x03\xff\x1c", 3));
	ck_assert(!histogram_is_sound((const uint8_t *)"\x03\xff\x1c\x02", 4));
	ck_assert(!histogram_is_sound((const uint8_t *)"\x02\x00", 2));
}
END_TEST

static void set_up(void)
{
	memset(things, 0, sizeof(things));
}

void unit_add(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, NULL);
	tcase_add_test(tests, a_table_finds_and_walks_what_is_in_it);
	tcase_add_test(tests, a_hash_depends_on_the_table_and_on_every_part_of_the_key);
	tcase_add_test(tests, a_tree_seeks_and_walks_in_order);
	tcase_add_test(tests, keys_in_order_leave_a_tree_shallow);
	tcase_add_test(tests, merged_histograms_hold_the_sum_of_each_bucket);
	tcase_add_test(tests, a_bucket_past_the_last_or_an_empty_one_is_not_sound);
}
