/* shm/samples.c: makes items of a slot's samples: the words of its log, and its histograms. */
#include "shm/drain.h"

#define VALUE_MASK ((UINT64_C(1) << SHM_SAMPLE_BITS) - 1)

/* Adds an item that buckets can follow, and returns its place in the batch. */
static size_t begin_item(struct drain *drain)
{
	size_t place = drain->batch.size;

	(void)drain_add(drain, &drain->batch, sizeof(struct batch_samples));
	return place;
}

static void add_bucket(struct drain *drain, uint32_t bucket, uint64_t count)
{
	*(struct batch_bucket *)drain_add(drain, &drain->batch, sizeof(struct batch_bucket)) =
		(struct batch_bucket){ bucket, count };
}

static void end_item(struct drain *drain, size_t place, uint32_t series, struct batch_samples *item)
{
	size_t size = drain->batch.size - place;

	item->item = (struct batch_item){ series, BATCH_SAMPLES, (uint16_t)(size / 8) };
	item->n_buckets = (uint32_t)((size - sizeof(*item)) / sizeof(struct batch_bucket));
	if (!drain->is_out_of_memory)
		*(struct batch_samples *)(drain->batch.data + place) = *item;
}

/* ---- The log ---- */

/* Neither loop branches on a value, since wide values cannot be predicted. */
static void add_values(struct drain *drain, uint32_t series, const uint64_t *values, size_t count)
{
	struct batch_samples item = { .count = count, .min = UINT64_MAX };
	/* By octave, a bit for each bucket that is not empty. Both are left all 0. */
	uint64_t *counts = drain->counts, *buckets = counts + SHM_BUCKETS, octaves = 0;
	size_t place = begin_item(drain), most = count < SHM_BUCKETS ? count : SHM_BUCKETS;
	struct batch_bucket *out = bytes_add(&drain->batch, most * sizeof(*out));

	drain->is_out_of_memory |= !out;
	if (!out)
		return;
	for (size_t i = 0; i < count; i++) {
		uint32_t bucket = shm_bucket(values[i]), octave = bucket / SHM_OCTAVE_BUCKETS;

		item.min = values[i] < item.min ? values[i] : item.min;
		item.max = values[i] > item.max ? values[i] : item.max;
		item.sum = wide_add(item.sum, wide_of_unsigned(values[i]));
		counts[bucket]++;
		buckets[octave] |= UINT64_C(1) << bucket % SHM_OCTAVE_BUCKETS;
		octaves |= UINT64_C(1) << octave;
	}
	while (octaves) {
		uint32_t octave = (uint32_t)__builtin_ctzll(octaves);
		uint64_t left = buckets[octave];
		uint32_t bucket = octave * SHM_OCTAVE_BUCKETS + (uint32_t)__builtin_ctzll(left);

		*out++ = (struct batch_bucket){ bucket, counts[bucket] };
		counts[bucket] = 0;
		buckets[octave] = left &= left - 1;
		octaves &= octaves - (left == 0);
	}
	drain->batch.size = (size_t)((char *)out - drain->batch.data);
	end_item(drain, place, series, &item);
}

/* Drops the stray words, and counts the rest by series, in `scratch`. Returns how many are left. */
static size_t count_words(struct drain *drain, uint64_t *words, size_t count, uint32_t *indexes,
			  size_t *n_indexes)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		if (!catalog_word_series(drain->reader, words[i])) {
			drain->result.stray++;
			continue;
		}
		if ((*catalog_scratch(drain->reader, shm_word_index(words[i])))++ == 0)
			indexes[(*n_indexes)++] = shm_word_index(words[i]);
		words[kept++] = words[i];
	}
	return kept;
}

/* A counting sort by series. */
void samples_read_words(struct drain *drain)
{
	const struct shm_reader *reader = drain->reader;
	uint64_t *words = (uint64_t *)drain->words.data, *values;
	size_t count = drain->words.size / sizeof(*words), n_indexes = 0;
	uint32_t *indexes, end = 0;

	if (count == 0)
		return;
	(void)drain_catch_up(drain);
	drain->values.size = drain->indexes.size = 0;
	values = bytes_add(&drain->values, count * sizeof(*values));
	indexes = bytes_add(&drain->indexes, count * sizeof(*indexes));
	if (!drain->counts)
		drain->counts = shm_zeroed((SHM_BUCKETS + SHM_OCTAVES) * sizeof(*drain->counts));
	drain->is_out_of_memory |= !values || !indexes || !drain->counts;
	if (!values || !indexes || !drain->counts)
		return;
	count = count_words(drain, words, count, indexes, &n_indexes);
	for (size_t i = 0; i < n_indexes; i++) {
		uint32_t *scratch = catalog_scratch(reader, indexes[i]);

		end += *scratch;
		*scratch = end - *scratch;
	}
	for (size_t i = 0; i < count; i++)
		values[(*catalog_scratch(reader, shm_word_index(words[i])))++] =
			words[i] & VALUE_MASK;
	for (uint32_t i = 0, start = 0; i < n_indexes; i++, start = end) {
		struct known_leaf *leaf = catalog_leaf(reader, indexes[i]);

		end = leaf->scratch[indexes[i] % SHM_LEAF];
		leaf->scratch[indexes[i] % SHM_LEAF] = 0;
		add_values(drain, leaf->handles[indexes[i] % SHM_LEAF], values + start,
			   end - start);
	}
}

