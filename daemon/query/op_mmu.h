/* daemon/query/op_mmu.h: the rows of the op `mmu`. docs/mmu.md says what each field means. */
#pragma once

#include "daemon/query/identity.h"
#include "proto/horizon.h"
#include "proto/mmu_curve.h"

/* Shares are NaN if they are unknown. Times are CLOCK_MONOTONIC ns. */
struct mmu_row_window {
	uint64_t window_ns;
	double value;
	double bmu;
	bool exact;
	bool has_worst_at;
	int64_t worst_at;
	double worst_time;	 /* The same in Unix seconds, or NaN. */
	const char *worst_phase; /* Or NULL. */
	double thread_value;	 /* With has_threads, as is the next. */
	bool thread_exact;
};

struct mmu_row_horizon {
	const char *name;
	double seconds;
	uint64_t pauses;
	uint64_t paused_ns;
	uint64_t stalled_ns; /* Of a thread. */
	struct mmu_row_window windows[MMU_WINDOWS_MAX];
};

struct mmu_row_pause {
	int64_t start;
	int64_t end;
	const char *phase; /* Or NULL. */
	bool is_stall;
	pid_t pid;
	pid_t tid; /* 0 if the thread has no row. */
	const char *thread;
};

struct mmu_row {
	struct row_owner owner;
	size_t n_horizons;
	size_t n_windows;
	struct mmu_row_horizon horizons[HORIZONS];
	const struct mmu_row_pause *open; /* Each ends now. */
	size_t n_open;

	bool has_threads; /* It is of a process or an app. */
	bool has_worst_thread;
	struct row_owner worst_thread;
	struct mmu_row_horizon worst_thread_figures;

	const struct mmu_row_pause *list; /* NULL unless it was asked for. */
	size_t n_listed;
	int64_t list_start, list_end;
	uint64_t list_omitted;
};

void mmu_row_emit(const void *mmu_row, struct emit *out);
