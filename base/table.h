/*
 * base/table.h: a hash table of links that are members of the caller's own structures.
 *
 * Hashes come from SipHash-1-3 under a random key, so nobody can choose names that collide. They
 * differ from run to run: never store one, and never let the order of a walk show. A number that
 * the kernel chose, such as a pid, can be its own hash, and then table_first() finds it.
 *
 *     uint64_t hash = table_hash_string(&table, 0, name);
 *
 *     for (struct table_link *l = table_first(&table, hash); l; l = table_next(l))
 *             if (strcmp(CONTAINER_OF(l, struct thing, link)->name, name) == 0) ...
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CONTAINER_OF(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))

struct table_link {
	struct table_link *next;
	uint64_t hash;
};

struct table {
	size_t n;	   /* Links in it. The rest is private. */
	size_t mask, last; /* The last chain that there is room for, and the last in use. */
	struct table_link **chains; /* NULL while there is only `first`. */
	struct table_link *first;
	uint64_t key[2];
};

void table_init(struct table *table);
void table_done(struct table *table); /* Leaves it empty and usable. The links are the caller's. */

/* To hash a key of several parts, give each the hash so far as `before`; the first gets 0. */
uint64_t table_hash(const struct table *table, uint64_t before, const void *data, size_t size);
uint64_t table_hash_string(const struct table *table, uint64_t before, const char *text);
uint64_t table_hash_number(const struct table *table, uint64_t before, uint64_t number);

/* Cannot fail: with no memory to grow, the table only gets slower. */
void table_insert(struct table *table, struct table_link *link, uint64_t hash);
void table_remove(struct table *table, struct table_link *link);

/* Frees the room that removed links have left. Not during a walk. */
void table_shrink(struct table *table);

/* The links that have this hash, then NULL. */
struct table_link *table_first(const struct table *table, uint64_t hash);
struct table_link *table_next(const struct table_link *link);

/* Every link: the first if `link` is NULL, and NULL after the last. Once a walk has the next link,
 * it may remove the one before. It must not insert. */
struct table_link *table_walk(const struct table *table, const struct table_link *link);
