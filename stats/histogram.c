/* Packs, adds and reads histograms. */
#include "stats/histogram.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BILLION 1000000000u
#define SPARE_BYTES 64
#define SLACK_WHILE_NEW 8192
#define SLACK_LATER 256

struct bucket_packer {
	uint8_t *next;
	uint32_t bucket; /* The one that follows with no skip. */
};

struct bucket_unpacker {
	const uint8_t *next;
	const uint8_t *end;
	uint32_t bucket; /* SHM_BUCKETS after the last. */
	uint64_t count;
};

static inline void put_number(struct bucket_packer *packer, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*packer->next++ = (uint8_t)(number | 0x80);
	*packer->next++ = (uint8_t)number;
}

static inline void pack(struct bucket_packer *packer, uint32_t bucket, uint64_t count)
{
	bool skips = bucket != packer->bucket;

	/* The usual case, with no branch on `skips`, which cannot be predicted. */
	if ((count << 1 | (bucket - packer->bucket)) < 0x80) {
		packer->next[0] = (uint8_t)(count << 1 | skips);
		packer->next[1] = (uint8_t)(bucket - packer->bucket);
		packer->next += 1 + skips;
		packer->bucket = bucket + 1;
		return;
	}
	put_number(packer, count << 1 | skips);
	if (skips)
		put_number(packer, bucket - packer->bucket);
	packer->bucket = bucket + 1;
}

