/*
 * daemon/query/select.h: walks the apps and series that a request selects, across ticks.
 *
 * The model keeps an app's figures apart for each service that runs it, and for each value of
 * STATD_LABELS, as neighbouring `struct app`s. Those that share a row are siblings here. The walk
 * stands on the first, and takes the series of all, name by name.
 */
#pragma once

#include "daemon/model/structures.h"
#include "daemon/query/identity.h"
#include "daemon/query/op.h"

struct selection {
	struct model *model;
	const struct request *request;
	struct caller caller;
	enum tier by;	  /* What rows are about. */
	enum tier source; /* Whose cells make them: as coarse as the filters allow. */
	/* A ratio's labels come from its sides, so the caller may want to match it by itself. */
	bool passes_ratios;
	bool passes_forgotten;
	/* Where the walk stands. Neither is freed under it. */
	struct app *app;
	struct series *series;
	unsigned misses; /* Since the last series that was selected. */
	bool started;
	bool has_siblings;
	bool app_is_done;
};

/* `by` is the level if the request gives none. */
void selection_init(struct selection *selection, struct model *model, const struct request *request,
		    struct caller caller, enum tier by);
void selection_done(struct selection *selection);

struct app *selection_next_app(struct selection *selection); /* NULL at the end. */
/* The next after `app` that shares the current app's rows, or NULL. */
struct app *selection_sibling(const struct selection *selection, const struct app *app);
/* The same series in the nearest sibling before its own that shows one, or NULL. */
const struct series *selection_earlier_twin(const struct selection *selection,
					    const struct series *series);
/* The next in the current app. NULL at its end (see app_is_done), or once *budget is used up. */
struct series *selection_next_series(struct selection *selection, int *budget);
/* The same through all apps: NULL with `app` NULL is the end. */
struct series *selection_next(struct selection *selection, int *budget);

/* Whether rows are sums that must not fall, and so take in series that have expired. */
static inline bool selection_sums_for_export(const struct selection *selection)
{
	return selection->request->for_export && selection->request->without.n > 0;
}

/* What one call of an op may spend. Looking at a series costs 1. */
#define SELECTION_BUDGET 4000
#define SELECTION_ROW_COST 16
#define SELECTION_PART_COST 4

/* Whether an owner passes the request's pid, type and group, or has a part that does. */
bool selection_admits(const struct selection *selection, const struct owner *owner);
/* Whose row an owner's cells go to. NULL if nobody's. */
const struct owner *selection_row_of(const struct selection *selection, const struct owner *owner);

/* What a row says of that owner. */
struct row_owner selection_owner(const struct selection *selection, const struct owner *row);

/* The order of the rows of one series. It outlives its owner. */
struct position {
	pid_t pid;
	pid_t tid;
	uint64_t process;
	uint64_t id;
};

struct position position_of(const struct owner *owner);
int position_compare(struct position a, struct position b);
