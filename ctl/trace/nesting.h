/*
 * ctl/trace/nesting.h: the slices of one track must nest, but a thread's phases need not: any
 * thread may end a timer, in any order. This says which slices a track can take.
 */
#pragma once

#include "base/buffer.h"

struct nesting_span {
	uint64_t start;
	uint64_t end;
};

/* The outermost slices so far, in order. All zero is empty. */
struct nesting {
	struct buffer spans;
};

/* Takes the slice if it is sure that it overlaps none in part. Slices are expected as they end. */
bool nesting_admit(struct nesting *nesting, uint64_t start, uint64_t end);
void nesting_done(struct nesting *nesting);
