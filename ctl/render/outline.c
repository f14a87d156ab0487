/* ctl/render/outline.c: finds the parents of each phase, and draws the branches. */
#include "ctl/render/outline.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "ctl/cli/text.h"

#include <math.h>
#include <stdlib.h>

/* Series of one name that agree on some labels. */
struct parent_set {
	struct outline_node *last;
	size_t n;
	double sum;
};

struct outline_index {
	struct outline_node **sorted; /* By owner and name. */
	size_t n;
	/* For each name that has children with other labels, by the place of its first series:
	 * {"keys": one label of each key, KEYS: {LABELS: the number of a parent_set}}. */
	json_t *names;
	struct buffer sets;
};

char *outline_labels(const json_t *row)
{
	struct buffer text = { 0 };
	const char *key;
	json_t *value;

	/* No key has a colon, and no JSON string a line's end. */
	buffer_add_text(&text, "");
	json_object_foreach(json_object_get(row, "labels"), key, value) {
		char *quoted = must(json_dumps(value, JSON_ENCODE_ANY));

		buffer_add_format(&text, "%s:%s\n", key, quoted);
		free(quoted);
	}
	return text.data;
}

/* Those of `labels` whose key `other` has, or else those whose key it lacks. To be freed. */
static char *pick_labels(const char *labels, const char *other, bool shared)
{
	struct buffer picked = { 0 };

	buffer_add_text(&picked, "");
	for (; *labels; labels = strchr(labels, '\n') + 1) {
		const char *at = other;

		while (*at && strncmp(at, labels, strcspn(labels, ":") + 1) != 0)
			at = strchr(at, '\n') + 1;
		if ((*at != '\0') == shared)
			buffer_add(&picked, labels, strcspn(labels, "\n") + 1);
	}
	return picked.data;
}

static int compare_names(const struct outline_node *a, const struct outline_node *b)
{
	int order = strcmp(a->owner, b->owner);

	return order ? order : strcmp(a->name, b->name);
}

static int compare_nodes(const void *first, const void *second)
{
	const struct outline_node *a = *(void *const *)first, *b = *(void *const *)second;
	int order = compare_names(a, b);

	return order ? order : (a > b) - (a < b);
}

/* The place of the first series with that owner and name; with `past`, of the one after the last.
 */
static size_t find_name(const struct outline_index *index, const struct outline_node *wanted,
			bool past)
{
	size_t low = 0, high = index->n;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_names(index->sorted[middle], wanted) < past)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static json_t *describe_name(const struct outline_index *index, size_t from, size_t to)
{
	char *keys = text_format("%s", "");
	json_t *name;

	for (size_t i = from; i < to; i++) {
		char *more = pick_labels(index->sorted[i]->labels, keys, false);

		text_append(&keys, "%s", more);
		free(more);
	}
	name = must(json_pack("{s:s}", "keys", keys));
	free(keys);
	return name;
}

static struct parent_set *set_at(const struct outline_index *index, const json_t *number)
{
	return (struct parent_set *)(void *)index->sets.data + json_integer_value(number);
}

/* Puts the series of one name into sets, by their values for the keys of `keys`. */
static json_t *group_by(struct outline_index *index, size_t from, size_t to, const char *keys)
{
	json_t *sets = json_object();

	for (size_t i = from; i < to; i++) {
		char *labels = pick_labels(index->sorted[i]->labels, keys, true);
		struct parent_set *set;

		if (!json_object_get(sets, labels)) {
			json_int_t next = (json_int_t)(index->sets.size / sizeof(*set));

			(void)json_object_set_new(sets, labels, json_integer(next));
			buffer_add(&index->sets, &(struct parent_set){ 0 }, sizeof(*set));
		}
		set = set_at(index, json_object_get(sets, labels));
		*set = (struct parent_set){ index->sorted[i], set->n + 1,
					    set->sum + index->sorted[i]->sum };
		free(labels);
	}
	return sets;
}

