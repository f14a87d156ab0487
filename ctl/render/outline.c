#include "ctl/render/outline.h"

#include "ctl/cli/command.h"
#include "ctl/cli/text.h"

#include <stdlib.h>
#include <string.h>

static struct entry *find_parent(struct entries index, const struct entry *entry)
{
	char *name = must(strdup(entry->name)), *dot;
	struct entry *parent = NULL;

	while (!parent && (dot = strrchr(name, '.'))) {
		*dot = '\0';
		parent = entries_find(index, entry, name, entry->labels);
		if (!parent)
			parent = entries_find(index, entry, name, "");
	}
	free(name);
	return parent;
}

/* The depth is bounded by the length of a name. */
static void visit_children(const struct entry *parent, const char *indent, outline_visit *visit,
			   const void *context)
{
	/* For a child with more to follow, and for the last: before its name, and below that. */
	static const char *const drawings[2][2][2] = {
		{ { "|- ", "|  " }, { "`- ", "   " } },
		{ { "\u251c\u2500 ", "\u2502  " }, { "\u2514\u2500 ", "   " } },
	};

	for (const struct entry *child = parent->first_child; child; child = child->next_sibling) {
		const char *const *drawing = drawings[text_is_utf8()][!child->next_sibling];
		char *branch = text_format("%s%s", indent, drawing[0]);
		char *below = text_format("%s%s", indent, drawing[1]);

		visit(context, child, parent, branch);
		visit_children(child, below, visit, context);
		free(below);
		free(branch);
	}
}

void outline_walk(struct entries entries, outline_visit *visit, const void *context)
{
	struct entries index = entries_index(entries);
	struct entry *roots = NULL;

	for (size_t i = entries.n; i-- > 0;) {
		struct entry *parent = find_parent(index, entries.items[i]);
		struct entry **first = parent ? &parent->first_child : &roots;

		entries.items[i]->next_sibling = *first;
		*first = entries.items[i];
	}
	free(index.items);
	for (const struct entry *root = roots; root; root = root->next_sibling) {
		visit(context, root, NULL, "");
		visit_children(root, "", visit, context);
	}
}