static inline uint64_t get_number(struct bucket_unpacker *unpacker)
{
	uint64_t number = 0;

	if (unpacker->next < unpacker->end && *unpacker->next < 0x80)
		return *unpacker->next++;
	for (unsigned shift = 0; unpacker->next < unpacker->end && shift < 64; shift += 7) {
		uint8_t byte = *unpacker->next++;

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return number;
}

static inline void unpack(struct bucket_unpacker *unpacker)
{
	uint64_t number;

	/* As in pack(). */
	if (unpacker->end - unpacker->next >= 2 && (unpacker->next[0] | unpacker->next[1]) < 0x80) {
		uint32_t skips = unpacker->next[0] & 1u;

		unpacker->count = unpacker->next[0] >> 1;
		unpacker->bucket += 1 + skips * unpacker->next[1];
		unpacker->next += 1 + skips;
		return;
	}
	if (unpacker->next == unpacker->end) {
		unpacker->bucket = SHM_BUCKETS;
		return;
	}
	number = get_number(unpacker);
	unpacker->count = number >> 1;
	unpacker->bucket += 1 + (number & 1 ? (uint16_t)get_number(unpacker) : 0u);
}

static struct bucket_unpacker unpack_first(const uint8_t *bytes, size_t size)
{
	struct bucket_unpacker unpacker = { bytes, bytes + size, UINT32_MAX, 0 };

	unpack(&unpacker);
	return unpacker;
}

size_t histogram_pack(const struct batch_bucket *buckets, size_t n_buckets,
		      uint8_t ret[HISTOGRAM_BYTES_MAX])
{
	struct bucket_packer packer = { ret, 0 };

	for (size_t i = 0; i < n_buckets; i++)
		pack(&packer, (uint32_t)buckets[i].bucket, count_sum(buckets[i].count, 0));
	return (size_t)(packer.next - ret);
}

bool histogram_is_sound(const uint8_t *bytes, size_t size)
{
	struct bucket_unpacker unpacker = { bytes, bytes + size, UINT32_MAX, 0 };

	while (unpacker.next < unpacker.end) {
		unpack(&unpacker);
		if (unpacker.bucket >= SHM_BUCKETS || unpacker.count == 0)
			return false;
	}
	return size <= HISTOGRAM_BYTES_MAX;
}

size_t histogram_merge(const uint8_t *a_bytes, size_t a_size, const uint8_t *b_bytes, size_t b_size,
		       uint8_t ret[HISTOGRAM_BYTES_MAX])
{
	struct bucket_unpacker a = unpack_first(a_bytes, a_size), b = unpack_first(b_bytes, b_size);
	struct bucket_packer packer = { ret, 0 };

	while (a.bucket < SHM_BUCKETS || b.bucket < SHM_BUCKETS) {
		uint32_t bucket = a.bucket < b.bucket ? a.bucket : b.bucket;
		uint64_t count = 0;

		if (a.bucket == bucket) {
			count = a.count;
			unpack(&a);
		}
		if (b.bucket == bucket) {
			count = count_sum(count, b.count);
			unpack(&b);
		}
		pack(&packer, bucket, count);
	}
	return (size_t)(packer.next - ret);
}

static size_t run_size(const uint8_t *bytes, size_t size)
{
	const uint8_t *end = memchr(bytes, 0, size);

	return end ? (size_t)(end - bytes) : size;
}

/* Keeps its first `keep` bytes, and puts these after them as another run. */
static int put(struct histogram **histogram, size_t keep, const uint8_t *bytes, size_t size,
	       size_t *heap)
{
	size_t at = keep + (keep > 0),
	       held = *histogram ? sizeof(**histogram) + (*histogram)->capacity : 0;
	struct histogram *grown = *histogram;

	if (keep == 0 || at + size > grown->capacity) {
		size_t capacity = keep > 0 ? (at + size) / 2 * 3 + SPARE_BYTES : size;

		grown = realloc(grown, sizeof(*grown) + capacity);
		if (!grown)
			return -ENOMEM;
		grown->capacity = (uint32_t)capacity;
		*heap += sizeof(*grown) + capacity - held;
	}
	if (keep > 0)
		grown->bytes[keep] = 0;
	else
		grown->first_size = (uint32_t)run_size(bytes, size);
	memcpy(grown->bytes + at, bytes, size);
	grown->size = (uint32_t)(at + size);

	*histogram = grown;
	return 0;
}

static void spread_add_runs(struct spread *spread, const uint8_t *bytes, size_t size)
{
	uint64_t total = spread->total;

	for (size_t at = 0, n; at < size; at += n + 1) {
		struct bucket_unpacker unpacker =
			unpack_first(bytes + at, n = run_size(bytes + at, size - at));
		uint32_t last = 0;

		if (total == 0 || unpacker.bucket < spread->low)
			spread->low = unpacker.bucket;
		/* No bucket can overflow before the total does, and then it is of no use. */
		for (; unpacker.bucket < SHM_BUCKETS; unpack(&unpacker)) {
			spread->counts[unpacker.bucket] += unpacker.count;
			total = count_sum(total, unpacker.count);
			last = unpacker.bucket;
		}
		if (last >= spread->high)
			spread->high = last + 1;
	}
	spread->total = total;
}

size_t spread_pack(const struct spread *spread, uint8_t ret[HISTOGRAM_BYTES_MAX])
{
	struct bucket_packer packer = { ret, 0 };

	for (uint32_t bucket = spread->low; bucket < spread->high; bucket++)
		if (spread->counts[bucket] > 0)
			pack(&packer, bucket, count_sum(spread->counts[bucket], 0));
	return (size_t)(packer.next - ret);
}

static size_t merge_runs(const struct histogram *old, const uint8_t *bytes, size_t size,
			 uint8_t ret[HISTOGRAM_BYTES_MAX])
{
	struct spread spread = { 0 };

	spread_add_runs(&spread, old->bytes, old->size);
	spread_add_runs(&spread, bytes, size);
	return spread_pack(&spread, ret);
}

/* Runs may be appended until they are `slack` bytes longer than the first. */
static int add(struct histogram **histogram, const uint8_t *bytes, size_t size, size_t slack,
	       size_t *heap)
{
	const struct histogram *old = *histogram;
	uint8_t merged[HISTOGRAM_BYTES_MAX];
	bool are_alike;

	if (size == 0)
		return 0;
	if (!old)
		return put(histogram, 0, bytes, size, heap);
	are_alike = old->size == old->first_size && old->size < 2 * size &&
		    run_size(bytes, size) == size;
	if (!are_alike && old->size + size < 2 * (size_t)old->first_size + slack)
		return put(histogram, old->size, bytes, size, heap);
	size = are_alike ? histogram_merge(old->bytes, old->size, bytes, size, merged)
			 : merge_runs(old, bytes, size, merged);
	return put(histogram, 0, merged, size, heap);
}

int histogram_add(struct histogram **histogram, const uint8_t *bytes, size_t size, size_t *heap)
{
	return add(histogram, bytes, size, SLACK_WHILE_NEW, heap);
}

int histogram_join(struct histogram **histogram, const struct histogram *more, size_t *heap)
{
	return more ? add(histogram, more->bytes, more->size, SLACK_LATER, heap) : 0;
}

int histogram_load(struct histogram **histogram, const uint8_t *bytes, size_t size, size_t *heap)
{
	for (size_t at = 0, n; at < size; at += n + 1) {
		n = run_size(bytes + at, size - at);
		if (n == 0 || !histogram_is_sound(bytes + at, n))
			return -EBADMSG;
	}
	return size <= 4 * HISTOGRAM_BYTES_MAX ? histogram_add(histogram, bytes, size, heap)
					       : -EBADMSG;
}

void histogram_free(struct histogram **histogram, size_t *heap)
{
	if (*histogram)
		*heap -= sizeof(**histogram) + (*histogram)->capacity;
	free(*histogram);
	*histogram = NULL;
}

void spread_add(struct spread *spread, const struct histogram *histogram)
{
	if (histogram)
		spread_add_runs(spread, histogram->bytes, histogram->size);
}

void spread_join(struct spread *spread, const struct spread *more)
{
	if (more->total == 0)
		return;
	if (spread->total == 0 || more->low < spread->low)
		spread->low = more->low;
	if (more->high > spread->high)
		spread->high = more->high;
	spread->total = count_sum(spread->total, more->total);
	for (uint32_t bucket = more->low; bucket < more->high; bucket++)
		spread->counts[bucket] += more->counts[bucket];
}

void spread_clear(struct spread *spread)
{
	if (spread->total > 0)
		memset(&spread->counts[spread->low], 0,
		       (spread->high - spread->low) * sizeof(spread->counts[0]));
	spread->total = 0;
	spread->low = spread->high = 0;
}

/* The least rank, from 1, that has this share of the samples at or below it. */
static uint64_t rank_of(uint64_t total, uint32_t billionths)
{
	return total / BILLION * billionths +
	       (total % BILLION * billionths + BILLION - 1) / BILLION;
}

void spread_percentiles_of(const struct spread *spread, uint64_t min, uint64_t max,
			   const uint32_t *billionths, size_t n, uint64_t *ret)
{
	uint32_t bucket = spread->low;
	uint64_t reached = spread->counts[bucket];

	for (size_t i = 0; i < n; i++) {
		uint64_t rank = rank_of(spread->total, billionths[i]), low, middle;

		while (reached < rank && bucket + 1 < spread->high)
			reached = count_sum(reached, spread->counts[++bucket]);
		low = shm_bucket_low(bucket);
		middle = low + (shm_bucket_high(bucket) - low + 1) / 2;
		if (rank == spread->total || middle > max)
			ret[i] = max;
		else
			ret[i] = rank == 1 || middle < min ? min : middle;
	}
}
