/* ctl/outline.h: arranges rows by their dotted names. */
#pragma once

#include <jansson.h>

struct outline_line {
	const json_t *row;
	const json_t *parent; /* Or NULL. */
	char *branch;	      /* The drawing that goes before its name. */
};

/*
 * Returns a line for each row, parents before their children and otherwise in the order given. A
 * row's parent has the same owner, the longest name that its own continues after a dot, and the
 * same labels or none.
 */
struct outline_line *outline_arrange(const json_t *rows);
void outline_free(struct outline_line *lines, size_t n_lines);
