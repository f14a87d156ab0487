/* ctl/render/entry.h: the little that a table keeps of a row of `get`, while it waits for the
 * others. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct entry {
	const json_t *owner; /* One object for all of an owner's entries. */
	size_t owner_rank;   /* Where that sorts. */
	size_t position;     /* Of its row in the reply. */
	char *name;
	char *labels; /* As row_labels() gives them. */
	json_t *unit, *phase_kind;
	bool is_gauge, disabled;
	bool folded;				  /* Another entry's line stands for it. */
	struct entry *first_child, *next_sibling; /* For ctl/render/outline.h. */
	size_t n_values;
	json_t *values[]; /* Its figures, horizon by horizon. NULL where it has none. */
};

struct entries {
	struct entry **items;
	size_t n;
};

/* The caller sets the values, each to a reference of the entry's own. */
struct entry *entry_new(const json_t *row, const json_t *owner, size_t position, size_t n_values);
void entry_free(struct entry *entry);

/* A copy of a list, in the order that entries_find() needs. Free its items. */
struct entries entries_index(struct entries entries);
/* The series of that name and those labels whose owner is that of `other`, or NULL. */
struct entry *entries_find(struct entries index, const struct entry *other, const char *name,
			   const char *labels);
/* Equals come in the order of the reply. */
void entries_sort(struct entries entries,
		  int (*compare)(const struct entry *a, const struct entry *b));
int entry_compare_owners(const struct entry *a, const struct entry *b);
