/* A treap. */
#include "base/tree.h"

#include <stddef.h>
#include <stdint.h>

/* A node's address, well mixed, is its priority: it takes no room, and no key can steer it. */
static uint64_t priority(const struct tree_node *node)
{
	uint64_t mixed = (uintptr_t)node * UINT64_C(0x9e3779b97f4a7c15);

	return (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

static struct tree_node **place_of(struct tree *tree, const struct tree_node *node)
{
	return node->parent ? &node->parent->child[node->parent->child[1] == node] : &tree->root;
}

/* Makes a node the parent of its parent. */
static void lift(struct tree *tree, struct tree_node *node)
{
	struct tree_node *parent = node->parent;
	int side = parent->child[1] == node;

	*place_of(tree, parent) = node;
	node->parent = parent->parent;
	parent->child[side] = node->child[!side];
	if (parent->child[side])
		parent->child[side]->parent = parent;
	node->child[!side] = parent;
	parent->parent = node;
}

void tree_insert(struct tree *tree, struct tree_node *node, const void *key, tree_compare *compare)
{
	struct tree_node **place = &tree->root, *parent = NULL;

	while (*place) {
		parent = *place;
		place = &parent->child[compare(key, parent) >= 0];
	}
	*node = (struct tree_node){ .parent = parent };
	*place = node;
	while (node->parent && priority(node) > priority(node->parent))
		lift(tree, node);
}

void tree_remove(struct tree *tree, struct tree_node *node)
{
	struct tree_node *heir;

	while (node->child[0] && node->child[1])
		lift(tree, node->child[priority(node->child[1]) > priority(node->child[0])]);
	heir = node->child[node->child[0] == NULL];
	*place_of(tree, node) = heir;
	if (heir)
		heir->parent = node->parent;
}

static struct tree_node *leftmost(struct tree_node *node)
{
	while (node && node->child[0])
		node = node->child[0];
	return node;
}

struct tree_node *tree_first(const struct tree *tree)
{
	return leftmost(tree->root);
}

struct tree_node *tree_next(const struct tree_node *node)
{
	if (node->child[1])
		return leftmost(node->child[1]);
	while (node->parent && node->parent->child[1] == node)
		node = node->parent;
	return node->parent;
}

struct tree_node *tree_seek(const struct tree *tree, const void *key, tree_compare *compare)
{
	struct tree_node *found = NULL;

	for (struct tree_node *node = tree->root; node;) {
		int after = compare(key, node) > 0;

		if (!after)
			found = node;
		node = node->child[after];
	}
	return found;
}

struct tree_node *tree_find(const struct tree *tree, const void *key, tree_compare *compare)
{
	struct tree_node *node = tree_seek(tree, key, compare);

	return node && compare(key, node) == 0 ? node : NULL;
}
