/*
 * shm/worst.c: takes a slot's candidates for the worst samples.
 *
 * The thread writes on while its samples are read. So candidates are taken both before and after
 * that: then the largest sample of this batch has one, and so has the largest of the next.
 */
#include "shm/drain.h"

#include <string.h>

struct taken_candidate {
	struct shm_candidate candidate;
	uint32_t series;
	bool is_unusual; /* It has reached the threshold. */
	bool is_late;	 /* It came while the samples were read, and a larger one after it. */
};

/* False if there is nothing new in that place. */
static bool take_candidate(struct drain *drain, struct shm_candidate *place, uint32_t series,
			   bool is_again, struct shm_candidate *ret)
{
	uint64_t stamp = shm_acquire(&place->stamp);

	if (!stamp || stamp == shm_load(is_again ? &place->seen : &place->taken))
		return false;
	memcpy(ret, place, offsetof(struct shm_candidate, stamp));
	if (segment_is_writable(drain->reader))
		(void)shm_swap(&place->seen, stamp);
	drain_mark(drain, &place->taken, stamp);
	return stamp == shm_candidate_stamp(ret, series, (uint32_t)stamp) &&
	       ret->value <= INT64_MAX && shm_takes_samples(drain_kind(drain, series));
}

static void take_candidates(struct drain *drain, struct shm_sampler *cell, bool is_again)
{
	struct shm_reader *reader = drain->reader;
	uint32_t series = shm_load(&cell->cell.series), offset = shm_acquire(&cell->worst);
	struct shm_worst *worst =
		(is_again ? segment_at : segment_visit)(reader, offset, sizeof(*worst), "a cell");
	struct shm_candidate found[2];
	uint64_t largest = 0;
	size_t count = 0;

	for (size_t i = 0; worst && i < 2; i++)
		count += take_candidate(drain, &worst->candidates[i], series, is_again,
					&found[count]);
	for (size_t i = 0; i < count; i++) {
		*(struct taken_candidate *)drain_add(drain, &drain->candidates,
						     sizeof(struct taken_candidate)) =
			(struct taken_candidate){ found[i], series,
						  found[i].value >= shm_load(&worst->threshold),
						  is_again && count == 2 &&
							  found[i].value < found[!i].value };
		largest = found[i].value > largest ? found[i].value : largest;
	}
	if (!worst || !segment_is_writable(reader))
		return;
	if (count && !is_again)
		shm_store(&worst->threshold, largest);
	/* Pairs with the client's worst_offer(). */
	if (__atomic_load_n(&cell->bar, __ATOMIC_SEQ_CST))
		(void)shm_swap(&cell->bar, 0);
}

static void take_all(struct drain *drain, bool is_again)
{
	/* A chunk may have woken since the drain began, and its sample be in the log. */
	bool has_news = shm_acquire(&drain->slot->news);
	bool reads_all = drain->is_final || drain->mode != SHM_DRAIN_LIVE;

	drain->is_out_of_memory |= slots_look_inside(drain->reader, drain->known) < 0;
	BYTES_FOREACH(const struct part, part, &drain->known->chunks) {
		struct shm_chunk *chunk = segment_known(drain->reader, part->offset);
		struct shm_sampler *cells = (struct shm_sampler *)chunk;

		if (!(part->recent || reads_all || (has_news && shm_load(&chunk->awake))) ||
		    shm_load(&chunk->cell_type) != SHM_CELL_SAMPLER)
			continue;
		for (size_t i = 1; i < SHM_CHUNK / sizeof(*cells); i++)
			if (shm_acquire(&cells[i].cell.type) == SHM_CELL_SAMPLER &&
			    shm_load(&cells[i].worst))
				take_candidates(drain, &cells[i], is_again);
	}
}

void worst_take(struct drain *drain)
{
	drain->candidates.size = 0;
	drain->saved_read = 0;
	drain->saved_count = shm_acquire(&drain->slot->saved.count);
	if (drain->reader->access != SHM_INSPECT_ALL)
		take_all(drain, false);
}

/* What one series has in the batch in hand. */
struct summary {
	uint32_t series;
	uint64_t late; /* The value of one that is_late, or 0. */
	struct batch_samples *top;
};

