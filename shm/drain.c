/* shm/drain.c: the daemon's side of the bank exchange that shm/layout.h describes. */
#include "shm/segment.h"

#include <errno.h>

#define TAG_FLAGS (SHM_TAG_TAKING | SHM_TAG_PEEKED | SHM_TAG_MOVING | SHM_TAG_CARRIED)
/* A writer that is running lets go within ns. */
#define BUSY_LOOKS 200

struct drain {
	struct shm_reader *reader;
	enum shm_drain mode;
	const struct shm_sink *sink;
	struct shm_drained result;
	struct decoded decoded;
};

static struct shm_slot *slot_at(const struct shm_reader *reader, uint32_t offset)
{
	return segment_known(reader, offset);
}

static uint32_t epoch_of(uint64_t tag)
{
	return (uint32_t)(tag >> 32);
}

/* Slots are added as the heap grows, so more of them than fit in it means a loop. */
static int find_slots(struct shm_reader *reader)
{
	uint32_t head = shm_acquire(&segment_header(reader)->slots);

	for (uint32_t offset = head; offset != reader->newest_slot;) {
		const struct shm_slot *slot = segment_at(reader, offset, sizeof(*slot), "a slot");
		uint32_t *place;

		if (!slot || offset % SHM_LINE ||
		    reader->slots.size / sizeof(*place) >=
			    (reader->used - SHM_HEAP) / sizeof(*slot))
			return segment_damaged(reader, "its list of slots is malformed");
		place = bytes_add(&reader->slots, sizeof(*place));
		if (!place)
			return segment_damaged(reader, "there is no memory for its slots");
		*place = offset;
		offset = shm_load(&slot->next);
	}
	reader->newest_slot = head;
	return 0;
}

/* Whether no write to this bank of an earlier epoch can be under way, or start. */
static bool is_closed(const struct shm_slot *slot, size_t bank, uint64_t tag)
{
	for (int i = 0; i < BUSY_LOOKS; i++) {
		/* Acquire, both: they pair with the releases that end a write and open a bank. */
		uint64_t other = shm_acquire(&slot->banks[!bank].tag);

		if (!shm_acquire(&slot->busy) || (other && shm_epoch_before(tag, other)))
			return true;
	}
	return false;
}

static void deliver(struct drain *drain)
{
	const struct decoded *decoded = &drain->decoded;
	const struct batch *batch = (const struct batch *)decoded->batch.data;

	if (batch->size > sizeof(*batch))
		drain->sink->batch(drain->sink->context, batch,
				   &(struct shm_traces){ decoded->traces.data, decoded->traces.size,
							 decoded->traces_lost });
}

static int take(struct drain *drain, uint32_t slot, size_t bank, uint64_t tag)
{
	struct shm_reader *reader = drain->reader;
	const struct partial *partial = partial_find(reader, slot, epoch_of(tag));
	int r = decode_bank(reader, slot, bank, DECODE_WHOLE, partial ? partial->traces : 0,
			    &drain->decoded);

	if (r == 0 && partial)
		r = partial_subtract(reader, partial, (struct batch *)drain->decoded.batch.data);
	if (r < 0)
		return r;
	/* Forgotten first, so that a snapshot taken from the sink does not have it. */
	partial_forget(reader, slot, epoch_of(tag));
	deliver(drain);
	/* Release: the copy is made before the writer may use the bank again. */
	if (!reader->inspecting)
		shm_release(&slot_at(reader, slot)->banks[bank].tag, 0);
	return 0;
}

/* Returns 1 if the held bank's writes so far have been given, now or before; 0; or an error. */
static int peek(struct drain *drain, uint32_t slot, size_t bank, uint64_t tag)
{
	struct shm_reader *reader = drain->reader;
	int r;

	if (partial_find(reader, slot, epoch_of(tag)))
		return 1;
	if (drain->mode != SHM_DRAIN_OVERDUE || tag & SHM_TAG_MOVING ||
	    !shm_swap_if(&slot_at(reader, slot)->banks[bank].tag, &tag, tag | SHM_TAG_PEEKED))
		return 0;
	r = decode_bank(reader, slot, bank, DECODE_PARTIAL, 0, &drain->decoded);
	if (r == 0)
		r = partial_keep(reader, (const struct batch *)drain->decoded.batch.data,
				 drain->decoded.n_traces);
	if (r < 0)
		return r == -EAGAIN ? 0 : r;
	deliver(drain);
	return 1;
}

