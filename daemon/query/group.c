#include "daemon/query/group.h"

#include "daemon/model/series.h"

#include <errno.h>
#include <stdlib.h>

#define MEMBERS_AT_ONCE (SELECTION_BUDGET / 2)

/* Returns the array with room for one more than n, or NULL. */
static void *with_room(void *items, size_t n, size_t *capacity, size_t size)
{
	void *grown = n < *capacity ? items : reallocarray(items, 2 * n + 1, size);

	if (grown && n == *capacity)
		*capacity = 2 * n + 1;
	return grown;
}

static struct group *group_new(const struct group *identity)
{
	struct group *group = malloc(sizeof(*group));

	if (!group)
		return NULL;
	*group = *identity;
	group->series->readers++;
	return group;
}

static void group_free(struct group *group)
{
	if (!group)
		return;
	group->series->readers--;
	for (size_t i = 0; i < group->n; i++)
		group->members[i].series->readers--;
	free(group->members);
	free(group);
}

static int join(struct group *group, struct series *series, unsigned role)
{
	struct member *members =
		with_room(group->members, group->n, &group->capacity, sizeof(*members));

	if (!members)
		return -ENOMEM;
	group->members = members;
	members[group->n++] = (struct member){ series, role };
	series->readers++;
	return 0;
}

static int compare_labels(const struct group *a, const struct group *b)
{
	uint32_t ours = a->labels, theirs = b->labels;

	for (; ours && theirs; ours &= ours - 1, theirs &= theirs - 1) {
		const struct shm_label *x = &a->labelled->labels[__builtin_ctz(ours)];
		const struct shm_label *y = &b->labelled->labels[__builtin_ctz(theirs)];
		int order = strcmp(x->key, y->key);

		order = order ? order : strcmp(x->value, y->value);
		if (order)
			return order;
	}
	return COMPARE(ours != 0, theirs != 0);
}

/* The groups of one tree have one name. */
static int compare(const void *identity, const struct tree_node *node)
{
	const struct group *a = identity, *b = CONTAINER_OF(node, struct group, node);
	const struct series_key *x = &a->series->key, *y = &b->series->key;
	int order = compare_labels(a, b);

	order = order ? order : COMPARE(x->kind, y->kind);
	order = order ? order : COMPARE(x->phase_kind, y->phase_kind);
	order = order ? order : strcmp(x->unit, y->unit);
	return order || x->kind != SHM_RATIO ? order : COMPARE(a->series->id, b->series->id);
}

static int add(struct tree *groups, const struct group *identity, struct series *series,
	       enum side side)
{
	struct tree_node *node = tree_find(groups, identity, compare);
	struct group *group = node ? CONTAINER_OF(node, struct group, node) : group_new(identity);

	if (!group || join(group, series, side) < 0) {
		if (!node)
			group_free(group);
		return -ENOMEM;
	}
	group->sides |= 1u << side;
	if (!node)
		tree_insert(groups, &group->node, group, compare);
	return 0;
}

static uint32_t labels_listed(const struct series *series, const char *const *keys, size_t n_keys)
{
	uint32_t listed = 0;

	for (size_t i = 0; i < series->key.n_labels; i++)
		for (size_t k = 0; k < n_keys; k++)
			if (strcmp(series->labels[i].key, keys[k]) == 0)
				listed |= 1u << i;
	return listed;
}

static uint32_t labels_kept(const struct series *series, const struct request *request)
{
	uint32_t all = (uint32_t)((UINT64_C(1) << series->key.n_labels) - 1);

	return all & ~labels_listed(series, request->without.items, request->without.n);
}

/* A declared ratio has a row for each value of the labels that both its sides have, and sums over
 * the others: errors{code,host} / requests{host} is a row for each host. */
struct ratio {
	struct tree *groups;
	const struct selection *selection;
	struct series *series;
	enum side side;
	bool has_sides;
	const char *keys[2][2 * SHM_LABELS_MAX];
	size_t n_keys[2];
};

static int note_keys(void *context, struct series *series)
{
	struct ratio *ratio = context;
	const char **keys = ratio->keys[ratio->side];
	size_t *n = &ratio->n_keys[ratio->side];
	uint32_t known = labels_listed(series, keys, *n);

	for (size_t i = 0; i < series->key.n_labels && *n < 2 * SHM_LABELS_MAX; i++)
		if (!(known >> i & 1))
			keys[(*n)++] = series->labels[i].key;
	return 0;
}

static int add_side(void *context, struct series *series)
{
	struct ratio *ratio = context;
	enum side other = ratio->side == SIDE_NUMERATOR ? SIDE_DENOMINATOR : SIDE_NUMERATOR;
	uint32_t shared = ratio->series->key.automatic
				  ? UINT32_MAX
				  : labels_listed(series, ratio->keys[other], ratio->n_keys[other]);
	struct group identity = { .series = ratio->series, .labelled = series };
	struct shm_label labels[SHM_LABELS_MAX];
	size_t n = 0;

	if (series->forgotten)
		return 0;
	ratio->has_sides = true;
	for (size_t i = 0; i < series->key.n_labels; i++)
		if (shared >> i & 1)
			labels[n++] = series->labels[i];
	if (!selection_matches(ratio->selection, ratio->series->key.name, labels, n))
		return 0;
	identity.labels = shared & labels_kept(series, ratio->selection->request);
	return add(ratio->groups, &identity, series, ratio->side);
}

