/*
 * daemon/query/metrics.h: all that a monitoring system is told, as one flat list of metrics.
 *
 * The list is made from the rows of `get`, `states` and `mmu` and from the daemon's health. It is
 * the same for every output format, which only has to spell it.
 */
#pragma once

#include "base/buffer.h"
#include "daemon/query/op.h"
#include "daemon/query/op_get.h"

enum metric_type {
	METRIC_COUNTER,
	METRIC_GAUGE,
	METRIC_HISTOGRAM
};

/* It is borrowed, with all that it points to. Any pointer but `name` may be NULL. */
struct metric {
	const char *name; /* As statd spells it: "gc.pause". */
	const char *unit;
	const char *help;
	enum metric_type type;
	enum shm_kind kind; /* 0 for one of the daemon's own, whose names start with "statd.". */
	const struct row_owner *owner; /* NULL if it belongs to no app. */
	const struct shm_label *labels;
	size_t n_labels;
	/* With `without`, one of the daemon's own may come several times with the same labels. It
	 * is then the sum of those, or with this the least. */
	bool merges_by_min;

	struct number value; /* A histogram's sum. Never unknown. */
	uint64_t start;	     /* When a counter or a histogram was 0, in ns since 1970; or 0. */
	const struct spread *histogram;
	const struct get_figures *recent;      /* A histogram's last minute. */
	const struct worst_exemplar *exemplar; /* One of its worst samples of late. */
};

/* A way to write metrics. Its steps run between ticks, so each must be short. */
struct metric_format {
	const char *content_type;
	/* What an Accept header names to ask for it: a media type, then any parameters. */
	const char *const *accepted_as;
	bool has_exemplars;

	void *(*open)(const struct config *config);	     /* NULL if there is no memory. */
	int (*add)(void *self, const struct metric *metric); /* Returns 0 or -ENOMEM. */
	/* After the last add(): appends the next piece, of about `size` bytes or none. Returns 1 if
	 * there is more, 0 at the end, or -ENOMEM. */
	int (*write)(void *self, struct buffer *out, size_t size);
	void (*close)(void *self);
};

/* Yields a struct metric for each. It heeds match, exclude, without, app, user and uids. */
extern const struct op op_metrics;
