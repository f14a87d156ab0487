/*
 * libclient/registry.h: the series that this program has declared, by name and by index.
 *
 * It is in ordinary memory, so handles stay valid in a forked child. Every step is one
 * compare-and-swap, so a thread that is stopped, or that a fork left behind, blocks nobody.
 */
#pragma once

#include "libclient/process.h"
#include "libclient/text.h"

/* `state`, from the top: the generation, whether it is in use, a count of returns, the holders. */
#define ENTRY_GENERATION_SHIFT 50
#define ENTRY_USED (UINT64_C(1) << 49)
#define ENTRY_RETURN (UINT64_C(1) << 32)

#define ENTRY_ROUTES 3

/* From `hash` to `n_fields`, it is fixed while it is in use. */
struct entry {
	shm_u64 state;
	shm_u64 id;
	shm_u64 routes[ENTRY_ROUTES]; /* By which statd_with() has found it: see with.c. */
	shm_u64 hash;
	uint64_t field_types; /* An event's: two bits each, enum shm_field_type less 1. */
	char *text;
	uint32_t text_size;
	uint32_t text_room;
	uint32_t family;     /* A handle, which this entry holds; or 0. */
	uint32_t next;	     /* In a stack of free indexes, or in the list of ratios. */
	uint8_t kind;	     /* enum kind */
	uint8_t family_kind; /* For KIND_FAMILY: the kind of its series. */
	uint8_t n_labels;
	uint8_t n_fields;
	uint8_t merge;
	uint8_t options; /* As a descriptor's. */
	bool is_derived; /* One of its holders is statd_with(). */
};

extern struct paged registry_entries;

HOT_INLINE struct entry *registry_at(uint32_t index)
{
	return paged_find(&registry_entries, index, sizeof(struct entry));
}

HOT_INLINE uint32_t entry_handle(uint64_t state, uint32_t index)
{
	return (uint32_t)(state >> ENTRY_GENERATION_SHIFT) << SHM_INDEX_BITS | index;
}

/* The entry of an id that is held, else NULL. */
HOT_INLINE struct entry *registry_find(uint64_t id)
{
	struct entry *entry = registry_at(id_index(id));

	return entry && (uint32_t)shm_acquire(&entry->state) && shm_load(&entry->id) == id ? entry
											   : NULL;
}

/* The indexes of series are below this. */
uint32_t registry_end(void);
/* The index of the newest ratio, or 0. */
uint32_t registry_ratios(void);

enum registry_limit {
	REGISTRY_WITHIN_LIMIT,
	REGISTRY_PAST_LIMIT
};

/*
 * Finds or makes the series, and holds it. Returns 0, or a negative errno: -EEXIST if its name is
 * declared in another way, which *ret then shows; -EMFILE at the limit of series; -ENOMEM.
 */
int registry_hold(struct client_process *process, enum kind kind, const struct text *text,
		  enum registry_limit limit, uint64_t *ret);
/* Undoes one hold. Returns false if there was none. */
bool registry_let_go(uint64_t id);