/* ---- Histograms ---- */

/* What a bucket has gained. */
struct gain {
	uint32_t bucket;
	uint64_t count;
	struct wide distances; /* From its low bound. */
};

struct gains {
	struct batch_samples *item;
	struct gain lowest, highest;
};

/* Reads a bucket's word together with the copy that it names. Copies only ever rise. */
static bool read_spilled(const shm_u64 *written, const struct shm_spill *spill, uint64_t *word,
			 struct shm_spilled *spilled)
{
	for (int i = 0; i < SHM_TRIES; i++) {
		uint64_t which = *word & 1;
		const struct shm_spilled *copy = &spill->copies[which];

		*spilled = (struct shm_spilled){ shm_acquire(&copy->count),
						 shm_acquire(&copy->widths) };
		*word = shm_acquire(written);
		if ((*word & 1) == which && shm_acquire(&copy->count) == spilled->count &&
		    shm_acquire(&copy->widths) == spilled->widths)
			return true;
	}
	return false;
}

static struct gain take_bucket(struct drain *drain, struct shm_octave *octave,
			       struct shm_spill *spill, uint32_t bucket, uint64_t word)
{
	uint32_t at = bucket % SHM_OCTAVE_BUCKETS;
	uint64_t unit = shm_bucket_unit(bucket), taken = drain_taken(drain, &octave->taken[at]);
	struct gain gain = { .bucket = bucket };
	struct shm_spilled spilled;

	if (!spill) {
		gain.count = (word - taken) / unit;
		gain.distances = wide_of_unsigned((word - taken) % unit / 2);
	} else if (read_spilled(&octave->written[at], spill, &word, &spilled)) {
		gain.count = drain_rise(drain, spilled.count, &spill->taken.count) + word / unit -
			     taken / unit;
		gain.distances = wide_add(
			wide_multiply(drain_rise(drain, spilled.widths, &spill->taken.widths),
				      UINT64_C(1) << shm_bucket_shift(bucket)),
			wide_of((int64_t)(word % unit / 2) - (int64_t)(taken % unit / 2)));
	} else {
		return gain;
	}
	if (word != taken)
		drain_mark(drain, &octave->taken[at], word);
	return gain;
}

static bool add_gain(struct drain *drain, struct gains *gains, const struct gain *gain)
{
	struct batch_samples *item = gains->item;
	struct wide most =
		wide_multiply(gain->count, (UINT64_C(1) << shm_bucket_shift(gain->bucket)) - 1);

	if (gain->count > INT64_MAX - item->count || gain->distances.hi < 0 ||
	    wide_sub(most, gain->distances).hi < 0)
		return false;
	if (!item->count)
		gains->lowest = *gain;
	gains->highest = *gain;
	item->count += gain->count;
	item->sum = wide_add(wide_add(item->sum, gain->distances),
			     wide_multiply(gain->count, shm_bucket_low(gain->bucket)));
	add_bucket(drain, gain->bucket, gain->count);
	return true;
}

static bool read_octave(struct drain *drain, const struct shm_histogram *histogram, uint32_t number,
			struct gains *gains)
{
	uint32_t offset = shm_acquire(&histogram->octaves[number]);
	uint64_t words[SHM_OCTAVE_BUCKETS];
	struct shm_spill *spills = NULL;
	struct shm_octave *octave;

