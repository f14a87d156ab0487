/* runtimes/erlang_node.h: a connection to an Erlang node, on which it evaluates expressions. */
#pragma once

#include "runtimes/target.h"

#include <ei.h>

#define ERLANG_LATE (-2)

struct erlang_node {
	struct target *target;
	ei_cnode self;
	int fd;
	bool is_awaiting;
	ei_x_buff answer; /* The last one. Its term starts at 0. */
};

/* These return 0, or as target_fail(). */

/* Borrows the target. Whatever it returns, the node needs erlang_node_close(). */
int erlang_node_open(struct erlang_node *node, struct target *target, const char *name);
void erlang_node_close(struct erlang_node *node);
/* Calls a function of one argument, which is an atom. If it returns ERLANG_LATE, the next call
 * waits for the same answer. */
int erlang_node_call(struct erlang_node *node, const char *module, const char *function,
		     const char *atom);
/* Evaluates expressions that end with a full stop. *ret is where their value is in node->answer. */
int erlang_node_eval(struct erlang_node *node, const char *text, int *ret);
