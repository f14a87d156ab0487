/* libclient/digest.c: adds up batches by series, and lays the sums out as a segment. */
#include "libclient/digest.h"

#include "base/sys.h"

#define CHAINS 1024u

/* One series of the digest. Its index is its place among them, and 0 is the state "other". */
struct sum {
	uint32_t descriptor; /* In the image. */
	uint32_t next;	     /* In its chain. */
	struct wide sum;
	uint64_t count;
	uint64_t min;
	uint64_t max;
	struct bytes buckets;
};

struct digest {
	struct bytes image;
	struct bytes sums;
	uint32_t chains[CHAINS];
	uint64_t threads;
	uint64_t pauses;
	bool has_pauses;
	bool has_failed;

	/* The segment in hand. */
	struct shm_reader *reader;
	struct bytes indexes; /* For each of its indexes, ours. */
};

static struct shm_header *header_of(const struct digest *digest)
{
	return (struct shm_header *)digest->image.data;
}

static struct sum *sum_at(const struct digest *digest, uint32_t index)
{
	return (struct sum *)digest->sums.data + index;
}

/* Adds `size` bytes, which are zero if `from` is NULL, and pads them to 8. Returns where. */
static uint32_t append(struct digest *digest, struct bytes *to, const void *from, size_t size)
{
	size_t at = to->size, padded = (size + 7) / 8 * 8;
	char *room = at + padded < SHM_SIZE_MAX ? bytes_add(to, padded) : NULL;

	digest->has_failed |= !room;
	if (room)
		memset(room, 0, padded);
	if (room && from)
		memcpy(room, from, size);
	return (uint32_t)at;
}

struct digest *digest_new(void)
{
	struct digest *digest = shm_zeroed(sizeof(*digest));

	if (digest)
		(void)append(digest, &digest->sums, NULL, sizeof(struct sum));
	return digest;
}

void digest_free(struct digest *digest)
{
	if (!digest)
		return;
	BYTES_FOREACH(struct sum, sum, &digest->sums)
		shm_free(sum->buckets.data);
	shm_free(digest->sums.data);
	shm_free(digest->image.data);
	shm_free(digest->indexes.data);
	shm_free(digest);
}

static bool is_same_series(const struct shm_descriptor *a, const struct shm_descriptor *b)
{
	return a->kind == b->kind && a->phase_kind == b->phase_kind && a->n_labels == b->n_labels &&
	       a->text_size == b->text_size && memcmp(a + 1, b + 1, a->text_size) == 0;
}

static uint32_t add_series(struct digest *digest, const struct shm_descriptor *given)
{
	uint32_t index = (uint32_t)(digest->sums.size / sizeof(struct sum)), leaf, offset;
	struct shm_descriptor *descriptor;

	digest->has_failed |= index >= SHM_SERIES;
	if (digest->has_failed)
		return 0;
	leaf = header_of(digest)->directory[index / SHM_LEAF];
	if (!leaf)
		leaf = append(digest, &digest->image, NULL, SHM_LEAF * sizeof(uint32_t));
	offset = append(digest, &digest->image, given, sizeof(*given) + given->text_size);
	(void)append(digest, &digest->sums,
		     &(struct sum){ .descriptor = offset, .min = UINT64_MAX }, sizeof(struct sum));
	if (digest->has_failed)
		return 0;
	header_of(digest)->directory[index / SHM_LEAF] = leaf;
	((uint32_t *)(digest->image.data + leaf))[index % SHM_LEAF] = offset;
	descriptor = (struct shm_descriptor *)(digest->image.data + offset);
	descriptor->handle = index;
	descriptor->life = SHM_LIFE_STEP + 1;
	descriptor->acknowledged = SHM_LIFE_STEP;
	descriptor->mismatches = 0;
	return index;
}

static uint32_t find_series(struct digest *digest, const struct shm_descriptor *given)
{
	uint64_t hash = given->kind;
	uint32_t *chain, index;

	for (size_t i = 0; i < given->text_size; i++)
		hash = shm_mix(hash, ((const unsigned char *)(given + 1))[i]);
	chain = &digest->chains[hash % CHAINS];
	for (index = *chain; index; index = sum_at(digest, index)->next)
		if (is_same_series(
			    given,
			    (const struct shm_descriptor *)(digest->image.data +
							    sum_at(digest, index)->descriptor)))
			return index;
	index = add_series(digest, given);
	if (index) {
		sum_at(digest, index)->next = *chain;
		*chain = index;
	}
	return index;
}

/* The descriptor is copied as it is, since the announcement's strings have been escaped. */
static void on_series(void *context, const struct shm_series *series)
{
	struct digest *digest = context;
	const struct shm_descriptor *given =
		segment_known(digest->reader, catalog_find(digest->reader, series->handle)->offset);
	size_t need = (shm_index(series->handle) + 1) * sizeof(uint32_t);
	struct shm_descriptor *ours;
	uint32_t index;

	if (series->kind == SHM_TAG || digest->has_failed)
		return;
	index = find_series(digest, given);
	if (need > digest->indexes.size)
		(void)append(digest, &digest->indexes, NULL, need - digest->indexes.size);
	if (digest->has_failed)
		return;
	((uint32_t *)digest->indexes.data)[shm_index(series->handle)] = index;
	ours = (struct shm_descriptor *)(digest->image.data + sum_at(digest, index)->descriptor);
	ours->options |= given->options;
	ours->mismatches += given->mismatches;
}

