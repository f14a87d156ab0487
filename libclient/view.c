#include "libclient/view.h"

#include "base/sys.h"

#include <sys/mman.h>
#include <unistd.h>

/* Each takes two of the 65,530 mappings that a process may have, where another lane takes one. */
#define VIEWS_MAX 4096u
/* To the end of a pointer at the last place. */
#define VIEW_SIZE (STATD_ENTRIES_AT_ + 65536 + sizeof(void *))

static_assert(65536 / VIEW_GROUP == 64, "one word has a bit for each group");

const struct statd_view_ view_empty[VIEW_SIZE / sizeof(struct statd_view_)] = { { 0 } };

struct lane *view_make(struct process *process, struct heap_piece piece)
{
	uint32_t page = (uint32_t)getpagesize(), skip = piece.offset % page;
	size_t size = skip + VIEW_SIZE;
	struct lane *lane;
	char *start;

	if (!STATD_HAS_VIEW_ || shm_load(&process->lanes) > VIEWS_MAX)
		return NULL;
	start = heap_map(&process->heap, (char *)piece.memory - skip, piece.offset - skip,
			 piece.offset - skip, size);
	if (!start)
		return NULL;
	/* A failure may leave a hole, which another thread may fill at once: nothing is undone. */
	if (!sys_map_at(start + page, size - page, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0))
		return NULL;
	memory_wipe_on_fork(start + page, size - page);
	lane = (struct lane *)(start + skip + VIEW_LANE_AT);
	lane->view = (struct statd_view_ *)(start + skip);
	lane->next_viewed = shm_load(&process->viewed);
	while (!shm_swap_if(&process->viewed, &lane->next_viewed, lane))
		;
	return lane;
}

void view_clear(struct lane *lane)
{
	for (uint64_t left = lane->offered; left; left &= left - 1)
		memory_zero(view_entry(lane, (uint64_t)__builtin_ctzll(left) * VIEW_GROUP),
			    VIEW_GROUP);
	shm_in_order();
	shm_store(&lane->offered, 0);
}

void view_drop(const struct lane *lane, uint64_t id)
{
	if (shm_load(&lane->offered) >> id_place(id) / VIEW_GROUP & 1 &&
	    shm_load(view_entry(lane, id)))
		shm_store(view_entry(lane, id), NULL);
}

void view_drop_everywhere(uint64_t id)
{
	const struct process *process =
		id_is(id, KIND_COUNTER, KIND_STALL) ? process_current() : NULL;

	for (const struct lane *lane = process ? shm_acquire(&process->viewed) : NULL; lane;
	     lane = lane->next_viewed)
		view_drop(lane, id);
}
