/* daemon/model/writer.h: the thread whose items of a batch are being applied, and its cells. */
#pragma once

#include "daemon/model/app.h"

struct writer {
	struct model *model;
	struct client *client;
	struct process *process;
	struct app *app;
	struct thread *thread; /* NULL if there is no room for it. */
	const char *end;       /* Of the batch. */
	double weight;
	bool is_staged; /* The weight is that of the stage's newest row. */
	uint64_t drops[MODEL_DROPS];
};

/* Takes a BATCH_THREAD: finds or makes its thread, and brings it up to date. */
void writer_set_thread(struct writer *writer, const struct batch_item *head);

/* Both find or make the thread's cell, or with memory tight a crowd's. NULL if there is none. */
struct cell *writer_cell(struct writer *writer, uint32_t handle);
struct cell *writer_state_cell(struct writer *writer, uint32_t handle);
