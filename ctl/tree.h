/* ctl/tree.h: arranges rows by their dotted names. */
#pragma once

#include <jansson.h>

struct tree_line {
	const json_t *row;
	const json_t *parent; /* Or NULL. */
	char *branch;	      /* The drawing that goes before its name. */
};

/*
 * Returns a line for each row, parents before their children and otherwise in the order given. A
 * row's parent has the same owner, the longest name that its own continues after a dot, and the
 * same labels or none.
 */
struct tree_line *tree_arrange(const json_t *rows);
void tree_free(struct tree_line *lines, size_t n_lines);
