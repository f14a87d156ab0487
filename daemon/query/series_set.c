/* Gathers series into the sets that make rows. */
#include "daemon/query/series_set.h"

#include "daemon/model/series.h"
#include "daemon/query/labels.h"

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

/* The sets of one tree have one name. */
static int compare(const void *identity, const struct tree_node *node)
{
	const struct series_set *a = identity, *b = CONTAINER_OF(node, struct series_set, node);
	const struct series_key *x = &a->series->key, *y = &b->series->key;
	int order = labels_compare(a->labelled->labels, a->labels, b->labelled->labels, b->labels);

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

static uint64_t labels_kept(const struct series *series, const struct request *request)
{
	uint64_t all = (UINT64_C(1) << series->key.n_labels) - 1;

	return all & ~labels_among(series->labels, series->key.n_labels, request->without.items,
				   request->without.n);
}

/* A declared ratio has a row for each value of the labels that both its sides have, and sums over
 * the others: errors{code,host} / requests{host} is a row for each host. */
struct ratio_sides {
	struct tree *sets;
	const struct selection *selection;
	struct series *series;
	enum ratio_side side;
	bool has_sides;
	struct label_keys keys[SIDE_NEITHER];
};

static int note_keys(void *context, struct series *series)
{
	struct ratio_sides *ratio = context;

	label_keys_add(&ratio->keys[ratio->side], series->labels, series->key.n_labels);
	return 0;
}

static int add_side(void *context, struct series *series)
{
	struct ratio_sides *ratio = context;
	enum ratio_side other = ratio->side == SIDE_NUMERATOR ? SIDE_DENOMINATOR : SIDE_NUMERATOR;
	uint64_t shared = ratio->series->key.automatic
				  ? UINT64_MAX
				  : labels_among(series->labels, series->key.n_labels,
						 ratio->keys[other].items, ratio->keys[other].n);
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
