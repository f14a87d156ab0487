/*
 * daemon/query/range.h: answers a request for a range of the past, from the history.
 *
 *     search for the series -> plan rows -> read their steps -> add them up -> yield
 *
 * Searches and reads run on the history's thread, while the op waits. This file does all that is
 * the same for every op. Each range_*.c says which series make its rows, and how those are written.
 */
#pragma once

#include "daemon/history/history.h"
#include "daemon/query/labels.h"
#include "daemon/query/op.h"
#include "daemon/query/op_get.h"

struct app;
struct range_cursor;
struct range_piece;

/* Series of one app, by name and labels. */
struct series_slice {
	const struct history_series *const *items;
	size_t n;
};

/* A start for one series, later than the request's. All zero is none. */
struct range_start {
	int64_t second; /* With which the read begins. */
	uint64_t tick;	/* On the model's timeline: what was counted up to here is not wanted. */
	bool needs_seconds; /* In a coarser step, that could crowd out what is wanted. */
};

/* A series that is a part of a row. Those of one role are added up. */
struct range_member {
	const struct history_series *series;
	unsigned role;
	const struct history_series *head; /* Gives the row its name and kind. */
	uint64_t labels;		   /* Those of `series` that the row has: a bit each. */
	const struct range_writer *writer; /* Set only in a row's first member. */
	struct range_start start;
};

struct range_row {
	const struct op_call *call;
	struct row_owner owner;
	const struct range_member *first;
	size_t n_members, n_roles;
	const struct history_series **of_role; /* A member's series for each, or NULL. */
	struct history_point *points;
	size_t n_points;
	struct step_sum *sums; /* n_points for each role. */
	bool is_damaged;
	struct get_row *scratch;
	struct spread *histogram;
};

/* What is yielded: a whole row, or with `step` one point of it. */
struct range_piece {
	const struct range_row *row;
	size_t role; /* Only for a writer that has a row for each. */
	size_t point;
};

struct range_writer {
	bool row_for_each_role;
	bool has_peaks; /* Some of its fields are blind in a gap. */
	/* Adds a member's sum to its role's. If it is NULL, step_add() does. */
	void (*add)(struct step_sum *sum, const struct range_member *member,
		    const struct step_sum *more);
	/* If it is NULL, the piece itself is yielded. */
	void (*yield)(struct op_call *call, const struct range_piece *piece);
	void (*emit_head)(const struct range_piece *piece, struct emit *out); /* May be NULL. */
	void (*emit_figures)(const struct range_piece *piece, struct emit *out);
};

struct range_planner {
	/* Whether a series may be needed. It runs on the history's thread. */
	bool (*wants)(const struct request *request, const struct history_series *series);
	/* Adds the members of the next rows of an app, whose series from `next` on are still to be
	 * planned. Returns where to go on, after `next`. */
	size_t (*plan)(struct range_cursor *range, struct series_slice app, size_t next);

	/* Only for `worst`, which ranks and limits the rows itself: the filter for the next read,
	 * and zeroed room for its own state. */
	struct worst_filter (*filter_for)(const struct range_cursor *range);
	size_t state_size;
	void (*state_done)(void *state);
};

/* For an op's steps. */
int range_open(struct op_call *call, const struct range_planner *planner);
int range_rows(struct op_call *call);
void range_close(struct op_call *call);
void range_piece_emit(const void *range_piece, struct emit *out);

/* For a planner. */
const struct request *range_request(const struct range_cursor *range);
const struct op_call *range_call(const struct range_cursor *range);
void *range_state(const struct range_cursor *range);
struct range_start range_read_start(const struct range_cursor *range); /* Of the read under way. */
/* Adds members, of which the first has a writer. A failure is remembered. */
void range_add(struct range_cursor *range, const struct range_member *members, size_t n);
/* The series of that name in a ratio's app, if one of its sides has the name. */
struct series_slice range_side(const struct range_cursor *range, const struct history_series *ratio,
			       const char *name);
/* Plans the rows of all the app's states: one for each type of thread, or one in all. */
void range_plan_states(struct range_cursor *range, struct series_slice app, bool by_type,
		       const struct range_writer *writer);
extern const struct range_writer state_history_writer;
/* The history of processes and drops, which `history` gives for "apps". */
extern const struct range_planner apps_planner;

/* The model may keep a stored series' app in several: this gives the next, or with NULL the first.
 */
const struct app *range_next_app(const struct model *model, const struct history_series *stored,
				 const struct app *app);
const struct series *range_live_series(const struct app *app, const struct history_series *stored);

/* For a writer. */
static inline const struct step_sum *range_sum(const struct range_piece *piece, size_t role)
{
	return &piece->row->sums[role * piece->row->n_points + piece->point];
}

/* How long the app lived in it. */
static inline double range_seconds(const struct range_piece *piece)
{
	return (double)piece->row->points[piece->point].app.ns / (double)NS_PER_SECOND;
}

void range_series_of(const struct range_member *first, struct row_series *ret);
bool range_is_zero(const struct range_piece *piece);
/* "damaged", "incomplete" or NULL. */
const char *range_missing(const struct range_piece *piece);
