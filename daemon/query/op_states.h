/* daemon/query/op_states.h: the rows of `states`: how an owner's threads have spent their time. */
#pragma once

#include "daemon/query/op_get.h"

struct state_figures {
	const char *name;
	struct number ns, entries;
	double share; /* NaN if no time has passed. */
};

/* What the kernel says of a thread. Both may be unknown. */
struct kernel_times {
	struct number cpu_ns, cpu_wait_ns;
};

struct states_horizon {
	const char *name;
	struct span span;    /* What it really covers, on the model's timeline. */
	const char *missing; /* Why it may lack writes, or NULL. */
	double thread_seconds;
	struct kernel_times kernel; /* By thread. */
	const struct state_figures *states;
	size_t n_states;
};

struct states_row {
	struct row_owner owner;
	const char *state;	    /* By thread: the one that it is in, or NULL. */
	struct kernel_times kernel; /* By thread: since it began. */
	int64_t threads;	    /* At any other level. */
	size_t n_horizons;
	struct states_horizon horizons[HORIZONS];
};

/* Writes all but the name, into an object that is open. */
void state_figures_emit(const struct state_figures *state, struct emit *out);
