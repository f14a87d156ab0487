/*
 * ctl/render/outline.h: arranges phases as a tree, by their dotted names.
 *
 * A phase's parents have the same owner and the longest name that its own continues after a dot.
 * Where both names have a label, they agree on it. So req.exec{op="get"} has the one parent
 * req{op="get"}, and a req.exec with no label has every req{op=...}; it is drawn under the last.
 */
#pragma once

#include <jansson.h>

struct outline_node {
	/* Set by the caller, and the rest to zero. `labels` is from outline_labels(). */
	const char *owner, *name, *labels;
	double sum;

	size_t n_parents;
	double share; /* Of their sums together. NaN if there is none. */

	/* Private. */
	struct outline_node *first_child, *next_sibling, *next_namesake;
	json_t *groupings;
};

/* `branch` is the drawing that goes before the name. */
typedef void outline_visit(void *context, size_t index, const char *branch);

/* A row's labels in the form that is compared. To be freed. */
char *outline_labels(const json_t *row);
/* Finds each node's parents. Returns the first of those that have none. */
struct outline_node *outline_link(struct outline_node *nodes, size_t n);
/* Visits parents before their children, and otherwise in the order given. */
void outline_walk(const struct outline_node *nodes, const struct outline_node *first,
		  outline_visit *visit, void *context);