/* Those among the series of one name that agree with `labels`. The grouping is kept, since a
 * thousand children may ask for the same. */
static struct parent_set find_agreeing(struct outline_index *index, size_t from, size_t to,
				       const char *labels)
{
	char *place = text_format("%zu", from), *shared, *keys;
	json_t *name = json_object_get(index->names, place), *sets, *number;
	const char *all_keys;

	if (!name)
		(void)json_object_set_new(index->names, place,
					  name = describe_name(index, from, to));
	all_keys = json_string_value(json_object_get(name, "keys"));
	shared = pick_labels(labels, all_keys, true);
	keys = pick_labels(all_keys, labels, true);
	sets = json_object_get(name, keys);
	if (!sets)
		(void)json_object_set_new(name, keys, sets = group_by(index, from, to, keys));
	number = json_object_get(sets, json_object_get(sets, shared) ? shared : "");
	free(keys);
	free(shared);
	free(place);
	return number ? *set_at(index, number) : (struct parent_set){ 0 };
}

static struct parent_set find_parents(struct outline_index *index, const struct outline_node *node)
{
	char *name = must(strdup(node->name)), *dot;
	const struct outline_node wanted = { .owner = node->owner, .name = name };
	struct parent_set parents = { 0 };

	while (parents.n == 0 && (dot = strrchr(name, '.'))) {
		size_t from, to;

		*dot = '\0';
		from = find_name(index, &wanted, false);
		to = find_name(index, &wanted, true);
		if (to == from + 1 && !*index->sorted[from]->labels)
			parents = (struct parent_set){ index->sorted[from], 1,
						       index->sorted[from]->sum };
		else if (to > from)
			parents = find_agreeing(index, from, to, node->labels);
	}
	free(name);
	return parents;
}

struct outline_node *outline_link(struct outline_node *nodes, size_t n)
{
	struct outline_index index = {
		must(calloc(n + 1, sizeof(void *))), n, json_object(), { 0 }
	};
	struct outline_node *roots = NULL;

	for (size_t i = 0; i < n; i++)
		index.sorted[i] = &nodes[i];
	qsort(index.sorted, n, sizeof(void *), compare_nodes);
	for (size_t i = n; i-- > 0;) {
		struct parent_set parents = find_parents(&index, &nodes[i]);
		struct outline_node **first = parents.last ? &parents.last->first_child : &roots;

		nodes[i].n_parents = parents.n;
		nodes[i].share = parents.sum > 0 ? nodes[i].sum / parents.sum : NAN;
		nodes[i].next_sibling = *first;
		*first = &nodes[i];
	}
	free(index.sorted);
	json_decref(index.names);
	buffer_done(&index.sets);
	return roots;
}

/* `indent` is NULL for the roots. The depth is bounded by the length of a name. */
static void walk(const struct outline_node *nodes, const struct outline_node *node,
		 const char *indent, outline_visit *visit, void *context)
{
	/* For a child with more to follow, and for the last: before its name, and below that. */
	static const char *const drawings[2][2][2] = {
		{ { "|- ", "|  " }, { "`- ", "   " } },
		{ { "\u251c\u2500 ", "\u2502  " }, { "\u2514\u2500 ", "   " } },
	};

	for (; node; node = node->next_sibling) {
		const char *const *drawing = drawings[text_is_utf8()][!node->next_sibling];
		char *branch = indent ? text_format("%s%s", indent, drawing[0]) : NULL;
		char *below = indent ? text_format("%s%s", indent, drawing[1]) : NULL;

		visit(context, (size_t)(node - nodes), indent ? branch : "");
		walk(nodes, node->first_child, indent ? below : "", visit, context);
		free(below);
		free(branch);
	}
}

void outline_walk(const struct outline_node *nodes, const struct outline_node *first,
		  outline_visit *visit, void *context)
{
	walk(nodes, first, NULL, visit, context);
}
