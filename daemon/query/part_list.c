/* Lists the cells that make each row of a set of series. */
#include "daemon/query/part_list.h"

#include <errno.h>
#include <stdlib.h>

#define MEMBERS_AT_ONCE (SELECTION_BUDGET / 2)

static size_t count(const struct part_list *list)
{
	return list->parts.size / sizeof(struct row_part);
}

static void clear(struct part_list *list)
{
	list->parts.size = list->next = list->n_listed = 0;
}

void part_list_start(struct part_list *list, struct series_set *set)
{
	series_set_free(list->set);
	list->set = set;
	list->last = (struct position){ .pid = INT32_MIN };
	clear(list);
}

void part_list_done(struct part_list *list)
{
	part_list_start(list, NULL);
	buffer_done(&list->parts);
}

static void add_cells(struct part_list *list, const struct selection *selection,
		      const struct set_member *member)
{
	enum tier source = selection->source;
	const struct cell *cell;

	if (!kind_rules[member->series->key.kind].by_thread && source < TIER_PROCESS)
		source = TIER_PROCESS;
	TAILQ_FOREACH(cell, &member->series->cells[source], of_series) {
		struct row_part part = { cell, selection_row_of(selection, cell->owner),
					 cell->birth, member->role };

		if (part.row && position_compare(position_of(part.row), list->last) > 0)
			buffer_add(&list->parts, &part, sizeof(part));
	}
}

static int compare_parts(const void *first, const void *second)
{
	const struct row_part *a = first, *b = second;

	return a->row == b->row ? COMPARE(a->role, b->role)
				: position_compare(position_of(a->row), position_of(b->row));
}

/* Goes on listing the parts of the rows after `last`. An app's cells last as long as their series,
 * so only they can be listed a few at a time. */
static int list_more(struct part_list *list, const struct selection *selection)
{
	size_t end = list->set->n;

	if (selection->source == TIER_APP && end - list->n_listed > MEMBERS_AT_ONCE)
		end = list->n_listed + MEMBERS_AT_ONCE;
	list->cells_freed = selection->model->cells_freed;
	while (list->n_listed < end)
		add_cells(list, selection, &list->set->members[list->n_listed++]);
	if (list->parts.failed)
		return -ENOMEM;
	/* An app has one row, and members are in the order of their roles. */
	if (count(list) > 1 && selection->by != TIER_APP)
		qsort(list->parts.data, count(list), sizeof(struct row_part), compare_parts);
	return end < list->set->n ? -EAGAIN : 0;
}

int part_list_next(struct part_list *list, const struct selection *selection,
		   const struct row_part **ret)
{
	const struct row_part *parts;
	size_t first;
	int r;

	if (!list->set)
		return 0;
	if (selection->source != TIER_APP && list->next < count(list) &&
	    list->cells_freed != selection->model->cells_freed)
		clear(list);
	r = list->n_listed < list->set->n ? list_more(list, selection) : 0;
	if (r < 0 || list->next == count(list))
		return r;
	parts = (const void *)list->parts.data;
	first = list->next;
	while (list->next < count(list) && parts[list->next].row == parts[first].row)
		list->next++;
	list->last = position_of(parts[first].row);
	*ret = &parts[first];
	return (int)(list->next - first);
}
