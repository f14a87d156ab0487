/*
 * libclient/with.c: statd_with(), and the cache that finds a series by its base and one label.
 *
 * The cache is only a hint. What it leads to is checked against the series' own text, and what it
 * lacks is found in the registry.
 */
#include "libclient/error.h"
#include "libclient/registry.h"
#include "libclient/series.h"

#include <errno.h>
#include <string.h>

#define PROBES 8u
#define FIRST_SIZE 1024u
#define LARGEST_SIZE (4 * SHM_SERIES)

/* Open addressing. A word is a hash times 2^32, plus a handle. One that is replaced stays mapped.
 */
struct cache {
	uint32_t mask;
	shm_u64 words[];
};

struct query {
	uint64_t base;
	const char *key;
	const char *value;
	size_t length;
	uint32_t hash;
};

static struct cache *cache;
static struct arena arena = { .fate = MEMORY_INHERITED };

HOT_INLINE uint64_t load(const char *bytes, size_t size)
{
	uint64_t word;
	uint32_t half;

	if (size == sizeof(half)) {
		__builtin_memcpy(&half, bytes, sizeof(half));
		return half;
	}
	__builtin_memcpy(&word, bytes, sizeof(word));
	return word;
}

/* The last 8 bytes, or all if there are fewer. With the length, it tells any two of those apart. */
HOT_INLINE uint64_t tail_of(const char *text, size_t length)
{
	const unsigned char *bytes = (const unsigned char *)text;

	if (length >= 8)
		return load(text + length - 8, 8);
	if (length >= 4)
		return load(text, 4) << 32 | load(text + length - 4, 4);
	return length ? (uint64_t)bytes[0] << 16 | (uint64_t)bytes[length / 2] << 8 |
				bytes[length - 1]
		      : 0;
}

/* The address is a seed, since values may come from whoever sends a request. */
HOT_INLINE uint32_t hash_of(uint64_t base, const char *value, size_t length)
{
	uint64_t hash = shm_mix(base + length, (uintptr_t)&cache);

	for (size_t at = 0; at + 8 < length; at += 8)
		hash = shm_mix(hash, load(value + at, 8));
	return (uint32_t)(shm_mix(shm_mix(hash, tail_of(value, length)), 0));
}

HOT_INLINE bool is_label(const char *text, const struct query *query)
{
	size_t length = query->length;

	for (const char *key = query->key; *key; key++)
		if (*text++ != *key)
			return false;
	if (*text++)
		return false;
	for (size_t at = 0; at + 8 < length; at += 8)
		if (load(text + at, 8) != load(query->value + at, 8))
			return false;
	return tail_of(text, length) == tail_of(query->value, length);
}

/* A route: the base's handle, where the label's key is in the text, and the length of its value. */
HOT_INLINE uint64_t route_of(uint64_t base, size_t offset, size_t length)
{
	return (uint64_t)id_handle(base) << 32 | length << 16 | offset;
}

HOT_INLINE bool is_held(const struct entry *entry, uint32_t handle)
{
	uint64_t state = shm_acquire(&entry->state);

	return (uint32_t)state && entry_handle(state, shm_index(handle)) == handle;
}

/* The id of that handle if it is what is asked for, else 0. */
HOT_INLINE uint64_t check(uint32_t handle, const struct query *query)
{
	const struct entry *entry = registry_at(shm_index(handle));

	for (size_t i = 0; i < ENTRY_ROUTES; i++) {
		uint64_t route = shm_acquire(&entry->routes[i]), id = shm_load(&entry->id);

		/* The entry may be passing to another series, so it is checked after its text. */
		if (route >> 16 == route_of(query->base, 0, query->length) >> 16 &&
		    is_label(shm_load(&entry->text) + (uint16_t)route, query)) {
			__atomic_thread_fence(__ATOMIC_ACQUIRE);
			/* If only a _new holds it, the slow path takes a hold of its own. */
			if (!is_held(entry, handle) || !shm_load(&entry->is_derived))
				return 0;
			return id_handle(id) == handle ? id : 0;
		}
	}
	return 0;
}

