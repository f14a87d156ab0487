/* daemon/trace/where_tree.h: a parsed condition, shared by where_parse.c and where.c. */
#pragma once

#include "daemon/trace/where.h"

#define WHERE_LIKELY_SIZE 64

/* A comparison holds if the outcome's bit is in its `accepts`. */
enum where_outcome {
	WHERE_LESS = 1,
	WHERE_EQUAL = 2,
	WHERE_GREATER = 4,
	WHERE_UNLIKE = 8, /* Not equal, and in no order. */
};

struct where_term {
	char *name;
	char *text; /* The other side as it was written, or NULL for null. */
	bool is_number;
	bool is_glob;
	long double number; /* Holds any 64-bit integer exactly. */
	unsigned accepts;
	bool is_known; /* Some series has had the name. Until then, the nearest that any had: */
	char likely[WHERE_LIKELY_SIZE];
};

enum where_operator {
	WHERE_TERM,
	WHERE_AND,
	WHERE_OR,
};

struct where_node {
	enum where_operator operation;
	bool negated;
	uint8_t left; /* A node, or for WHERE_TERM a term. */
	uint8_t right;
};

struct where {
	struct where_term terms[WHERE_TERMS_MAX];
	size_t n_terms;
	struct where_node nodes[2 * WHERE_TERMS_MAX]; /* The root is last. */
	size_t n_nodes;
	bool has_seen_series;
};
