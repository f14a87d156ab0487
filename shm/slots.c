/*
 * shm/slots.c: keeps track of a segment's slots, and of which parts of them are worth reading.
 *
 * At the end of each period all cells are disarmed. The next write to one wakes its chunk, its slot
 * and the header. A chunk that has not woken by the end of the next period is no longer read each
 * tick, so idle series cost nothing.
 */
#include "shm/drain.h"

#include <errno.h>

/* No slot, chunk or histogram is smaller, so a list of more than fit in the segment is a loop. */
#define SMALLEST_PART 512u

static struct shm_slot *slot_of(const struct shm_reader *reader, const struct known_slot *known)
{
	return segment_known(reader, known->offset);
}

struct list {
	size_t size; /* Of a member in the segment. */
	size_t next_at;
	size_t known_size; /* Of what we keep of it. */
};

/* Lists begin with the newest. Series are mostly first written in order, and are read fastest so.
 */
static void put_oldest_first(struct part *first, struct part *last)
{
	for (; first < last; first++, last--) {
		struct part newer = *first;

		*first = *last;
		*last = newer;
	}
}

/* Walks a list from its head to the part that is known. */
static int follow(struct shm_reader *reader, const struct list *list, uint32_t head,
		  uint32_t *newest, struct bytes *known)
{
	size_t had = known->size;

	for (uint32_t offset = head; offset != *newest;) {
		const char *member = segment_at(reader, offset, list->size, "a part of a slot");
		void *added;

		if (!member || ++reader->n_parts > reader->used / SMALLEST_PART)
			return segment_damaged(reader, "a list in it has no end");
		added = bytes_add(known, list->known_size);
		if (!added) {
			reader->n_parts -= 1 + (known->size - had) / list->known_size;
			known->size = had;
			return -ENOMEM;
		}
		if (list->known_size == sizeof(struct part))
			*(struct part *)added = (struct part){ .offset = offset, .recent = true };
		else
			*(struct known_slot *)added =
				(struct known_slot){ .offset = offset, .recent = 2 };
		offset = shm_load((const uint32_t *)(member + list->next_at));
	}
	if (list->known_size == sizeof(struct part) && known->size > had)
		put_oldest_first((struct part *)(known->data + had),
				 (struct part *)(known->data + known->size) - 1);
	*newest = head;
	return 0;
}

int slots_look_inside(struct shm_reader *reader, struct known_slot *known)
{
	static const struct list chunks = { SHM_CHUNK, offsetof(struct shm_chunk, next),
					    sizeof(struct part) };
	static const struct list histograms = { sizeof(struct shm_histogram),
						offsetof(struct shm_histogram, next),
						sizeof(struct part) };
	const struct shm_slot *slot = slot_of(reader, known);
	int r = follow(reader, &chunks, shm_acquire(&slot->chunks), &known->newest_chunk,
		       &known->chunks);

	return r < 0 ? r
		     : follow(reader, &histograms, shm_acquire(&slot->histograms),
			      &known->newest_histogram, &known->histograms);
}

static bool is_in_use(const struct shm_slot *slot)
{
	uint32_t stage = shm_acquire(&slot->state) & SHM_SLOT_STAGE;

	return stage != SHM_SLOT_FREE && stage != SHM_SLOT_SPENT;
}

/* Each flag is lowered before what it stands for is read. Pairs with the client's cell_wake(). */
static bool take_flag(const struct shm_reader *reader, uint32_t *flag)
{
	return segment_is_writable(reader) && shm_load(flag) && shm_swap(flag, 0);
}

