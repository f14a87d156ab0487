#include "ctl/outline.h"

#include "ctl/command.h"
#include "ctl/row.h"
#include "ctl/text.h"

#include <stdlib.h>
#include <string.h>

struct node {
	const json_t *row;
	struct node *first_child, *next;
};

static struct node *look_up(const json_t *positions, struct node *nodes, const json_t *row,
			    const char *name, const json_t *labels)
{
	char *key = row_key(row, name, labels);
	const json_t *position = json_object_get(positions, key);

	free(key);
	return position ? &nodes[json_integer_value(position)] : NULL;
}

static struct node *find_parent(const json_t *positions, struct node *nodes, const json_t *row)
{
	char *name = must(strdup(row_text(row, "name"))), *dot;
	struct node *parent = NULL;

	while (!parent && (dot = strrchr(name, '.'))) {
		*dot = '\0';
		parent = look_up(positions, nodes, row, name, json_object_get(row, "labels"));
		if (!parent)
			parent = look_up(positions, nodes, row, name, NULL);
	}
	free(name);
	return parent;
}

/* Writes the lines of a node's descendants, and returns the next free line. The depth is bounded
 * by the length of a name. */
static struct outline_line *list_children(const struct node *parent, const char *indent,
					  struct outline_line *line)
{
	/* For a child with more to follow, and for the last: before its name, and below that. */
	static const char *const drawings[2][2][2] = {
		{ { "|- ", "|  " }, { "`- ", "   " } },
		{ { "\u251c\u2500 ", "\u2502  " }, { "\u2514\u2500 ", "   " } },
	};

	for (const struct node *node = parent->first_child; node; node = node->next) {
		const char *const *drawing = drawings[text_is_utf8()][!node->next];
		char *below = text_format("%s%s", indent, parent->row ? drawing[1] : "");

		*line = (struct outline_line){ node->row, parent->row,
					       text_format("%s%s", indent,
							   parent->row ? drawing[0] : "") };
		line = list_children(node, below, line + 1);
		free(below);
	}
	return line;
}

struct outline_line *outline_arrange(const json_t *rows)
{
	size_t n = json_array_size(rows);
	struct node *nodes = must(calloc(n + 1, sizeof(*nodes))), root = { 0 };
	struct outline_line *lines = must(calloc(n + 1, sizeof(*lines)));
	json_t *positions = json_object();

	for (size_t i = 0; i < n; i++) {
		const json_t *row = nodes[i].row = json_array_get(rows, i);
		char *key = row_key(row, row_text(row, "name"), json_object_get(row, "labels"));

		(void)json_object_set_new(positions, key, json_integer((json_int_t)i));
		free(key);
	}
	for (size_t i = n; i-- > 0;) {
		struct node *parent = find_parent(positions, nodes, nodes[i].row);

		if (!parent)
			parent = &root;
		nodes[i].next = parent->first_child;
		parent->first_child = &nodes[i];
	}
	(void)list_children(&root, "", lines);
	json_decref(positions);
	free(nodes);
	return lines;
}

void outline_free(struct outline_line *lines, size_t n_lines)
{
	for (size_t i = 0; i < n_lines; i++)
		free(lines[i].branch);
	free(lines);
}