static struct summary *summary_of(struct drain *drain, uint32_t series)
{
	uint32_t number = *catalog_scratch(drain->reader, shm_index(series));

	return number ? (struct summary *)drain->values.data + number - 1 : NULL;
}

static void summarise(struct drain *drain, const struct taken_candidate *taken)
{
	struct summary *summary = summary_of(drain, taken->series);

	if (!summary) {
		summary = bytes_add(&drain->values, sizeof(*summary));
		drain->is_out_of_memory |= !summary;
		if (!summary)
			return;
		*summary = (struct summary){ .series = taken->series };
		*catalog_scratch(drain->reader, shm_index(taken->series)) =
			(uint32_t)(drain->values.size / sizeof(*summary));
	}
	if (taken->is_late)
		summary->late = taken->candidate.value;
}

/*
 * Of the items of a series with a candidate, marks all but the largest as outdone. Where values
 * rise so fast that the candidate of an item's `max` has been overwritten, the next one that is
 * known becomes its `max`, a tick before it is counted.
 */
static void match_samples(struct drain *drain, size_t place)
{
	drain->values.size = 0;
	BYTES_FOREACH(const struct taken_candidate, taken, &drain->candidates)
		summarise(drain, taken);
	while (place < drain->batch.size && !drain->is_out_of_memory) {
		struct batch_samples *item = (struct batch_samples *)(drain->batch.data + place);
		struct summary *summary = summary_of(drain, item->item.series);

		if (summary && summary->series == item->item.series) {
			item->is_outdone = true;
			if (!summary->top || item->max > summary->top->max)
				summary->top = item;
		}
		place += 8 * (size_t)item->item.words;
	}
	BYTES_FOREACH(const struct summary, summary, &drain->values) {
		if (summary->top && summary->late > summary->top->max)
			summary->top->max = summary->late;
		if (summary->top)
			summary->top->is_outdone = false;
		*catalog_scratch(drain->reader, shm_index(summary->series)) = 0;
	}
}

static void add_item(struct drain *drain, struct bytes *items, const struct taken_candidate *taken)
{
	const struct shm_candidate *candidate = &taken->candidate;
	const struct shm_reader *reader = drain->reader;
	struct batch_worst item = { .value = candidate->value,
				    .end = segment_time(reader, candidate->end),
				    .has_tag = (candidate->flags & SHM_CANDIDATE_TAGGED) != 0 };
	size_t size;
	char *room;

	drain->parts.size = 0;
	if (catalog_kind(reader, taken->series) == SHM_PHASE &&
	    (!reader->wants_parts ||
	     reader->wants_parts(drain->sink->context, taken->series, item.value)))
		item.is_complete = parts_find(drain, taken->series, candidate, taken->is_unusual);
	size = sizeof(item) + drain->parts.size;
	item.item = (struct batch_item){ taken->series, BATCH_WORST, (uint16_t)(size / 8) };
	item.tag = item.has_tag ? candidate->tag : 0;
	item.n_parts = drain->parts.size / sizeof(item.parts[0]);
	room = bytes_add(items, size);
	drain->is_out_of_memory |= !room;
	if (room)
		memcpy(room, &item, sizeof(item));
	if (room && item.n_parts)
		memcpy(room + sizeof(item), drain->parts.data, drain->parts.size);
}

void worst_describe_samples(struct drain *drain, size_t place)
{
	struct bytes *items = &drain->values, *batch = &drain->batch;
	size_t samples_size = batch->size - place;

	if (segment_is_writable(drain->reader) && !drain->is_final)
		take_all(drain, true);
	/* After a failure, an item of samples may be unfinished. */
	if (drain->candidates.size == 0 || drain->reader->error || drain->is_out_of_memory)
		return;
	match_samples(drain, place);
	items->size = 0;
	BYTES_FOREACH(const struct taken_candidate, taken, &drain->candidates)
		add_item(drain, items, taken);
	if (segment_is_writable(drain->reader))
		shm_store(&drain->slot->saved.seen, drain->saved_count);
	if (drain->is_out_of_memory || !bytes_add(batch, items->size)) {
		drain->is_out_of_memory = true;
		return;
	}
	memmove(batch->data + place + items->size, batch->data + place, samples_size);
	memcpy(batch->data + place, items->data, items->size);
}