static struct sum *sum_of(const struct digest *digest, uint32_t handle)
{
	return sum_at(digest,
		      handle ? ((const uint32_t *)digest->indexes.data)[shm_index(handle)] : 0);
}

/* Both lists ascend. The result is built from the top down, and then moved to the start. */
static void add_buckets(struct digest *digest, struct bytes *list, const struct batch_samples *item)
{
	size_t ours = list->size / sizeof(struct batch_bucket), theirs = item->n_buckets;
	size_t all = ours + theirs, at = all;
	struct batch_bucket *buckets;

	(void)append(digest, list, NULL, theirs * sizeof(*buckets));
	if (digest->has_failed)
		return;
	buckets = (struct batch_bucket *)list->data;
	while (ours || theirs) {
		bool takes_ours = ours && (!theirs || buckets[ours - 1].bucket >
							      item->buckets[theirs - 1].bucket);
		struct batch_bucket next = takes_ours ? buckets[--ours] : item->buckets[--theirs];

		if (at < all && buckets[at].bucket == next.bucket)
			buckets[at].count += next.count;
		else
			buckets[--at] = next;
	}
	list->size = (all - at) * sizeof(*buckets);
	memmove(buckets, buckets + at, list->size);
}

static void add_thread(struct digest *digest, const struct batch_thread *thread)
{
	uint64_t end = shm_reader_identity(digest->reader)->end;

	digest->threads += thread->is_former ? 0 : thread->threads;
	/* The stay that it was in as the process ended. */
	if (thread->serial && !thread->end && !thread->is_former &&
	    thread->state != BATCH_NO_STATE && end > thread->since) {
		struct sum *state = sum_of(digest, thread->state);

		state->sum = wide_add(state->sum, wide_of_unsigned(end - thread->since));
	}
}

static void add_item(struct digest *digest, const struct batch_item *item)
{
	const struct batch_samples *samples = (const void *)item;
	const struct batch_state *state = (const void *)item;
	const struct batch_pause *pause = (const void *)item;
	struct sum *sum = sum_of(digest, item->series);

	if (item->type == BATCH_THREAD) {
		add_thread(digest, (const void *)item);
	} else if (item->type == BATCH_ADD) {
		sum->sum = wide_add(sum->sum, wide_of(((const struct batch_add *)item)->value));
	} else if (item->type == BATCH_ADD_WIDE) {
		sum->sum = wide_add(sum->sum, ((const struct batch_add_wide *)item)->value);
	} else if (item->type == BATCH_STATE) {
		sum->sum = wide_add(sum->sum, wide_of_unsigned(state->ns));
		sum->count += state->entries;
	} else if (item->type == BATCH_SAMPLES) {
		sum->sum = wide_add(sum->sum, samples->sum);
		sum->count += samples->count;
		sum->min = samples->min < sum->min ? samples->min : sum->min;
		sum->max = samples->max > sum->max ? samples->max : sum->max;
		add_buckets(digest, &sum->buckets, samples);
	} else if (item->type == BATCH_PAUSE) {
		digest->pauses +=
			pause->step == BATCH_PAUSE_WHOLE || pause->step == BATCH_PAUSE_CLOSE;
	} else if (item->type == BATCH_PAUSES_LOST) {
		digest->pauses += ((const struct batch_pauses_lost *)item)->count;
	}
	digest->has_pauses |= item->type == BATCH_PAUSE || item->type == BATCH_PAUSES_LOST;
}

static void on_batch(void *context, const struct batch *batch, const struct shm_traces *traces,
		     const struct shm_receipt *receipt)
{
	struct digest *digest = context;

	(void)traces;
	(void)receipt;
	for (const struct batch_item *item = NULL;
	     !digest->has_failed && (item = batch_next(batch, item));)
		add_item(digest, item);
}

static bool wants_no_parts(void *context, uint32_t series, uint64_t value)
{
	(void)context, (void)series, (void)value;
	return false;
}

bool digest_matches(const struct digest *digest, const char *segment, size_t size)
{
	const struct shm_header *ours = header_of(digest), *header = (const void *)segment;
	const uint32_t flags = SHM_HAS_CLOCK_OFFSET | SHM_BRIDGED;

	if ((uint64_t)header->app + SHM_APP_MAX + 1 > size ||
	    (uint64_t)header->labels + header->labels_size > size)
		return false;
	return !ours ||
	       ((ours->flags & flags) == (header->flags & flags) && ours->boot == header->boot &&
		ours->clock_offset == header->clock_offset && ours->n_labels == header->n_labels &&
		ours->labels_size == header->labels_size &&
		memcmp(digest->image.data + ours->app, segment + header->app, SHM_APP_MAX) == 0 &&
		memcmp(digest->image.data + ours->labels, segment + header->labels,
		       header->labels_size) == 0);
}

