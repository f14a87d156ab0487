/*
 * libclient/view.h: what the inline path sees of a lane.
 *
 *     the slot, mapped a second time | the struct lane | an entry for each place
 *
 * One pointer thus reaches both the slot's mark and the entries. All but the slot is private, and
 * empty after a fork, so a child finds no entry and never touches its parent's slot.
 */
#pragma once

#include "libclient/lane.h"

#define VIEW_LANE_AT LARGEST_PAGE
#define VIEW_LANE_ROOM (STATD_ENTRIES_AT_ - VIEW_LANE_AT)

/* For threads that have no view. With no entry, nothing writes to it. */
extern const struct statd_view_ view_empty[];
#define VIEW_EMPTY ((struct statd_view_ *)view_empty)

/* Maps a view of the slot in `piece`, which is aligned to 4096. Returns its lane, of which only
 * `view` is set; or NULL if there is to be none, and then writes call the library. */
struct lane *view_make(struct process *process, struct heap_piece piece);

/* The start of an inline write, for the library's own quick paths. Returns the series' record, with
 * its slot held until view_close(); or NULL if it is off, traced or needs the long way. */
HOT_INLINE struct record *view_open(uint64_t id, struct lane **lane)
{
#if STATD_HAS_VIEW_
	struct statd_view_ *view = statd_own_view_();
	struct record *record = statd_entry_(view, id);

	*lane = (struct lane *)((char *)view + VIEW_LANE_AT);
	return likely(record) && statd_open_(view, id, &record->head.key) ? record : NULL;
#else
	(void)id;
	*lane = NULL;
	return NULL;
#endif
}

HOT_INLINE void view_close(struct lane *lane)
{
	shm_release(&((struct shm_slot *)((char *)lane - VIEW_LANE_AT))->busy, 0);
}

HOT_INLINE void **view_entry(const struct lane *lane, uint64_t id)
{
	return (void **)((char *)lane->view + STATD_ENTRIES_AT_ + id_place(id));
}

/* A bit of lane->offered stands for this many bytes of entries, and is clear if all are NULL. */
#define VIEW_GROUP 1024u

/* With the slot held: lets the inline path write to `keyed` until the salt changes. */
HOT_INLINE void view_offer(struct lane *lane, uint64_t id, void *keyed)
{
	/* The gate is read after the salt, so a later switch makes that salt an old one. */
	if (!lane->view || !lane->ready || (id_gate(id) && id != ID_OTHER))
		return;
	shm_store(&lane->offered, lane->offered | UINT64_C(1) << id_place(id) / VIEW_GROUP);
	*(uint64_t *)keyed = id ^ (uint32_t)lane->ready;
	shm_in_order();
	shm_store(view_entry(lane, id), keyed);
}

/* With the slot held: empties the view. */
void view_clear(struct lane *lane);
/* These two need no slot. A write that races with the second may leave its entry for one epoch. */
void view_drop(const struct lane *lane, uint64_t id);
void view_drop_everywhere(uint64_t id);
