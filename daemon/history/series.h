/* daemon/history/series.h: what the history knows of a series, and how that is encoded. */
#pragma once

#include "base/label.h"
#include "daemon/history/step.h"
#include "proto/kind.h"

#include <sys/types.h>

/* What a series is of. These numbers are stored. */
enum history_subject {
	HISTORY_APP = 1, /* STEP_APP. Its name is "". */
	HISTORY_METRIC,	 /* Its shape goes by its kind. A state has the label "type", if any. */
	HISTORY_PAUSES,	 /* STEP_TIME: the pauses of an app. */
	HISTORY_MMU,	 /* STEP_WINDOW: the name is its length, in ns. */
	HISTORY_DROPS,	 /* STEP_COUNT: the name is the cause. */
	HISTORY_WORST,	 /* STEP_WORST: of the sampler or phase with this name and labels. */
	HISTORY_SUBJECTS
};

/* In what is given to the history, NULL counts as "". In what it gives, no string is NULL. */
struct history_series {
	uid_t uid;
	const char *app;
	const char *systemd_unit; /* Only under a dynamic UID, where it tells apps apart. */
	enum history_subject subject;
	enum step_shape shape; /* 0 for a ratio, which has no steps of its own. */
	const char *name;
	const struct shm_label *labels;
	size_t n_labels;
	enum shm_kind kind;
	enum shm_phase_kind phase_kind;
	bool automatic; /* The ratio of X.success to X.attempt. */
	const char *unit, *numerator, *denominator;
	/* These tell no two series apart: the newest hold. */
	enum shm_merge merge;
	const char *help;
};

/* The same as bytes. */
struct series_bytes {
	const void *key; /* All that tells it from another. */
	size_t key_size;
	const char *help;
	enum shm_merge merge;
};

void history_series_key(const struct history_series *series, struct buffer *key);
/* *ret points into `bytes` and `labels`, which has room for SHM_LABELS_MAX. False if they make no
 * sense. */
bool history_series_decode(const struct series_bytes *bytes, struct shm_label *labels,
			   struct history_series *ret);
/* A copy in one block, for free(). NULL if there is no memory or the bytes make no sense. */
struct history_series *history_series_copy(const struct series_bytes *bytes);
/* The series of HISTORY_APP that goes with another. It borrows the strings. */
struct history_series history_app_of(const struct history_series *series);
