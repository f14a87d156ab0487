#include "stats/histogram.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BILLION 1000000000u

struct packer {
	uint8_t *next;
	uint32_t bucket; /* The one that follows with no skip. */
};

struct unpacker {
	const uint8_t *next;
	const uint8_t *end;
	uint32_t bucket; /* SHM_BUCKETS after the last. */
	uint64_t count;
};

static inline void put_number(struct packer *packer, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*packer->next++ = (uint8_t)(number | 0x80);
	*packer->next++ = (uint8_t)number;
}

static inline void pack(struct packer *packer, uint32_t bucket, uint64_t count)
{
	put_number(packer, count << 1 | (bucket != packer->bucket));
	if (bucket != packer->bucket)
		put_number(packer, bucket - packer->bucket);
	packer->bucket = bucket + 1;
}

static inline uint64_t get_number(struct unpacker *unpacker)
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

static inline void unpack(struct unpacker *unpacker)
{
	uint64_t number;

	if (unpacker->next == unpacker->end) {
		unpacker->bucket = SHM_BUCKETS;
		return;
	}
	number = get_number(unpacker);
	unpacker->count = number >> 1;
	unpacker->bucket += 1 + (number & 1 ? (uint16_t)get_number(unpacker) : 0u);
}

static struct unpacker unpack_first(const uint8_t *bytes, size_t size)
{
	struct unpacker unpacker = { bytes, bytes + size, UINT32_MAX, 0 };

	unpack(&unpacker);
	return unpacker;
}

size_t histogram_pack(const struct batch_bucket *buckets, size_t n_buckets,
		      uint8_t ret[HISTOGRAM_BYTES_MAX])
{
	struct packer packer = { ret, 0 };

	for (size_t i = 0; i < n_buckets; i++)
		pack(&packer, (uint32_t)buckets[i].bucket, count_sum(buckets[i].count, 0));
	return (size_t)(packer.next - ret);
}

bool histogram_is_sound(const uint8_t *bytes, size_t size)
{
	struct unpacker unpacker = { bytes, bytes + size, UINT32_MAX, 0 };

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
	struct unpacker a = unpack_first(a_bytes, a_size), b = unpack_first(b_bytes, b_size);
	struct packer packer = { ret, 0 };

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

int histogram_add(struct histogram **histogram, const uint8_t *bytes, size_t size, size_t *heap)
{
	uint8_t merged[HISTOGRAM_BYTES_MAX];
	struct histogram *old = *histogram, *grown;
	size_t held = old ? sizeof(*old) + old->size : 0;

	if (old) {
		size = histogram_merge(old->bytes, old->size, bytes, size, merged);
		bytes = merged;
	}
	grown = realloc(old, sizeof(*grown) + size);
	if (!grown)
		return -ENOMEM;
	grown->size = (uint32_t)size;
	memcpy(grown->bytes, bytes, size);
	*heap += sizeof(*grown) + size - held;
	*histogram = grown;
	return 0;
}

void histogram_free(struct histogram **histogram, size_t *heap)
{
	if (*histogram)
		*heap -= sizeof(**histogram) + (*histogram)->size;
	free(*histogram);
	*histogram = NULL;
}

void spread_add(struct spread *spread, const struct histogram *histogram)
{
	uint64_t total = spread->total;
	struct unpacker unpacker;
	uint32_t last = 0;

	if (!histogram)
		return;
	unpacker = unpack_first(histogram->bytes, histogram->size);
	if (spread->total == 0 || unpacker.bucket < spread->low)
		spread->low = unpacker.bucket;
	/* No bucket can overflow before the total does, and then it is of no use. */
	for (; unpacker.bucket < SHM_BUCKETS; unpack(&unpacker)) {
		spread->counts[unpacker.bucket] += unpacker.count;
		total = count_sum(total, unpacker.count);
		last = unpacker.bucket;
	}
	spread->total = total;
	if (last >= spread->high)
		spread->high = last + 1;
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