int slots_look(struct shm_reader *reader)
{
	static const struct list slots = { sizeof(struct shm_slot), offsetof(struct shm_slot, next),
					   sizeof(struct known_slot) };
	bool is_first = reader->drains == 0;
	int r;

	if (!take_flag(reader, &segment_header(reader)->news) && !is_first)
		return 0;
	r = follow(reader, &slots, shm_acquire(&segment_header(reader)->slots),
		   &reader->newest_slot, &reader->slots);
	reader->has_recent = true;
	BYTES_FOREACH(struct known_slot, known, &reader->slots) {
		if (r < 0 || !(take_flag(reader, &slot_of(reader, known)->news) || is_first))
			continue;
		known->recent = 2;
		if (!is_in_use(slot_of(reader, known)))
			continue;
		r = slots_look_inside(reader, known);
		BYTES_FOREACH(struct part, part, &known->chunks) {
			struct shm_chunk *chunk = segment_known(reader, part->offset);

			/* The last daemon may have been killed before it had cleared the keys. */
			if (is_first && segment_is_writable(reader))
				shm_store(&chunk->awake, 1);
			if (!part->recent && shm_load(&chunk->awake))
				part->recent = true;
		}
		if (r < 0 && segment_is_writable(reader))
			shm_store(&slot_of(reader, known)->news, 1);
	}
	if (r < 0 && segment_is_writable(reader))
		shm_store(&segment_header(reader)->news, 1);
	return r;
}

void slots_clear_keys(struct shm_chunk *chunk)
{
	uint32_t size = shm_load(&chunk->cell_size);

	for (uint32_t at = size; size && size % 32 == 0 && at <= SHM_CHUNK - 32; at += size) {
		struct shm_cell *cell = (struct shm_cell *)((char *)chunk + at);

		if (shm_load(&cell->key))
			shm_store(&cell->key, 0);
	}
}

void slots_disarm(struct shm_reader *reader)
{
	/* Gates are set before any flag is read. Pairs with the fence in the client's cell_arm().
	 */
	shm_fence();
	if (slots_look(reader) < 0)
		return;
	reader->has_switched = false;
	BYTES_FOREACH(struct known_slot, known, &reader->slots)
		BYTES_FOREACH(struct part, part, &known->chunks)
			if (part->recent)
				slots_clear_keys(segment_known(reader, part->offset));
}

bool slots_are_sharing(struct shm_reader *reader)
{
	shm_fence();
	if (slots_look(reader) < 0)
		return true;
	BYTES_FOREACH(struct known_slot, known, &reader->slots)
		if (shm_acquire(&slot_of(reader, known)->sharing))
			return true;
	return false;
}

static void age(struct shm_reader *reader, struct known_slot *known)
{
	BYTES_FOREACH(struct part, part, &known->chunks) {
		struct shm_chunk *chunk = segment_known(reader, part->offset);

		if (!part->recent)
			continue;
		part->recent = take_flag(reader, &chunk->awake);
		slots_clear_keys(chunk);
		if (part->recent)
			known->recent = 2;
	}
	logs_trim(reader, known);
	known->recent--;
}

void slots_end_period(struct shm_reader *reader)
{
	bool is_sharing = slots_are_sharing(reader);

	reader->has_recent = false;
	BYTES_FOREACH(struct known_slot, known, &reader->slots) {
		uint32_t idle = SHM_SLOT_LIVE | SHM_SLOT_SEEN | SHM_SLOT_SHARED;

		if (known->recent && is_in_use(slot_of(reader, known)))
			age(reader, known);
		else if (known->recent)
			known->recent--;
		else
			continue;
		/* The next drain frees it, and with it the memory that an outage has taken. */
		if (!known->recent && !is_sharing && !(reader->flags & SHM_KEEPS_ALL) &&
		    shm_swap_if(&slot_of(reader, known)->state, &idle,
				idle - SHM_SLOT_LIVE + SHM_SLOT_ENDED))
			known->recent = 2;
		reader->has_recent |= known->recent > 0;
	}
}

void slots_free(struct shm_reader *reader, struct known_slot *known)
{
	struct shm_slot *slot = slot_of(reader, known);

	parts_keep_tagged(reader, slot);
	for (uint32_t i = 0; i < SHM_EXTENTS; i++) {
		uint32_t offset = shm_load(&slot->extents[i]);

		if (offset && !shm_extent_is_kept(i))
			segment_give_back(reader, offset, shm_extent_size(i));
	}
	(void)shm_add(&segment_header(reader)->histogram_bytes,
		      -shm_swap(&slot->histogram_bytes, 0));
	reader->n_parts -= (known->chunks.size + known->histograms.size) / sizeof(struct part);
	shm_free(known->chunks.data);
	shm_free(known->histograms.data);
	*known = (struct known_slot){ .offset = known->offset };
	shm_release(&slot->state, SHM_SLOT_FREE);
}