static int each_side(struct ratio *ratio, int (*visit)(void *context, struct series *series))
{
	const struct series *series = ratio->series;
	int r;

	ratio->side = SIDE_NUMERATOR;
	r = series_each_of_side(series->app, series->key.numerator, visit, ratio);
	ratio->side = SIDE_DENOMINATOR;
	return r < 0 ? r : series_each_of_side(series->app, series->key.denominator, visit, ratio);
}

static int add_ratio(struct tree *groups, const struct selection *selection, struct series *series)
{
	struct ratio ratio = { .groups = groups, .selection = selection, .series = series };
	int r;

	if (series_is_overruled(series))
		return 0;
	if (!series->key.automatic)
		(void)each_side(&ratio, note_keys);
	r = each_side(&ratio, add_side);
	if (r < 0 || ratio.has_sides || !selection_matches(selection, series->key.name, NULL, 0))
		return r;
	return add(groups, &(struct group){ .series = series, .labelled = series }, series,
		   SIDE_NEITHER);
}

int groups_add(struct tree *groups, const struct selection *selection, struct series *series)
{
	struct group identity = { .series = series, .labelled = series };

	if (series->key.kind == SHM_RATIO)
		return add_ratio(groups, selection, series);
	identity.labels = labels_kept(series, selection->request);
	return add(groups, &identity, series, SIDE_NEITHER);
}

struct group *groups_take(struct tree *groups)
{
	const unsigned both = 1u << SIDE_NUMERATOR | 1u << SIDE_DENOMINATOR;
	struct tree_node *node;

	while ((node = tree_first(groups))) {
		struct group *group = CONTAINER_OF(node, struct group, node);

		tree_remove(groups, node);
		if (!group->series->key.automatic || group->sides == both)
			return group;
		group_free(group);
	}
	return NULL;
}

void groups_done(struct tree *groups)
{
	struct group *group;

	while ((group = groups_take(groups)))
		group_free(group);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct member *)a)->series->key.name,
		      ((const struct member *)b)->series->key.name);
}

int group_of_states(const struct app *app, struct group **ret)
{
	struct series *state = LIST_FIRST(&app->states);
	struct group *group = state ? group_new(&(struct group){ .series = state }) : NULL;

	for (; state; state = LIST_NEXT(state, sibling))
		if (!group || join(group, state, 0) < 0) {
			group_free(group);
			return -ENOMEM;
		}
	if (group)
		qsort(group->members, group->n, sizeof(*group->members), compare_names);
	for (size_t i = 0; group && i < group->n; i++)
		group->members[i].role = (unsigned)i;
	*ret = group;
	return 0;
}

void rows_start(struct rows *rows, struct group *group)
{
	group_free(rows->group);
	rows->group = group;
	rows->n = rows->next = rows->n_listed = 0;
	rows->last = (struct position){ .pid = INT32_MIN };
}

void rows_done(struct rows *rows)
{
	rows_start(rows, NULL);
	free(rows->parts);
}

static int add_parts(struct rows *rows, const struct selection *selection,
		     const struct member *member)
{
	enum tier source = selection->source;
	const struct cell *cell;

	if (member->series->key.kind == SHM_GAUGE && source < TIER_PROCESS)
		source = TIER_PROCESS;
	TAILQ_FOREACH(cell, &member->series->cells[source], of_series) {
		const struct owner *row = selection_row_of(selection, cell->owner);
		struct part *parts;

		if (!row || position_compare(position_of(row), rows->last) <= 0)
			continue;
		parts = with_room(rows->parts, rows->n, &rows->capacity, sizeof(*parts));
		if (!parts)
			return -ENOMEM;
		rows->parts = parts;
		parts[rows->n++] = (struct part){ cell, row, cell->birth, member->role };
	}
	return 0;
}

static int compare_parts(const void *first, const void *second)
{
	const struct part *a = first, *b = second;

	return a->row == b->row ? COMPARE(a->role, b->role)
				: position_compare(position_of(a->row), position_of(b->row));
}

/* Goes on listing the parts of the rows after `last`. An app's cells last as long as their series,
 * so only they can be listed a few at a time. */
static int list_parts(struct rows *rows, const struct selection *selection)
{
	size_t end = rows->group->n;

	if (selection->source == TIER_APP && end - rows->n_listed > MEMBERS_AT_ONCE)
		end = rows->n_listed + MEMBERS_AT_ONCE;
	rows->cells_freed = selection->model->cells_freed;
	while (rows->n_listed < end)
		if (add_parts(rows, selection, &rows->group->members[rows->n_listed++]) < 0)
			return -ENOMEM;
	/* An app has one row, and members are in the order of their roles. */
	if (rows->n > 1 && selection->by != TIER_APP)
		qsort(rows->parts, rows->n, sizeof(*rows->parts), compare_parts);
	return end < rows->group->n ? -EAGAIN : 0;
}

int rows_next(struct rows *rows, const struct selection *selection, const struct part **ret)
{
	size_t first;
	int r;

	if (selection->source != TIER_APP && rows->next < rows->n &&
	    rows->cells_freed != selection->model->cells_freed)
		rows->n = rows->next = rows->n_listed = 0;
	r = rows->n_listed < rows->group->n ? list_parts(rows, selection) : 0;
	if (r < 0)
		return r;
	if (rows->next == rows->n)
		return 0;
	first = rows->next;
	while (rows->next < rows->n && rows->parts[rows->next].row == rows->parts[first].row)
		rows->next++;
	rows->last = position_of(rows->parts[first].row);
	*ret = &rows->parts[first];
	return (int)(rows->next - first);
}
