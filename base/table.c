/* A hash table that grows by one chain at a time, and SipHash-1-3. */
#include "base/table.h"

#include <endian.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define SPLIT_AHEAD 8

void table_init(struct table *table)
{
	*table = (struct table){ 0 };
	/* Early in a boot there may be no entropy yet. Addresses are hard to guess too. */
	if (getrandom(table->key, sizeof(table->key), GRND_NONBLOCK) != sizeof(table->key)) {
		table->key[0] = (uintptr_t)table;
		table->key[1] = (uintptr_t)&table;
	}
}

void table_done(struct table *table)
{
	free(table->chains);
	*table = (struct table){ .key = { table->key[0], table->key[1] } };
}

static uint64_t rotate(uint64_t word, unsigned bits)
{
	return word << bits | word >> (64 - bits);
}

static inline void sip_round(uint64_t v[4])
{
	v[0] += v[1];
	v[2] += v[3];
	v[1] = rotate(v[1], 13) ^ v[0];
	v[3] = rotate(v[3], 16) ^ v[2];
	v[0] = rotate(v[0], 32) + v[3];
	v[2] += v[1];
	v[1] = rotate(v[1], 17) ^ v[2];
	v[3] = rotate(v[3], 21) ^ v[0];
	v[2] = rotate(v[2], 32);
}

static inline void sip_absorb(uint64_t v[4], uint64_t word)
{
	v[3] ^= word;
	sip_round(v);
	v[0] ^= word;
}

static uint64_t load_word(const char *bytes, size_t size)
{
	uint64_t word = 0;

	if (size > 0)
		memcpy(&word, bytes, size);
	return le64toh(word);
}

uint64_t table_hash(const struct table *table, uint64_t before, const void *data, size_t size)
{
	uint64_t v[4] = { table->key[0] ^ 0x736f6d6570736575, table->key[1] ^ 0x646f72616e646f6d,
			  table->key[0] ^ 0x6c7967656e657261, table->key[1] ^ 0x7465646279746573 };
	const char *bytes = data;
	size_t left = size;

	sip_absorb(v, before);
	for (; left >= 8; left -= 8, bytes += 8)
		sip_absorb(v, load_word(bytes, 8));
	sip_absorb(v, load_word(bytes, left) | (uint64_t)(size + 8) << 56);
	v[2] ^= 0xff;
	for (int i = 0; i < 3; i++)
		sip_round(v);
	return v[0] ^ v[1] ^ v[2] ^ v[3];
}

uint64_t table_hash_string(const struct table *table, uint64_t before, const char *text)
{
	return table_hash(table, before, text, strlen(text));
}

uint64_t table_hash_number(const struct table *table, uint64_t before, uint64_t number)
{
	return table_hash(table, before, &number, sizeof(number));
}

/* A chain whose turn to be split has not come yet also has the links of its other half. */
static size_t index_of(const struct table *table, uint64_t hash)
{
	size_t index = (size_t)hash & table->mask;

	return index <= table->last ? index : index & table->mask >> 1;
}

static struct table_link **chain_of(struct table *table, uint64_t hash)
{
	return table->chains ? &table->chains[index_of(table, hash)] : &table->first;
}

static struct table_link *head_of(const struct table *table, uint64_t hash)
{
	return table->chains ? table->chains[index_of(table, hash)] : table->first;
}

static void push(struct table_link **chain, struct table_link *link)
{
	link->next = *chain;
	*chain = link;
}

static bool make_room(struct table *table)
{
	struct table_link **chains =
		reallocarray(table->chains, 2 * (table->mask + 1), sizeof(struct table_link *));

	if (!chains)
		return false;
	if (!table->chains)
		chains[0] = table->first;
	table->chains = chains;
	table->mask = 2 * table->mask + 1;
	return true;
}

/* Linear hashing: it grows by one chain at a time, so no insert has to move all the links. */
static void split(struct table *table)
{
	struct table_link **old, *link, *next;

	if (table->last == table->mask && !make_room(table))
		return;
	table->chains[++table->last] = NULL;
	old = &table->chains[table->last & table->mask >> 1];
	/* The links of the chains that come next are not in the cache. */
	if (table->last + SPLIT_AHEAD <= table->mask) {
		__builtin_prefetch(old[SPLIT_AHEAD]);
		if (old[SPLIT_AHEAD / 2])
			__builtin_prefetch(old[SPLIT_AHEAD / 2]->next);
	}
	for (link = *old, *old = NULL; link; link = next) {
		next = link->next;
		push(chain_of(table, link->hash), link);
	}
}

void table_insert(struct table *table, struct table_link *link, uint64_t hash)
{
	if (table->n > table->last)
		split(table);
	link->hash = hash;
	push(chain_of(table, hash), link);
	table->n++;
}

void table_remove(struct table *table, struct table_link *link)
{
	struct table_link **at = chain_of(table, link->hash);

	while (*at != link)
		at = &(*at)->next;
	*at = link->next;
	table->n--;
}

void table_shrink(struct table *table)
{
	struct table_link *all = NULL, *next;

	if (table->n >= table->last / 4)
		return;
	for (struct table_link *link = table_walk(table, NULL); link; link = next) {
		next = table_walk(table, link);
		push(&all, link);
	}
	table_done(table);
	for (; all; all = next) {
		next = all->next;
		table_insert(table, all, all->hash);
	}
}

static struct table_link *with_hash(struct table_link *link, uint64_t hash)
{
	while (link && link->hash != hash)
		link = link->next;
	return link;
}

struct table_link *table_first(const struct table *table, uint64_t hash)
{
	return with_hash(head_of(table, hash), hash);
}

struct table_link *table_next(const struct table_link *link)
{
	return with_hash(link->next, link->hash);
}

struct table_link *table_walk(const struct table *table, const struct table_link *link)
{
	if (link && link->next)
		return link->next;
	for (size_t i = link ? index_of(table, link->hash) + 1 : 0; i <= table->last; i++)
		if (head_of(table, i))
			return head_of(table, i);
	return NULL;
}
