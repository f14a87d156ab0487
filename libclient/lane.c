#include "libclient/lane.h"

#include "libclient/cells.h"
#include "libclient/view.h"

#define FIRST_ENTRIES 32u
#define FIRST_RECORDS 16u
#define OPEN_TRIES 4

/* One page of each kind serves a thread with few series. */
struct private_part {
	struct lane lane;
	struct table_entry table[FIRST_ENTRIES];
	struct record records[FIRST_RECORDS] __attribute__((aligned(32)));
};

#define FIRST_ROOM ((HEAP_PAGE - sizeof(struct shm_slot)) / 2 - sizeof(struct shm_buffer))
struct shared_part {
	struct shm_slot slot;
	char buffers[2][sizeof(struct shm_buffer) + FIRST_ROOM];
};

static_assert(sizeof(struct private_part) <= VIEW_LANE_ROOM, "it lies before the view's entries");

/* The free list's top: a page number, and below it a count of changes, against ABA. */
#define COUNT_BITS 19
#define COUNT_MASK ((UINT64_C(1) << COUNT_BITS) - 1)

static uint64_t top_after(uint64_t top, const struct lane *lane)
{
	return (uint64_t)((uintptr_t)lane >> 12) << COUNT_BITS | ((top + 1) & COUNT_MASK);
}

static struct lane *lane_of(uint64_t top)
{
	return (struct lane *)(uintptr_t)(top >> COUNT_BITS << 12);
}

void lane_free(struct lane *lane)
{
	shm_u64 *list = &lane->process->free_lanes;
	uint64_t top = shm_load(list);

	cells_unprepare(lane);
	lane->borrowed = false;
	do
		shm_store(&lane->next, lane_of(top));
	while (!shm_swap_if(list, &top, top_after(top, lane)));
}

static struct lane *make(struct process *process)
{
	struct heap_piece piece = heap_take_page(&process->heap);
	struct private_part *own;
	struct shared_part *shared;
	uint32_t next;

	if (!piece.memory)
		return NULL;
	own = (struct private_part *)view_make(process, piece);
	if (!own)
		own = memory_map(sizeof(*own), MEMORY_WIPED);
	if (!own) {
		heap_give_back(&process->heap, piece, HEAP_PAGE);
		return NULL;
	}
	/* Some CPUs reload a cache line whenever it is reached by another address. */
	shared = own->lane.view ? (void *)own->lane.view : piece.memory;
	own->lane.table = own->table;
	own->lane.table_size = FIRST_ENTRIES;
	own->lane.slot = &shared->slot;
	own->lane.header = process->header;
	own->lane.process = process;
	own->lane.bank = &own->lane.banks[0];
	own->lane.records = own->records;
	own->lane.max_records = FIRST_RECORDS;
	for (size_t i = 0; i < 2; i++)
		own->lane.banks[i] = (struct bank){
			.cells = { (struct shm_buffer *)shared->buffers[i],
				   piece.offset + (uint32_t)(shared->buffers[i] - (char *)shared),
				   FIRST_ROOM },
			.pauses.shared = &shared->slot.banks[i].pauses,
			.traces.shared = &shared->slot.banks[i].traces,
		};
	next = shm_load(&process->header->slots);
	do
		shared->slot.next = next;
	while (!shm_swap_if(&process->header->slots, &next, piece.offset));
	return &own->lane;
}

struct lane *lane_claim(struct process *process, enum shm_drop *why)
{
	uint64_t top = shm_acquire(&process->free_lanes);
	struct lane *lane;

	while ((lane = lane_of(top)))
		if (shm_swap_if(&process->free_lanes, &top, top_after(top, shm_load(&lane->next))))
			return lane;
	*why = SHM_DROP_THREADS;
	if (shm_add(&process->lanes, 1) <= process->settings.max_threads) {
		*why = SHM_DROP_SPACE;
		lane = heap_is_resting(&process->heap) ? NULL : make(process);
	}
	if (!lane)
		(void)shm_add(&process->lanes, UINT32_MAX);
	return lane;
}

static void start(struct lane *lane, size_t which, uint64_t epoch)
{
	struct shm_bank *shared = &lane->slot->banks[which];
	struct bank *bank = &lane->banks[which];

	cells_start(lane, bank, epoch);
	log_start(&bank->pauses);
	log_start(&bank->traces);
	shared->cells = bank->cells.offset;
	lane->bank = bank;
	/* Release: the bank is empty, and the other one finished, before the tag says so. Pairs
	 * with the acquire in the reader's is_closed(). */
	shm_release(&shared->tag, epoch);
}

/* Goes on in a bank that has writes already: it was interrupted, or the daemon is behind. */
static void resume(struct lane *lane, size_t which, uint64_t epoch)
{
	lane->bank = &lane->banks[which];
	lane->epoch = epoch;
	cells_resume(lane);
}

static bool try_open(struct lane *lane, uint64_t epoch)
{
	struct shm_bank *banks = lane->slot->banks;
	/* Acquire: the daemon has copied a bank before it calls it clean. */
	uint64_t tags[2] = { shm_acquire(&banks[0].tag), shm_acquire(&banks[1].tag) };
	size_t later = !tags[0] || (tags[1] && shm_epoch_before(tags[0], tags[1]));

	if ((tags[later] & SHM_EPOCH_MASK) == epoch) {
		(void)__atomic_and_fetch(&banks[later].tag, ~(uint64_t)SHM_TAG_MOVING,
					 __ATOMIC_RELAXED);
		resume(lane, later, epoch);
	} else if (!tags[!later]) {
		start(lane, !later, epoch);
	} else {
		/* The daemon takes the earlier one first, so if this fails, that one is clean. */
		tags[later] &= ~(uint64_t)SHM_TAG_TAKING;
		if (!shm_swap_if(&banks[later].tag, &tags[later], epoch | SHM_TAG_CARRIED))
			return false;
		resume(lane, later, epoch);
	}
	return true;
}

bool lane_open(struct lane *lane, uint64_t epoch)
{
	lane->ready = 0;
	lane->thread = NULL;
	lane->state = NULL;
	lane->pause = NULL;
	lane->thread_is_traced = false;
	view_clear(lane);
	for (int i = 0; i < OPEN_TRIES; i++) {
		if (try_open(lane, epoch)) {
			lane->epoch = epoch;
			process_news(lane->process);
			return true;
		}
	}
	return false;
}
