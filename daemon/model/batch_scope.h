/* daemon/model/batch_scope.h: the thread whose items of a batch are being applied, and its cells.
 */
#pragma once

#include "daemon/model/app.h"

struct batch_scope {
	struct model *model;
	struct client *client;
	struct process *process;
	struct app *app;
	const struct batch_thread *heading;
	struct thread *thread; /* NULL if there is no room for it. */
	struct thread *merged; /* Takes the writes for which it has no cell; NULL until it must. */
	const char *end;       /* Of the batch. */
	struct owner
		*own_groups[2]; /* Under a former heading: its type and group, to go back to. */
	bool is_thread_due; /* The heading is of no thread, which gets a row only if it needs one.
			     */
	uint64_t gap_ns; /* How far back the batch reaches, if that is much more than a tick; or 0.
			  */
	double weight;
	bool is_recent; /* The weight is that of the newest row of recent counters. */
	uint64_t drops[MODEL_DROPS];
};

/* Takes a BATCH_THREAD: finds or makes its thread, and brings it up to date. */
void scope_set_thread(struct batch_scope *scope, const struct batch_item *head);
void scope_end_thread(struct batch_scope *scope); /* At the end of the batch. */

/* Both find or make the thread's cell, or that of merged threads. NULL if there is none. */
struct cell *scope_cell(struct batch_scope *scope, uint32_t handle);
struct cell *scope_state_cell(struct batch_scope *scope, uint32_t handle);
