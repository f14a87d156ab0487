/* base/tree.h: an ordered set (a treap) of nodes that are members of the caller's structures. */
#pragma once

struct tree_node {
	struct tree_node *parent;
	struct tree_node *child[2];
};

/* All zero is an empty tree. */
struct tree {
	struct tree_node *root;
};

/* Less than, equal to or greater than 0, as the key goes before, with or after the node. */
typedef int tree_compare(const void *key, const struct tree_node *node);

/* `key` is the new node's. It goes after any that are equal. */
void tree_insert(struct tree *tree, struct tree_node *node, const void *key, tree_compare *compare);
void tree_remove(struct tree *tree, struct tree_node *node);

/* Each returns NULL if there is no such node. */
struct tree_node *tree_first(const struct tree *tree);
struct tree_node *tree_next(const struct tree_node *node);
/* The first node that is not before the key. */
struct tree_node *tree_seek(const struct tree *tree, const void *key, tree_compare *compare);
struct tree_node *tree_find(const struct tree *tree, const void *key, tree_compare *compare);

/* For a tree_compare of numbers. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