static void start_image(struct digest *digest, const char *segment)
{
	const struct shm_header *first = (const void *)segment;
	uint32_t app, labels;

	(void)append(digest, &digest->image, NULL, SHM_PAGE);
	app = append(digest, &digest->image, segment + first->app, SHM_APP_MAX + 1);
	labels = append(digest, &digest->image, segment + first->labels, first->labels_size);
	if (digest->has_failed)
		return;
	memcpy(header_of(digest), first, offsetof(struct shm_header, end));
	header_of(digest)->flags &= ~SHM_KEEPS_ALL;
	header_of(digest)->app = app;
	header_of(digest)->labels = labels;
	header_of(digest)->n_folded = header_of(digest)->n_crashed = 0;
}

static void add_header(struct shm_header *ours, const struct shm_header *header,
		       const uint64_t *drops)
{
	uint64_t end = header->end > header->start ? header->end : header->start;

	if (header->start < ours->start) {
		ours->start = header->start;
		ours->start_real = header->start_real;
	}
	ours->end = end > ours->end ? end : ours->end;
	ours->n_folded += header->n_folded ? header->n_folded : 1;
	ours->n_crashed += header->n_folded ? header->n_crashed : !header->end;
	for (size_t i = 0; i < SHM_DROPS; i++)
		ours->drops[i] += drops[i];
}

bool digest_add(struct digest *digest, const char *segment, size_t size)
{
	struct shm_sink sink = { on_series, on_batch, digest };
	struct shm_drained drained;
	char why[SHM_WHY_SIZE];

	if (!header_of(digest))
		start_image(digest, segment);
	if (digest->has_failed ||
	    shm_reader_open_memory(segment, size, SHM_INSPECT, &digest->reader, why) < 0)
		return false;
	add_header(header_of(digest), (const void *)segment,
		   shm_reader_identity(digest->reader)->drops);
	shm_reader_choose_parts(digest->reader, wants_no_parts);
	if (shm_reader_names(digest->reader, &sink) < 0 ||
	    shm_reader_drain(digest->reader, SHM_DRAIN_DEAD, 0, &sink, &drained) < 0)
		digest->has_failed = true;
	shm_reader_close(digest->reader);
	return !digest->has_failed;
}

#define ITEM(series, type, size) ((struct batch_item){ series, type, (uint16_t)((size) / 8) })

static void put_sum(struct digest *digest, uint32_t index)
{
	const struct sum *sum = sum_at(digest, index);
	enum shm_kind kind =
		index ? ((struct shm_descriptor *)(digest->image.data + sum->descriptor))->kind
		      : SHM_STATE;
	struct batch_add_wide add = { ITEM(index, BATCH_ADD_WIDE, sizeof(add)), sum->sum };
	struct batch_state state = { ITEM(index, BATCH_STATE, sizeof(state)), sum->sum.lo,
				     sum->count };
	struct batch_samples samples = {
		.item = ITEM(index, BATCH_SAMPLES, sizeof(samples) + sum->buckets.size),
		.count = sum->count,
		.min = sum->min,
		.max = sum->max,
		.sum = sum->sum,
		.n_buckets = (uint32_t)(sum->buckets.size / sizeof(struct batch_bucket)),
	};

	if (!sum->count && !sum->sum.lo && !sum->sum.hi)
		return;
	if (kind == SHM_STATE) {
		(void)append(digest, &digest->image, &state, sizeof(state));
	} else if (shm_takes_samples(kind)) {
		(void)append(digest, &digest->image, &samples, sizeof(samples));
		(void)append(digest, &digest->image, sum->buckets.data, sum->buckets.size);
	} else {
		(void)append(digest, &digest->image, &add, sizeof(add));
	}
}

struct shm_header *digest_finish(struct digest *digest)
{
	uint64_t start = header_of(digest)->start, end = header_of(digest)->end;
	struct batch_thread threads = { ITEM(0, BATCH_THREAD, sizeof(threads)), .start = start,
					.end = end, .threads = (uint32_t)digest->threads };
	struct batch_pauses_lost pauses = { ITEM(0, BATCH_PAUSES_LOST, sizeof(pauses)),
					    digest->pauses, start, end };
	uint32_t offset = append(digest, &digest->image, NULL,
				 sizeof(struct shm_digest) + sizeof(struct batch));
	struct shm_digest *head;

	(void)append(digest, &digest->image, &threads, sizeof(threads));
	for (uint32_t i = 0; i < digest->sums.size / sizeof(struct sum); i++)
		put_sum(digest, i);
	if (digest->has_pauses)
		(void)append(digest, &digest->image, &pauses, sizeof(pauses));
	if (digest->has_failed)
		return NULL;
	head = (struct shm_digest *)(digest->image.data + offset);
	head->size = ((struct batch *)(head + 1))->size =
		(uint32_t)(digest->image.size - offset - sizeof(*head));
	header_of(digest)->digest = offset;
	header_of(digest)->used = (uint32_t)digest->image.size;
	return header_of(digest);
}
