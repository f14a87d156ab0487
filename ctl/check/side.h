/*
 * ctl/check/side.h: one side of a comparison: the values of a saved file's series in each run.
 *
 * A state and a window of the MMU count as series too, called "state:idle" and "mmu:10ms". Pids and
 * tids differ from run to run, so states are added up by type of thread, and an app's MMU is that
 * of its worst thread.
 */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "ctl/check/condition.h"
#include "ctl/client/saved.h"

#include <jansson.h>
#include <math.h>

/* In place of a value: the run has no such series. A value that it has but does not know is NaN. */
#define SIDE_ABSENT INFINITY

/* The fields to keep of each series. */
struct side_fields {
	const struct field *items;
	size_t n;
	bool per_second; /* The sides may differ in length. A state then has its share, not its
			    time. */
};

struct side_series {
	struct table_link link;
	enum subject subject;
	enum shm_kind kind; /* A state or an MMU has a gauge's one field, "value". */
	const json_t *owner;
	/* In the same allocation, after the values: */
	const char *name, *text; /* The text is the name with its labels. */
	const char *labels;	 /* As JSON. */
	const char *unit;	 /* Or "". */
	int64_t window_ns;	 /* Of an MMU. */
	char *doubt;		 /* See ctl/check/doubt.h. */
	double least_count;	 /* Of samples in any one run. */
	bool is_paired;		 /* For the caller. */
	long double values[];	 /* For each field, those of each run. */
};

struct side {
	size_t n_runs;
	struct side_fields fields;
	struct buffer series; /* Of struct side_series *, in the file's order. */
	struct table table;
	json_t *owners;
	bool has_several_apps, has_several_users;
	char *doubt; /* About a whole run. */
};

/* `horizon` is NULL for the file's only one, or else "total". Returns 0, or explains and returns
 * the exit status. Either way side_done() must follow. */
int side_read(const struct saved *saved, const char *horizon, struct side_fields fields,
	      struct side *ret);
void side_done(struct side *side); /* Accepts all zeros. */

size_t side_size(const struct side *side);
struct side_series *side_at(const struct side *side, size_t index);
/* The series that stands for one of the other side, or NULL. Its app and user may differ unless the
 * flags say otherwise. */
struct side_series *side_find(const struct side *side, const struct side_series *like, bool by_app,
			      bool by_user);
/* Whether its name and labels match any of the patterns. No patterns match everything. */
bool side_matches(const struct side_series *series, char *const *patterns, size_t n_patterns);
