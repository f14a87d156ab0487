/* shm/digest.c: reads the totals of dead processes that a client has added up. */
#include "shm/drain.h"

#include <errno.h>

static bool fits_its_series(const struct shm_reader *reader, const struct batch_item *item)
{
	enum shm_kind kind = catalog_kind(reader, item->series);

	switch (item->type) {
	case BATCH_THREAD:
		return !item->series && !((const struct batch_thread *)item)->serial &&
		       !((const struct batch_thread *)item)->type &&
		       !((const struct batch_thread *)item)->group &&
		       !((const struct batch_thread *)item)->state;
	case BATCH_ADD_WIDE:
		return kind == SHM_LEVEL || (kind == SHM_COUNTER &&
					     ((const struct batch_add_wide *)item)->value.hi >= 0);
	case BATCH_SAMPLES:
		return shm_takes_samples(kind);
	case BATCH_STATE:
		return kind == SHM_STATE || !item->series;
	default:
		return item->type == BATCH_PAUSES_LOST && !item->series;
	}
}

/* False if an item has no place in a digest. */
static bool convert(const struct shm_reader *reader, struct batch *batch)
{
	for (struct batch_item *item = NULL;
	     (item = (struct batch_item *)batch_next(batch, item));) {
		struct batch_pauses_lost *lost = (struct batch_pauses_lost *)item;
		struct batch_thread *thread = (struct batch_thread *)item;

		if (!fits_its_series(reader, item))
			return false;
		if (item->type == BATCH_THREAD) {
			thread->since = thread->start = segment_time(reader, thread->start);
			thread->end = segment_time(reader, thread->end);
			thread->end = thread->end > thread->start ? thread->end : thread->start;
		} else if (item->type == BATCH_PAUSES_LOST) {
			lost->end = segment_time(reader, lost->end);
			lost->start = segment_time(reader, lost->start);
			lost->start = lost->start < lost->end ? lost->start : lost->end;
		}
	}
	return true;
}

int digest_read(struct drain *drain)
{
	struct shm_reader *reader = drain->reader;
	uint32_t offset = shm_load(&segment_header(reader)->digest), size;
	struct shm_digest *digest =
		offset ? segment_at(reader, offset, sizeof(*digest), "its digest") : NULL;
	struct batch *batch;

	if (!digest || drain_taken(drain, &digest->taken))
		return reader->error;
	size = shm_load(&digest->size);
	digest = segment_visit(reader, offset, sizeof(*digest) + (size_t)size, "its digest");
	batch = digest ? bytes_add(&drain->batch, size) : NULL;
	if (!batch)
		return digest ? -ENOMEM : reader->error;
	memcpy(batch, digest + 1, size);
	if (size == sizeof(*batch) || !batch_is_sound(batch, size) || !convert(reader, batch))
		return segment_damaged(reader, "its digest is malformed");
	(void)drain_add(drain, &drain->receipt, sizeof(uint64_t));
	drain_mark(drain, &digest->taken, 1);
	if (drain->is_out_of_memory)
		return -ENOMEM;
	(void)drain_commit(drain, &(struct shm_traces){ 0 });
	return 0;
}