/* Takes an empty word, or one of a series that has been released. False if there is none. */
static bool put(struct cache *into, uint64_t word)
{
	for (uint32_t i = 0; i < PROBES; i++) {
		shm_u64 *place = &into->words[((word >> 32) + i) & into->mask];
		uint64_t old = shm_load(place);

		if (old == word ||
		    ((!old || !is_held(registry_at(shm_index((uint32_t)old)), (uint32_t)old)) &&
		     shm_swap_if(place, &old, word)))
			return true;
	}
	return false;
}

/* Puts a larger one in the place of `old`, unless another thread has. */
static bool grow(struct cache *old)
{
	uint32_t size = old ? 4 * (old->mask + 1) : FIRST_SIZE;
	struct cache *larger;

	size = size < LARGEST_SIZE ? size : LARGEST_SIZE;
	if (old && size == old->mask + 1)
		return false;
	larger = arena_take(&arena, sizeof(*larger) + size * sizeof(larger->words[0]));
	if (!larger)
		return false;
	larger->mask = size - 1;
	for (uint32_t i = 0; old && i <= old->mask; i++)
		if (shm_load(&old->words[i]))
			(void)put(larger, shm_load(&old->words[i]));
	(void)shm_swap_if(&cache, &old, larger);
	return true;
}

/* Where the label's key is in the entry's text, or 0 if it has no such label, as an overflow. */
static size_t find_label(const struct entry *entry, const struct query *query)
{
	struct text text;

	text_unpack(entry->text, entry->n_labels, &text);
	for (size_t i = 0; i < text.n_labels; i++)
		if (strlen(text.labels[i].value) == query->length &&
		    is_label(text.labels[i].key, query))
			return (size_t)(text.labels[i].key - entry->text);
	return 0;
}

static void remember(struct entry *entry, const struct query *query)
{
	size_t offset = find_label(entry, query), at = 0;
	uint64_t route = route_of(query->base, offset, query->length);
	struct cache *current;

	if (!offset)
		return;
	while (at + 1 < ENTRY_ROUTES && shm_load(&entry->routes[at]) &&
	       shm_load(&entry->routes[at]) != route)
		at++;
	shm_release(&entry->routes[at], route);
	do
		current = shm_acquire(&cache);
	while (!(current && put(current, (uint64_t)query->hash << 32 | id_handle(entry->id))) &&
	       grow(current));
}

static __attribute__((noinline)) uint64_t with_slowly(uint64_t base, const char *key,
						      const char *value, size_t length)
{
	const struct entry *base_entry = registry_find(base);
	char copy[SHM_VALUE_MAX + 2];
	struct entry *entry;
	int saved = errno;
	uint64_t id;

	if (!base)
		return 0;
	if (!base_entry || !id_is(base, KIND_COUNTER, KIND_STALL)) {
		(void)series_refuse("statd_with");
		return 0;
	}
	/* One byte too many is enough to have it refused. */
	length = length <= SHM_VALUE_MAX ? length : SHM_VALUE_MAX + 1;
	memory_copy(copy, value, value ? length : 0);
	copy[length] = '\0';
	id = series_derive(base, key ? key : "", value ? copy : NULL, length);
	entry = registry_find(id);
	if (!entry)
		return 0;
	remember(entry, &(struct query){ base, key, copy, length, hash_of(base, copy, length) });
	/* All calls share one hold. */
	if (shm_swap(&entry->is_derived, true))
		(void)registry_let_go(id);
	errno = saved;
	return id;
}

HOT_INLINE uint64_t with(uint64_t base, const char *key, const char *value, size_t length)
{
	const struct cache *current = shm_acquire(&cache);
	struct query query = { base, key, value, length, 0 };

	if (unlikely(!current || !key || !value || length > SHM_VALUE_MAX || !registry_find(base)))
		return with_slowly(base, key, value, length);
	query.hash = hash_of(base, value, length);
	for (uint32_t i = 0; i < PROBES; i++) {
		uint64_t word = shm_acquire(&current->words[(query.hash + i) & current->mask]);
		uint64_t id = word && word >> 32 == query.hash ? check((uint32_t)word, &query) : 0;

		if (likely(id))
			return id;
	}
	return with_slowly(base, key, value, length);
}

uint64_t statd_with_n(uint64_t id, const char *key, const char *value, size_t length)
{
	return with(id, key, value || length ? value : "", length);
}

uint64_t statd_with(uint64_t id, const char *key, const char *value)
{
	return with(id, key, value, value ? strlen(value) : 0);
}
