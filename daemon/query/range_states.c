/* The op `states` for a range, and the rows of states in a `history`. Each state is a role. */
#include "daemon/model/feed.h"
#include "daemon/query/op_states.h"
#include "daemon/query/range.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

static const char *type_of(const struct history_series *state)
{
	return state->n_labels > 0 ? state->labels->value : "";
}

static int compare_types(const void *first, const void *second)
{
	const struct range_member *a = first, *b = second;

	return a->labels ? strcmp(type_of(a->series), type_of(b->series)) : 0;
}

void range_plan_states(struct range_cursor *range, struct series_slice app, bool by_type,
		       const struct range_writer *writer)
{
	const struct request *request = range_request(range);
	struct range_member *members;
	struct buffer list = { 0 };
	const char *name = NULL;
	bool is_wanted = false;
	unsigned n_names = 0;
	size_t n;

	for (size_t i = 0; i < app.n; i++) {
		const struct history_series *state = app.items[i];

		if (state->kind != SHM_STATE ||
		    (request->type && strcmp(type_of(state), request->type) != 0))
			continue;
		n_names += !name || strcmp(name, state->name) != 0;
		name = state->name;
		is_wanted |= request_matches(request, name, NULL, 0);
		buffer_add(&list,
			   &(struct range_member){ state, n_names - 1, state, .labels = by_type },
			   sizeof(*members));
	}
	members = BUFFER_ITEMS(&list, struct range_member);
	n = BUFFER_COUNT(&list, struct range_member);
	if (n > 0)
		qsort(members, n, sizeof(*members), compare_types);
	for (size_t i = 0; i < n; i++)
		if (i == 0 || compare_types(&members[i - 1], &members[i]) != 0)
			members[i].writer = writer;
	if (is_wanted)
		range_add(range, list.failed ? NULL : members, n);
	buffer_done(&list);
}

static double time_in_all_states(const struct range_piece *piece)
{
	double ns = 0;

	for (size_t role = 0; role < piece->row->n_roles; role++)
		ns += (double)range_sum(piece, role)->step.time.ns;
	return ns;
}

static void emit_state(const struct step *step, double all, struct emit *out)
{
	struct state_figures figures = { .ns = number_of_wide(wide_of_unsigned(step->time.ns)),
					 .share = all > 0 ? (double)step->time.ns / all : NAN };

	if (!(step->flags & STEP_NO_ENTRIES))
		figures.entries = number_of_wide(wide_of_unsigned(step->time.times));
	state_figures_emit(&figures, out);
}

static void emit_counters(const struct range_piece *piece, struct emit *out)
{
	const struct request *request = piece->row->call->request;
	double all = time_in_all_states(piece);

	emit_object(out, "counters");
	for (size_t role = 0; role < piece->row->n_roles; role++) {
		const struct history_series *state = piece->row->of_role[role];
		const struct time_step *time = &range_sum(piece, role)->step.time;

		if (!state || !request_matches(request, state->name, NULL, 0) ||
		    (request->no_zeros && time->ns == 0 && time->times == 0))
			continue;
		emit_object(out, state->name);
		emit_state(&range_sum(piece, role)->step, all, out);
		emit_end(out);
	}
	emit_end(out);
	emit_real(out, "thread_seconds", all / (double)NS_PER_SECOND);
}

static void emit_one_head(const struct range_piece *piece, struct emit *out)
{
	row_series_emit(&(struct row_series){ .name = piece->row->of_role[piece->role]->name,
					      .kind = SHM_STATE,
					      .enabled = true },
			out);
}

static void emit_one(const struct range_piece *piece, struct emit *out)
{
	emit_state(&range_sum(piece, piece->role)->step, time_in_all_states(piece), out);
}

const struct range_writer state_history_writer = {
	.row_for_each_role = true,
	.emit_head = emit_one_head,
	.emit_figures = emit_one,
};

static bool wants(const struct request *request, const struct history_series *series)
{
	(void)request;
	return series->subject == HISTORY_METRIC && series->kind == SHM_STATE;
}

static size_t plan(struct range_cursor *range, struct series_slice app, size_t next)
{
	static const struct range_writer writer = { .emit_figures = emit_counters };

	(void)next;
	range_plan_states(range, app, range_request(range)->by != REQUEST_BY_APP, &writer);
	return app.n;
}

static int open_states(struct op_call *call)
{
	static const struct range_planner planner = { .wants = wants, .plan = plan };
	enum request_by by = call->request->by;

	if (by != REQUEST_BY_DEFAULT && by != REQUEST_BY_TYPE && by != REQUEST_BY_APP)
		return op_fail(call, -EINVAL, "by: the past of states is kept by type and by app");
	return range_open(call, &planner);
}

const struct op op_states_range = {
	.name = "states",
	.open = open_states,
	.rows = range_rows,
	.emit_row = range_piece_emit,
	.close = range_close,
};
