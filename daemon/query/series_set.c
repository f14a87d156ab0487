/* Gathers series into the sets that make rows. */
#include "daemon/query/series_set.h"

#include "daemon/model/series.h"

#include <errno.h>
#include <stdlib.h>

static struct series_set *set_new(const struct series_set *identity)
{
	struct series_set *set = malloc(sizeof(*set));

	if (!set)
		return NULL;
	*set = *identity;
	set->series->readers++;
	return set;
}

void series_set_free(struct series_set *set)
{
	if (!set)
		return;
	set->series->readers--;
	for (size_t i = 0; i < set->n; i++)
		set->members[i].series->readers--;
	free(set->members);
	free(set);
}

static int join(struct series_set *set, struct series *series, unsigned role)
{
	if (set->n == set->capacity) {
		void *grown = reallocarray(set->members, 2 * set->n + 1, sizeof(*set->members));

		if (!grown)
			return -ENOMEM;
		set->members = grown;
		set->capacity = 2 * set->n + 1;
	}
	set->members[set->n++] = (struct set_member){ series, role };
	series->readers++;
	return 0;
}

static int compare_labels(const struct series_set *a, const struct series_set *b)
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

/* The sets of one tree have one name. */
static int compare(const void *identity, const struct tree_node *node)
{
	const struct series_set *a = identity, *b = CONTAINER_OF(node, struct series_set, node);
	const struct series_key *x = &a->series->key, *y = &b->series->key;
	int order = compare_labels(a, b);

	order = order ? order : COMPARE(x->kind, y->kind);
	order = order ? order : COMPARE(x->phase_kind, y->phase_kind);
	order = order ? order : strcmp(x->unit, y->unit);
	return order || x->kind != SHM_RATIO ? order : COMPARE(a->series->id, b->series->id);
}

static int add(struct tree *sets, const struct series_set *identity, struct series *series,
	       enum ratio_side side)
{
	struct tree_node *node = tree_find(sets, identity, compare);
	struct series_set *set =
		node ? CONTAINER_OF(node, struct series_set, node) : set_new(identity);

	if (!set || join(set, series, side) < 0) {
		if (!node)
			series_set_free(set);
		return -ENOMEM;
	}
	set->sides |= 1u << side;
	set->is_shown |= !series->forgotten;
	if (!node)
		tree_insert(sets, &set->node, set, compare);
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
struct ratio_sides {
	struct tree *sets;
	const struct selection *selection;
	struct series *series;
	enum ratio_side side;
	bool has_sides;
	const char *keys[2][2 * SHM_LABELS_MAX];
	size_t n_keys[2];
};

static int note_keys(void *context, struct series *series)
{
	struct ratio_sides *ratio = context;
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
	struct ratio_sides *ratio = context;
	enum ratio_side other = ratio->side == SIDE_NUMERATOR ? SIDE_DENOMINATOR : SIDE_NUMERATOR;
	uint32_t shared = ratio->series->key.automatic
				  ? UINT32_MAX
				  : labels_listed(series, ratio->keys[other], ratio->n_keys[other]);
	struct series_set identity = { .series = ratio->series, .labelled = series };
	struct shm_label labels[SHM_LABELS_MAX];
	size_t n = 0;

	if (series->forgotten)
		return 0;
	ratio->has_sides = true;
	for (size_t i = 0; i < series->key.n_labels; i++)
		if (shared >> i & 1)
			labels[n++] = series->labels[i];
	if (!request_matches(ratio->selection->request, ratio->series->key.name, labels, n))
		return 0;
	identity.labels = shared & labels_kept(series, ratio->selection->request);
	return add(ratio->sets, &identity, series, ratio->side);
}

static int each_side(struct ratio_sides *ratio, int (*visit)(void *context, struct series *series))
{
	const struct selection *selection = ratio->selection;
	const struct series_key *key = &ratio->series->key;
	int r = 0;

	for (ratio->side = SIDE_NUMERATOR; ratio->side != SIDE_NEITHER; ratio->side++) {
		const char *names =
			ratio->side == SIDE_NUMERATOR ? key->numerator : key->denominator;

		for (struct app *app = selection->app; app && r == 0;
		     app = selection_sibling(selection, app))
			r = series_each_of_side(app, names, visit, ratio);
	}
	return r;
}

static int add_ratio(struct tree *sets, const struct selection *selection, struct series *series)
{
	struct ratio_sides ratio = { .sets = sets, .selection = selection, .series = series };
	int r;

	if (series_is_overruled(series) || selection_earlier_twin(selection, series))
		return 0;
	if (!series->key.automatic)
		(void)each_side(&ratio, note_keys);
	r = each_side(&ratio, add_side);
	if (r < 0 || ratio.has_sides ||
	    !request_matches(selection->request, series->key.name, NULL, 0))
		return r;
	return add(sets, &(struct series_set){ .series = series, .labelled = series }, series,
		   SIDE_NEITHER);
}

int series_sets_add(struct tree *sets, const struct selection *selection, struct series *series)
{
	struct series_set identity = { .series = series, .labelled = series };

	if (series->key.kind == SHM_RATIO)
		return add_ratio(sets, selection, series);
	identity.labels = labels_kept(series, selection->request);
	return add(sets, &identity, series, SIDE_NEITHER);
}

struct series_set *series_sets_take(struct tree *sets)
{
	const unsigned both = 1u << SIDE_NUMERATOR | 1u << SIDE_DENOMINATOR;
	struct tree_node *node;

	while ((node = tree_first(sets))) {
		struct series_set *set = CONTAINER_OF(node, struct series_set, node);

		tree_remove(sets, node);
		if (set->is_shown && (!set->series->key.automatic || set->sides == both))
			return set;
		series_set_free(set);
	}
	return NULL;
}

void series_sets_done(struct tree *sets)
{
	struct series_set *set;

	while ((set = series_sets_take(sets)))
		series_set_free(set);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct set_member *)a)->series->key.name,
		      ((const struct set_member *)b)->series->key.name);
}

int series_set_of_states(const struct selection *selection, struct series_set **ret)
{
	struct series_set *set = NULL;
	struct series *state;

	for (struct app *app = selection->app; app; app = selection_sibling(selection, app)) {
		LIST_FOREACH(state, &app->states, sibling) {
			if (state->is_expired && !selection_sums_for_export(selection))
				continue;
			set = set ? set : set_new(&(struct series_set){ .series = state });
			if (!set || join(set, state, 0) < 0) {
				series_set_free(set);
				return -ENOMEM;
			}
		}
	}
	if (set)
		qsort(set->members, set->n, sizeof(*set->members), compare_names);
	for (size_t i = 1; set && i < set->n; i++) {
		struct set_member *member = &set->members[i];

		member->role =
			compare_names(member - 1, member) == 0 ? member[-1].role : (unsigned)i;
	}
	*ret = set;
	return 0;
}
