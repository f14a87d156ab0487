#include "ctl/render/entry.h"

#include "ctl/cli/command.h"
#include "ctl/client/row.h"

#include <stdlib.h>
#include <string.h>

typedef int comparison(const struct entry *a, const struct entry *b);

struct entry *entry_new(const json_t *row, const json_t *owner, size_t position, size_t n_values)
{
	struct entry *entry = must(calloc(1, sizeof(*entry) + n_values * sizeof(json_t *)));

	entry->owner = owner;
	entry->position = position;
	entry->name = must(strdup(row_text(row, "name")));
	entry->labels = row_labels(row);
	entry->unit = json_incref(json_object_get(row, "unit"));
	entry->phase_kind = json_incref(json_object_get(row, "phase_kind"));
	entry->is_gauge = strcmp(row_text(row, "kind"), "gauge") == 0;
	entry->disabled = row_is_disabled(row);
	entry->n_values = n_values;
	return entry;
}

void entry_free(struct entry *entry)
{
	for (size_t i = 0; i < entry->n_values; i++)
		json_decref(entry->values[i]);
	json_decref(entry->phase_kind);
	json_decref(entry->unit);
	free(entry->labels);
	free(entry->name);
	free(entry);
}

int entry_compare_owners(const struct entry *a, const struct entry *b)
{
	return (a->owner_rank > b->owner_rank) - (a->owner_rank < b->owner_rank);
}

static int compare_series(const struct entry *a, const struct entry *b)
{
	int order = entry_compare_owners(a, b);

	if (order == 0)
		order = strcmp(a->name, b->name);
	return order ? order : strcmp(a->labels, b->labels);
}

static int compare_stably(const void *first, const void *second, void *compare)
{
	const struct entry *a = *(struct entry *const *)first, *b = *(struct entry *const *)second;
	int order = (*(comparison **)compare)(a, b);

	return order ? order : (a->position > b->position) - (a->position < b->position);
}

void entries_sort(struct entries entries, comparison *compare)
{
	if (entries.n > 1)
		qsort_r(entries.items, entries.n, sizeof(struct entry *), compare_stably, &compare);
}

struct entries entries_index(struct entries entries)
{
	struct entries index = { must(calloc(entries.n + 1, sizeof(struct entry *))), entries.n };

	for (size_t i = 0; i < entries.n; i++)
		index.items[i] = entries.items[i];
	entries_sort(index, compare_series);
	return index;
}

static int compare_with_item(const void *wanted, const void *item)
{
	return compare_series(wanted, *(struct entry *const *)item);
}

struct entry *entries_find(struct entries index, const struct entry *other, const char *name,
			   const char *labels)
{
	struct entry wanted = { .owner_rank = other->owner_rank,
				.name = (char *)name,
				.labels = (char *)labels };
	struct entry **found =
		bsearch(&wanted, index.items, index.n, sizeof(struct entry *), compare_with_item);

	return found ? *found : NULL;
}