/* Returns 1 if the bank is clean now, 0 if it has to stay, or an error. */
static int drain_bank(struct drain *drain, uint32_t slot, size_t bank)
{
	struct shm_reader *reader = drain->reader;
	struct shm_slot *shared = slot_at(reader, slot);
	uint64_t tag = shm_acquire(&shared->banks[bank].tag);
	int r;

	if (!tag)
		return 1;
	if (tag & ~(SHM_EPOCH_MASK | TAG_FLAGS) ||
	    (!reader->inspecting && shm_epoch_before(reader->epoch, tag)))
		return segment_damaged(reader, "a slot has been overwritten");
	if (drain->mode != SHM_DRAIN_DEAD) {
		if ((tag & SHM_EPOCH_MASK) == reader->epoch) {
			drain->result.carried += (tag & SHM_TAG_CARRIED) != 0;
			return 0;
		}
		if (!(tag & SHM_TAG_TAKING) && !is_closed(shared, bank, tag)) {
			r = peek(drain, slot, bank, tag);
			drain->result.held++;
			drain->result.behind += r == 0;
			return r < 0 ? r : 0;
		}
		if (!shm_swap_if(&shared->banks[bank].tag, &tag, tag | SHM_TAG_TAKING)) {
			drain->result.carried++;
			return 0;
		}
	}
	r = take(drain, slot, bank, tag);
	return r < 0 ? r : 1;
}

/* The earlier bank goes first: a writer that finds the later one taken counts on that. */
static int drain_slot(struct drain *drain, uint32_t slot)
{
	const struct shm_bank *banks = slot_at(drain->reader, slot)->banks;
	uint64_t tags[2] = { shm_acquire(&banks[0].tag), shm_acquire(&banks[1].tag) };
	size_t first = !tags[0] || (tags[1] && shm_epoch_before(tags[1], tags[0]));
	int r = tags[first] ? drain_bank(drain, slot, first) : 0;

	return r == 1 ? drain_bank(drain, slot, !first) : r;
}

static int drain_all(struct drain *drain)
{
	struct shm_reader *reader = drain->reader;
	int r = find_slots(reader);

	for (size_t i = 0; r >= 0 && i < reader->slots.size / sizeof(uint32_t); i++)
		r = drain_slot(drain, ((const uint32_t *)reader->slots.data)[i]);
	drain->result.stray = drain->decoded.stray;
	if (r < 0 || reader->inspecting)
		return r < 0 ? r : 0;
	if (!drain->result.behind && !drain->result.carried)
		catalog_acknowledge(reader);
	reader->pending = drain->result.held || drain->result.carried || reader->releases.size;
	return 0;
}

int shm_reader_drain(struct shm_reader *reader, enum shm_drain mode, const struct shm_sink *sink,
		     struct shm_drained *ret)
{
	struct drain drain = { .reader = reader,
			       .mode = reader->inspecting ? SHM_DRAIN_DEAD : mode,
			       .sink = sink };
	struct shm_reader *outer = segment_enter(reader);
	int r = reader->error ? 0 : drain_all(&drain);

	decoded_free(&drain.decoded);
	*ret = drain.result;
	return segment_leave(reader, outer, r);
}

static int recall(struct shm_reader *reader, const struct batch *batch)
{
	struct shm_slot *slot =
		segment_at(reader, batch->slot, sizeof(*slot), "a slot of the journal");

	partial_forget(reader, batch->slot, batch->epoch);
	for (size_t i = 0; slot && i < 2; i++) {
		uint64_t tag = shm_acquire(&slot->banks[i].tag);

		if (!tag || epoch_of(tag) != batch->epoch)
			continue;
		/* Whoever was reading its trace records went with the last daemon. */
		if (batch->flags & BATCH_PARTIAL)
			return partial_keep(reader, batch, SIZE_MAX);
		shm_release(&slot->banks[i].tag, 0);
	}
	return 0;
}

int shm_reader_committed(struct shm_reader *reader, const struct batch *batch)
{
	struct shm_reader *outer = segment_enter(reader);

	return segment_leave(reader, outer,
			     reader->error || reader->inspecting ? 0 : recall(reader, batch));
}