	if (!offset)
		return true;
	octave = segment_at(drain->reader, offset, sizeof(*octave), "a histogram");
	if (!octave || !segment_visit(drain->reader, offset, 2 * sizeof(words), "a histogram"))
		return false;
	for (uint32_t i = 0; i < SHM_OCTAVE_BUCKETS; i++)
		words[i] = shm_acquire(&octave->written[i]);
	/* Only now, since a word that has spilled has its room first. */
	offset = shm_acquire(&histogram->spills[number]);
	if (offset)
		spills = segment_visit(drain->reader, offset, SHM_OCTAVE_BUCKETS * sizeof(*spills),
				       "a histogram");
	for (uint32_t i = 0; i < SHM_OCTAVE_BUCKETS && !drain->reader->error; i++) {
		struct gain gain;

		if (!spills && words[i] == drain_taken(drain, &octave->taken[i]))
			continue;
		gain = take_bucket(drain, octave, spills ? &spills[i] : NULL,
				   number * SHM_OCTAVE_BUCKETS + i, words[i]);
		if (gain.count && !add_gain(drain, gains, &gain))
			return false;
	}
	return true;
}

/* The mean of a bucket's samples, which for one sample is its value. */
static uint64_t mean_of(const struct gain *gain)
{
	return shm_bucket_low(gain->bucket) + wide_divide(gain->distances, gain->count);
}

/*
 * The range is widened before a sample counts, and emptied after the buckets are read. So it may be
 * wider than they are, by a sample that counts next time or, if its thread was killed, never. And
 * it may be narrower, if a sample came between the two steps; the mean of its bucket then stands
 * in.
 */
static void set_extremes(const struct drain *drain, const struct gains *gains,
			 struct shm_range range)
{
	const struct gain *lowest = &gains->lowest, *highest = &gains->highest;
	struct batch_samples *item = gains->item;

	item->min = mean_of(lowest);
	item->max = mean_of(highest);
	if (range.min >= 0 && (uint64_t)range.min < item->min &&
	    (!drain->is_final ||
	     (lowest->count > 1 && (uint64_t)range.min >= shm_bucket_low(lowest->bucket))))
		item->min = (uint64_t)range.min;
	if (range.max >= 0 && (uint64_t)range.max > item->max &&
	    (!drain->is_final ||
	     (highest->count > 1 && (uint64_t)range.max <= shm_bucket_high(highest->bucket))))
		item->max = (uint64_t)range.max;
}

/* The report at exit wants the extremes of all time, which only the daemon has seen. */
static void remember_extremes(struct drain *drain, struct shm_range *ever,
			      struct batch_samples *item)
{
	struct shm_range known = { shm_load(&ever->min), shm_load(&ever->max) };

	if ((int64_t)item->min < known.min)
		drain_mark(drain, &ever->min, item->min);
	else if (drain->reader->access == SHM_INSPECT_ALL && known.min >= 0)
		item->min = (uint64_t)known.min;
	if ((int64_t)item->max > known.max)
		drain_mark(drain, &ever->max, item->max);
	else if (drain->reader->access == SHM_INSPECT_ALL)
		item->max = (uint64_t)known.max;
}

static bool read_histogram(struct drain *drain, struct part *part)
{
	struct shm_reader *reader = drain->reader;
	struct shm_histogram *histogram = segment_known(reader, part->offset);
	uint32_t series = shm_acquire(&histogram->series);
	struct shm_sampler *cell =
		segment_visit(reader, shm_load(&histogram->cell), sizeof(*cell), "a cell");
	size_t marks = drain->receipt.size, place;
	struct batch_samples item = { 0 };
	struct gains gains = { .item = &item };

	if (!cell)
		return false;
	/* A sample that had passed the range before it was emptied does not widen it again. */
	if (!part->recent && shm_load(&cell->range.max) == INT64_MIN && !drain->reads_all_buckets &&
	    !drain->is_final)
		return true;
	place = begin_item(drain);
	for (uint32_t i = 0; i < SHM_OCTAVES; i++)
		if (!read_octave(drain, histogram, i, &gains))
			return false;
	part->recent = item.count > 0;
	if (shm_acquire(&histogram->series) != series) {
		drain->receipt.size = marks;
	} else if (item.count && !shm_takes_samples(drain_kind(drain, series))) {
		drain->result.stray++;
	} else if (item.count) {
		set_extremes(drain, &gains, drain_range(drain, &cell->range, &histogram->held));
		if (reader->flags & SHM_KEEPS_ALL)
			remember_extremes(drain, &histogram->ever, &item);
		end_item(drain, place, series, &item);
		return true;
	}
	drain->batch.size = place;
	return true;
}

void samples_read_histograms(struct drain *drain)
{
	BYTES_FOREACH(struct part, part, &drain->known->histograms)
		if (!drain->reader->error && !read_histogram(drain, part))
			(void)segment_damaged(drain->reader, "a histogram has been overwritten");
}
