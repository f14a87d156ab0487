/* runtimes/log_series.h: writes the events of a log as series, through libstatclient. */
#pragma once

#include "libclient/statclient.h"
#include "runtimes/event.h"
#include "runtimes/target.h"
#include "stats/mmu_phases.h"

#define LOG_SERIES_NAMES_MAX 256
#define LOG_PARTS_MAX 32

struct log_series {
	const struct target *target; /* Or NULL. */
	struct mmu_phases names, threads;
	statd_phase phases[LOG_SERIES_NAMES_MAX + 1]; /* By the number of the name. */
	statd_phase pause;			      /* The one that was last declared. */
	struct log_event parts[LOG_PARTS_MAX];	      /* Of the pause that is to come. */
	size_t n_parts;
	statd_counter allocated;
	statd_gauge heap;
};

void log_series_init(struct log_series *series, const struct target *target);
void log_series_done(struct log_series *series);

/* Declares the runtime's pause, so that it has a row before the first. */
void log_series_declare(struct log_series *series, enum log_format format);

/* Times are by CLOCK_MONOTONIC here. */

enum log_pause_kind {
	LOG_PAUSE_ALONE,
	LOG_PAUSE_IN_SAFEPOINT,
	LOG_PAUSE_OF_WORKER, /* It stopped only one of Node's workers. */
};

void log_series_pause(struct log_series *series, const struct log_event *event,
		      enum log_pause_kind kind);
void log_series_part(struct log_series *series, const struct log_event *event);
void log_series_safepoint(struct log_series *series, const struct log_event *event);
void log_series_stall(struct log_series *series, const struct log_event *event);
void log_series_heap(struct log_series *series, int64_t used, int64_t allocated);
/* Pauses of this time may be missing, or in the wrong place. */
void log_series_lost(struct log_series *series, int64_t start, int64_t end);
