/* libclient/registry.c: finds a series by its name, and hands out and takes back indexes. */
#include "libclient/registry.h"

#include "base/sys.h"
#include "libclient/cell.h"
#include "libclient/publish.h"
#include "proto/trace/record.h"

#include <errno.h>
#include <string.h>

#define RETURNS_MASK (ENTRY_USED - ENTRY_RETURN)
#define SWEEP_STEP 64u /* Entries that a new series looks at, for one to use again. */

/*
 * A hash trie: each two bits of the hash choose a child. Nodes stay for ever. One whose entry has
 * moved on to another generation is vacant, and takes any key whose path it is on.
 */
struct node {
	struct node *children[4];
	uint32_t handle;
};

/* What makes two declarations the same thing. */
struct key {
	enum kind kind;
	const struct text *text;
	uint64_t hash;
};

/* Families have half of the indexes, so that the series' lie close together. */
#define POOL_SIZE SHM_SERIES

struct paged registry_entries;

static struct {
	struct arena arena;
	struct node *root;
	/* Stacks of indexes; the high half counts changes. An index goes back to its own kind,
	 * whose cells its next series can use. */
	shm_u64 free[KINDS];
	uint32_t used[2]; /* The highest index ever of series and of families, from the first. */
	uint32_t ratios;
	uint32_t series;   /* In use, held or not. */
	uint32_t released; /* Of those, the ones not held. */
	uint32_t hand;	   /* Where the sweep goes on. */
	uint32_t swept_at; /* 1 + the daemon's count of acknowledgements at the last whole sweep. */
} registry = { .arena = { .fate = MEMORY_INHERITED } };

uint32_t registry_end(void)
{
	return shm_acquire(&registry.used[0]) + 1;
}

uint32_t registry_ratios(void)
{
	return shm_acquire(&registry.ratios);
}

static void push_free(uint32_t index)
{
	shm_u64 *stack = &registry.free[registry_at(index)->kind];
	uint64_t top = shm_load(stack);

	do
		shm_store(&registry_at(index)->next, (uint32_t)top);
	while (!shm_swap_if(stack, &top, ((top >> 32) + 1) << 32 | index));
}

static uint32_t pop_free(enum kind kind)
{
	shm_u64 *stack = &registry.free[kind];
	uint64_t top = shm_acquire(stack);

	while ((uint32_t)top &&
	       !shm_swap_if(stack, &top,
			    ((top >> 32) + 1) << 32 | shm_load(&registry_at((uint32_t)top)->next)))
		;
	return (uint32_t)top;
}

static bool is_current(uint64_t state, uint32_t handle)
{
	return (state & ENTRY_USED) && entry_handle(state, shm_index(handle)) == handle;
}

/* Moves an entry that nobody holds to its next generation, unless it has changed since `state`. */
static bool retire(struct entry *entry, uint64_t state)
{
	return shm_swap_if(&entry->state, &state,
			   ((state >> ENTRY_GENERATION_SHIFT) + 1) << ENTRY_GENERATION_SHIFT);
}

/* Adds a holder, or takes one away. A count that has reached its top stays there. */
static bool change_holders(uint32_t handle, bool add)
{
	struct entry *entry = registry_at(shm_index(handle));
	uint64_t state = shm_acquire(&entry->state), next;

	do {
		if (!is_current(state, handle) || (!add && (uint32_t)state == 0))
			return false;
		if ((uint32_t)state == UINT32_MAX)
			return true;
		next = add ? state + 1 : state - 1;
		if ((uint32_t)state == 0)
			next = (next & ~RETURNS_MASK) | ((next + ENTRY_RETURN) & RETURNS_MASK);
	} while (!shm_swap_if(&entry->state, &state, next));

	if (shm_index(handle) >= POOL_SIZE) {
		if ((uint32_t)next == 0 && retire(entry, next))
			push_free(shm_index(handle));
	} else if ((uint32_t)(add ? state : next) == 0) {
		(void)shm_add(&registry.released, add ? UINT32_MAX : 1);
		if (!add) {
			shm_store(&entry->is_derived, false);
			cell_disarm_everywhere(shm_load(&entry->id));
		}
		publish_life(handle, add);
	}
	return true;
}

bool registry_let_go(uint64_t id)
{
	return registry_find(id) && change_holders(id_handle(id), false);
}

/* Frees an entry that nobody holds, once the daemon has all its writes. */
static void reclaim(struct client_process *process, uint32_t index)
{
	struct entry *entry = registry_at(index);
	uint64_t state = entry ? shm_acquire(&entry->state) : 0;

	if (!(state & ENTRY_USED) || (uint32_t)state != 0 ||
	    !publish_is_finished(process, entry_handle(state, index)) || !retire(entry, state))
		return;
	(void)shm_add(&registry.released, UINT32_MAX);
	(void)shm_add(&registry.series, UINT32_MAX);
	if (entry->family)
		(void)change_holders(entry->family, false);
	push_free(index);
}

