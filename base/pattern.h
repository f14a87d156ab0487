/* base/pattern.h: selects series by name and labels. No allocation; async-signal-safe. */
#pragma once

#include "base/label.h"
#include "base/utf8.h"

/*
 * A pattern is a glob (* ? [...]), or a prefix that selects a name and its dotted subtree, and may
 * end in {key="value",other!="value"}. Returns NULL if it is well formed, else a static text that
 * says what is wrong.
 *
 * A value needs no quotes unless it has a space, a comma or a brace. Within quotes, \" \\ \n and \t
 * are escapes. A label that a series lacks counts as "".
 */
const char *pattern_fault(const char *pattern);

/* An ill-formed pattern matches nothing. Time is at most the product of the lengths. */
bool pattern_match(const char *pattern, const char *name, const struct shm_label *labels,
		   size_t n_labels);

/* How many of the pattern's first bytes every matching name starts with, for use with an index. */
size_t pattern_prefix_length(const char *pattern);

/* The index-th key="value" of a well-formed pattern, unescaped, also for use with an index. Terms
 * with !=, and those too long for any label, do not count. A value of "" also fits a series that
 * lacks the label. Returns false if there is no such term. */
bool pattern_equality(const char *pattern, size_t index, char key[SHM_NAME_MAX + 1],
		      char value[SHM_VALUE_MAX + 1]);

/* pattern_match() for the bytes from `pattern` up to `end`, which need no NUL. */
bool pattern_match_span(const char *pattern, const char *end, const char *name,
			const struct shm_label *labels, size_t n_labels);

/* Whether the bytes from `escaped` up to `end`, with a quoted value's escapes, spell `text`. */
bool pattern_spells(const char *escaped, const char *end, const char *text);
