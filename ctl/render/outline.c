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
	struct outline_node *nodes;
	json_t *firsts; /* By owner and name: the number of the first node that has them. */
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

/* The groupings of a name are {"keys": a label for each key that it has}, and for each choice of
 * those that a child has made, {labels with those keys: the number of their parent_set}. */
static json_t *start_groupings(const struct outline_node *first)
{
	struct buffer keys = { 0 };
	json_t *groupings;

	buffer_add_text(&keys, "");
	for (const struct outline_node *node = first; node; node = node->next_namesake) {
		char *more = pick_labels(node->labels, keys.data, false);

		buffer_add_text(&keys, more);
		free(more);
	}
	groupings = must(json_pack("{s:s}", "keys", keys.data));
	buffer_done(&keys);
	return groupings;
}

static struct parent_set *set_at(const struct outline_index *index, const json_t *number)
{
	return BUFFER_ITEMS(&index->sets, struct parent_set) + json_integer_value(number);
}

/* Puts the series of one name into sets, by their values for the keys of `keys`. */
static json_t *group_by(struct outline_index *index, struct outline_node *first, const char *keys)
{
	json_t *sets = json_object();

	for (struct outline_node *node = first; node; node = node->next_namesake) {
		size_t next = BUFFER_COUNT(&index->sets, struct parent_set);
		char *labels = pick_labels(node->labels, keys, true);
		struct parent_set *set;

		if (!json_object_get(sets, labels)) {
			(void)json_object_set_new(sets, labels, json_integer((json_int_t)next));
			buffer_add(&index->sets, &(struct parent_set){ 0 }, sizeof(*set));
		}
		set = set_at(index, json_object_get(sets, labels));
		*set = (struct parent_set){ node, set->n + 1, set->sum + node->sum };
		free(labels);
	}
	return sets;
}

/* Those among the series of one name that agree with `labels`. The grouping is kept, since a
 * thousand children may ask for the same. */
static struct parent_set find_agreeing(struct outline_index *index, struct outline_node *first,
				       const char *labels)
{
	const char *all_keys;
	char *shared, *keys;
	json_t *sets, *number;

	if (!first->next_namesake && !*first->labels)
		return (struct parent_set){ first, 1, first->sum };
	if (!first->groupings)
		first->groupings = start_groupings(first);
	all_keys = json_string_value(json_object_get(first->groupings, "keys"));
	shared = pick_labels(labels, all_keys, true);
	keys = pick_labels(all_keys, labels, true);
	sets = json_object_get(first->groupings, keys);
	if (!sets)
		(void)json_object_set_new(first->groupings, keys,
					  sets = group_by(index, first, keys));
	number = json_object_get(sets, json_object_get(sets, shared) ? shared : "");
	free(keys);
	free(shared);
	return number ? *set_at(index, number) : (struct parent_set){ 0 };
}

static struct outline_node *first_named(const struct outline_index *index, const char *key)
{
	const json_t *number = json_object_get(index->firsts, key);

	return number ? index->nodes + json_integer_value(number) : NULL;
}

static struct parent_set find_parents(struct outline_index *index, const struct outline_node *node)
{
	char *key = text_format("%s %s", node->owner, node->name), *dot;
	struct parent_set parents = { 0 };

	while (parents.n == 0 && (dot = strrchr(key + strlen(node->owner), '.'))) {
		*dot = '\0';
		if (first_named(index, key))
			parents = find_agreeing(index, first_named(index, key), node->labels);
	}
	free(key);
	return parents;
}

struct outline_node *outline_link(struct outline_node *nodes, size_t n)
{
	struct outline_index index = { .nodes = nodes, .firsts = json_object() };
	struct outline_node *roots = NULL;

	for (size_t i = n; i-- > 0;) {
		char *key = text_format("%s %s", nodes[i].owner, nodes[i].name);

		nodes[i].next_namesake = first_named(&index, key);
		(void)json_object_set_new_nocheck(index.firsts, key, json_integer((json_int_t)i));
		free(key);
	}
	for (size_t i = n; i-- > 0;) {
		struct parent_set parents = find_parents(&index, &nodes[i]);
		struct outline_node **first = parents.last ? &parents.last->first_child : &roots;

		nodes[i].n_parents = parents.n;
		nodes[i].share = parents.sum > 0 ? nodes[i].sum / parents.sum : NAN;
		nodes[i].next_sibling = *first;
		*first = &nodes[i];
	}
	for (size_t i = 0; i < n; i++)
		json_decref(nodes[i].groupings);
	json_decref(index.firsts);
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