static void sweep(struct client_process *process, uint32_t count)
{
	uint32_t end = registry_end(), from = shm_add(&registry.hand, count);

	for (uint32_t i = 0; i < count && i < end && shm_load(&registry.released); i++)
		reclaim(process, (from + i) % end);
}

static bool is_at_limit(struct client_process *process)
{
	uint32_t news = shm_acquire(&process->header->acknowledged) + 1;

	if (shm_load(&registry.series) < process->settings.max_series)
		return false;
	if (__atomic_exchange_n(&registry.swept_at, news, __ATOMIC_RELAXED) != news)
		sweep(process, SHM_INDEXES);
	return shm_load(&registry.series) >= process->settings.max_series;
}

static int take_index(struct client_process *process, enum kind kind, uint32_t *ret)
{
	bool family = kind == KIND_FAMILY;
	uint32_t used = shm_load(&registry.used[family]);

	*ret = pop_free(kind);
	if (!*ret && !family) {
		sweep(process, SWEEP_STEP);
		*ret = pop_free(kind);
	}
	while (!*ret && used + 1 < POOL_SIZE) {
		uint32_t index = family * POOL_SIZE + used + 1;

		if (!paged_make(&registry_entries, &registry.arena, index, sizeof(struct entry)))
			return -ENOMEM;
		if (shm_swap_if(&registry.used[family], &used, used + 1))
			*ret = index;
	}
	for (enum kind other = KIND_COUNTER; !*ret && !family && other < KIND_FAMILY; other++)
		*ret = pop_free(other);
	return *ret ? 0 : -EMFILE;
}

static void learn_fields(struct entry *entry, const char *declaration)
{
	struct shm_field fields[SHM_FIELDS_MAX];
	const char *why;
	int count = shm_fields_parse(declaration, fields, &why);

	entry->n_fields = (uint8_t)count;
	entry->field_types = 0;
	for (int i = 0; i < count; i++)
		entry->field_types |= (uint64_t)(fields[i].type - 1) << 2 * i;
}

static int fill(struct entry *entry, const struct key *key, uint32_t family)
{
	const struct text *text = key->text;
	size_t size = text_pack(NULL, text->parts, text->labels, text->n_labels);

	for (size_t i = 0; i < ENTRY_ROUTES; i++)
		shm_store(&entry->routes[i], 0);
	if (size > entry->text_room) {
		size_t room = size > 2 * entry->text_room ? size : 2 * entry->text_room;
		char *larger = arena_take(&registry.arena, room);

		if (!larger)
			return -ENOMEM;
		shm_store(&entry->text, larger);
		entry->text_room = (uint32_t)room;
	}
	entry->text_size =
		(uint32_t)text_pack(entry->text, text->parts, text->labels, text->n_labels);
	entry->n_labels = (uint8_t)text->n_labels;
	entry->merge = SHM_MERGE_SUM;
	entry->options = 0;
	entry->is_derived = false;
	entry->family = family;
	shm_store(&entry->hash, key->hash);
	if (key->kind == KIND_EVENT)
		learn_fields(entry, text->parts[SHM_TEXT_FIRST]);
	return 0;
}

/* Makes an entry with one holder, which no node leads to yet. It takes over a hold on `family`. */
static int make_entry(struct client_process *process, const struct key *key, uint32_t family,
		      uint32_t *ret)
{
	struct entry *entry;
	uint32_t index;
	int r = take_index(process, key->kind, &index);

	if (r < 0)
		return r;
	entry = registry_at(index);
	if (!entry)
		return -ENOMEM;
	*ret = entry_handle(shm_load(&entry->state), index);
	shm_store(&entry->id, id_make(key->kind, *ret));
	entry->kind = (uint8_t)key->kind;
	r = fill(entry, key, family);
	if (r < 0) {
		push_free(index);
		return r;
	}
	if (key->kind != KIND_FAMILY)
		(void)shm_add(&registry.series, 1);
	(void)shm_add(&entry->state, ENTRY_USED + 1);
	return 0;
}

/* Metrics, ratios and events share their names. States, tags and families each have their own. */
static enum kind space_of(enum kind kind)
{
	return kind == KIND_STATE || kind >= KIND_TAG ? kind : KIND_COUNTER;
}

static struct key key_of(enum kind kind, const struct text *text)
{
	uint64_t hash = sys_hash(SYS_HASH_START + space_of(kind), text->parts[SHM_TEXT_NAME]);

	for (size_t i = 0; i < text->n_labels; i++)
		hash = sys_hash(sys_hash(hash, text->labels[i].key), text->labels[i].value);
	/* The trie reads the top bits, which FNV mixes least. */
	return (struct key){ kind, text, (hash ^ hash >> 32) * 0x9e3779b97f4a7c15 };
}

