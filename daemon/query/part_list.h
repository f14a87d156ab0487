/* daemon/query/part_list.h: lists the cells of a set of series, one row's at a time. */
#pragma once

#include "base/buffer.h"
#include "daemon/query/series_set.h"

/* A cell that is a part of a row. */
struct row_part {
	const struct cell *cell;
	const struct owner *row; /* Whose row it is. */
	struct birth birth;	 /* The cell's, so that all of a row's can be read quickly. */
	unsigned role;		 /* Its series', in the set. */
};

/* All zero is ready for part_list_start(). */
struct part_list {
	struct series_set *set;
	struct buffer parts; /* Of struct row_part. */
	size_t next;
	size_t n_listed; /* Members whose parts are among them. */
	uint64_t cells_freed;
	struct position last; /* Of the last row that was given. */
};

/* Takes over the set, which may be NULL, and frees the one before. */
void part_list_start(struct part_list *list, struct series_set *set);
/* Gives the parts of the set's next row, in the order of roles. They are valid until the event
 * loop turns, or if they are an app's, until the next call. Returns how many there are, 0 at the
 * end, -ENOMEM, or -EAGAIN after a call's worth of work. */
int part_list_next(struct part_list *list, const struct selection *selection,
		   const struct row_part **ret);
void part_list_done(struct part_list *list);