static bool has_key(const struct entry *entry, const struct key *key)
{
	struct text text;

	if (space_of(entry->kind) != space_of(key->kind) || entry->n_labels != key->text->n_labels)
		return false;
	text_unpack(entry->text, entry->n_labels, &text);
	for (size_t i = 0; i < text.n_labels; i++)
		if (strcmp(text.labels[i].key, key->text->labels[i].key) != 0 ||
		    strcmp(text.labels[i].value, key->text->labels[i].value) != 0)
			return false;
	return strcmp(entry->text, key->text->parts[SHM_TEXT_NAME]) == 0;
}

/* Where a key that is not there would go. */
struct place {
	struct node **link; /* The end of its path. */
	struct node *vacant;
	uint32_t stale; /* What that node held. */
};

/* Returns the key's handle, held; or 0. */
static uint32_t look_up(const struct key *key, struct place *place)
{
	uint64_t path = key->hash;
	struct node *node;

	*place = (struct place){ .link = &registry.root };
	for (; (node = shm_acquire(place->link)); path <<= 2) {
		uint32_t handle = shm_acquire(&node->handle);
		struct entry *entry = registry_at(shm_index(handle));

		if (!is_current(shm_acquire(&entry->state), handle)) {
			if (!place->vacant)
				*place = (struct place){ .vacant = node, .stale = handle };
		} else if (shm_load(&entry->hash) == key->hash && change_holders(handle, true)) {
			/* Only a holder may read the text. */
			if (has_key(entry, key))
				return handle;
			(void)change_holders(handle, false);
		}
		place->link = &node->children[path >> 62];
	}
	return 0;
}

/* Puts a new entry in the trie. If another thread was first, returns that one's handle instead. */
static uint32_t insert(const struct key *key, uint32_t handle, struct place *place)
{
	struct node *node = NULL;

	for (;;) {
		struct node *none = NULL;
		uint32_t first;

		if (!place->vacant && !node)
			node = arena_take(&registry.arena, sizeof(*node));
		if (node)
			node->handle = handle;
		/* With no memory it works all the same, but the next _new will not find it. */
		if (place->vacant ? shm_swap_if(&place->vacant->handle, &place->stale, handle)
				  : !node || shm_swap_if(place->link, &none, node))
			return handle;
		first = look_up(key, place);
		if (first) {
			(void)change_holders(handle, false);
			return first;
		}
	}
}

static bool agrees(const struct entry *entry, enum kind kind, const struct text *declared)
{
	enum kind its_kind = entry->kind == KIND_FAMILY ? entry->family_kind : entry->kind;
	const char *part = entry->text;

	for (size_t i = 0; i < SHM_TEXT_HELP; i++, part += strlen(part) + 1)
		if (strcmp(part, declared->parts[i]) != 0)
			return false;
	return its_kind == kind;
}

/* Keeps the hold on `handle` only if it is declared as `kind` and `text` are. */
static int check(uint32_t handle, enum kind kind, const struct text *text, uint64_t *ret)
{
	const struct entry *entry = registry_at(shm_index(handle));

	*ret = id_make(entry->kind == KIND_FAMILY ? entry->family_kind : entry->kind, handle);
	if (agrees(entry, kind, text))
		return 0;
	(void)change_holders(handle, false);
	return -EEXIST;
}

static int hold_family(struct client_process *process, enum kind kind, const struct text *text,
		       uint64_t *ret)
{
	struct text bare = { .parts = { text->parts[SHM_TEXT_NAME], text->parts[SHM_TEXT_UNIT],
					text->parts[SHM_TEXT_FIRST], text->parts[SHM_TEXT_SECOND],
					"" } };
	struct key key = key_of(KIND_FAMILY, &bare);
	struct place place;
	uint32_t handle = look_up(&key, &place);

	if (!handle) {
		int r = make_entry(process, &key, 0, &handle);

		if (r < 0)
			return r;
		registry_at(shm_index(handle))->family_kind = (uint8_t)kind;
		handle = insert(&key, handle, &place);
	}
	return check(handle, kind, text, ret);
}

/* Ratios are never released, and never written. */
static void list_ratio(uint32_t index)
{
	uint32_t next = shm_load(&registry.ratios);

	do
		registry_at(index)->next = next;
	while (!shm_swap_if(&registry.ratios, &next, index));
}

int registry_hold(struct client_process *process, enum kind kind, const struct text *text,
		  enum registry_limit limit, uint64_t *ret)
{
	struct key key = key_of(kind, text);
	struct place place;
	uint32_t handle = look_up(&key, &place), family = 0, found;
	int r;

	if (handle)
		return check(handle, kind, text, ret);
	if (limit == REGISTRY_WITHIN_LIMIT && is_at_limit(process))
		return -EMFILE;
	if (space_of(kind) == KIND_COUNTER) {
		r = hold_family(process, kind, text, ret);
		if (r < 0)
			return r;
		family = id_handle(*ret);
	}
	r = make_entry(process, &key, family, &handle);
	if (r < 0) {
		if (family)
			(void)change_holders(family, false);
		return r;
	}
	found = insert(&key, handle, &place);
	if (found == handle && kind == KIND_RATIO)
		list_ratio(shm_index(handle));
	return check(found, kind, text, ret);
}
