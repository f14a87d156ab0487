/* The op `states`. */
#include "daemon/model/cell.h"
#include "daemon/query/identity.h"
#include "daemon/query/view.h"
#include "stats/stays.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* With no more states than this in an app, every row lists them all, used or not. */
#define STATES_IN_EVERY_ROW 64

struct states_row {
	const struct view *view;
	const struct part *parts;
	const struct part *end;
};

/* Adds up the parts from *part on that have this role, and moves past them. */
static struct stays_step read_state(const struct states_row *row, const struct part **part,
				    unsigned role, struct span span)
{
	struct stays_step sum = { 0 };

	for (; *part < row->end && (*part)->role == role; ++*part) {
		struct stays_step own = stays_read(&cell_data((*part)->cell)->window, span);

		stays_join(&sum, &own);
	}
	return sum;
}

static double time_in_all_states(const struct states_row *row, struct span span)
{
	struct wide ns = { 0 };

	for (const struct part *part = row->parts; part < row->end;)
		ns = wide_add(ns, read_state(row, &part, part->role, span).ns);
	return wide_to_double(ns);
}

static void emit_state(const struct states_row *row, const struct series *state,
		       struct stays_step stays, double all, struct emit *out)
{
	const struct selection *selection = &row->view->selection;
	double ns = wide_to_double(stays.ns);

	if (ns == 0 && stays.entries == 0 && (selection->request->no_zeros || state->forgotten))
		return;
	if (!selection_matches(selection, state->key.name, NULL, 0))
		return;
	emit_object(out, state->key.name);
	emit_wide(out, "ns", stays.ns);
	emit_uint(out, "entries", stays.entries);
	emit_real(out, "share", all > 0 ? ns / all : NAN);
	emit_end(out);
}

static void emit_counters(const struct states_row *row, struct span span, struct emit *out)
{
	const struct group *group = row->view->rows.group;
	const struct part *part = row->parts;
	double all = time_in_all_states(row, span);

	emit_object(out, "counters");
	for (unsigned role = 0; role < group->n; role++) {
		if (group->n > STATES_IN_EVERY_ROW && part == row->end)
			break;
		if (group->n > STATES_IN_EVERY_ROW)
			role = part->role;
		emit_state(row, group->members[role].series, read_state(row, &part, role, span),
			   all, out);
	}
	emit_end(out);
	emit_real(out, "thread_seconds", all / (double)NS_PER_S);
}

static void emit_schedstat(bool known, uint64_t cpu_ns, uint64_t wait_ns, struct emit *out)
{
	if (!known) {
		emit_null(out, "cpu_ns");
		emit_null(out, "cpu_wait_ns");
		return;
	}
	emit_uint(out, "cpu_ns", cpu_ns);
	emit_uint(out, "cpu_wait_ns", wait_ns);
}

static const struct thread *thread_of(const struct states_row *row)
{
	return row->parts->row->tier == TIER_THREAD ? (const struct thread *)row->parts->row : NULL;
}

/* With a pid, an app's row is that process's. */
static const struct owner *subject_of(const struct states_row *row)
{
	const struct owner *owner = row->parts->row;

	return owner->tier == TIER_APP ? row->parts->cell->owner : owner;
}

/* The kernel counts in lumps, and from before the thread's first call, so a reading can bring more
 * than the span has room for. */
static void emit_kernel_time(const struct thread *thread, struct span span, struct span lived,
			     struct emit *out)
{
	struct stays_step kernel = stays_read(&thread->kernel, span);
	uint64_t room = lived.to > lived.from ? lived.to - lived.from : 0;
	uint64_t cpu = kernel.ns.hi == 0 && kernel.ns.lo < room ? kernel.ns.lo : room;

	emit_schedstat(thread->kernel.n > 0 && !gaps_contain(&thread->unread, span.from), cpu,
		       kernel.entries < room - cpu ? kernel.entries : room - cpu, out);
}

static void emit_horizon(const struct states_row *row, struct span span, struct emit *out)
{
	const struct thread *thread = thread_of(row);
	uint64_t reset = row->view->ignores_reset ? 0 : row->view->selection.app->states_reset;
	struct span lived;

	if (reset > span.from)
		span.from = reset;
	lived = span_lived(span, subject_of(row)->birth, view_end_of(row->view, row->parts));
	emit_real(out, "seconds", span_seconds(lived));
	emit_counters(row, span, out);
	if (thread)
		emit_kernel_time(thread, span, lived, out);
}

/* Each thread is in one state, so counting them there heeds the request's filters too. */
static int64_t count_threads(const struct states_row *row)
{
	struct span all = { 0, row->view->selection.model->timeline.now + 1 };
	int64_t threads = 0;

	for (const struct part *part = row->parts; part < row->end;)
		threads += read_state(row, &part, part->role, all).threads;
	return threads;
}

static void emit_row(struct view *view, const struct part *parts, size_t n_parts, struct emit *out)
{
	struct states_row row = { view, parts, parts + n_parts };
	const struct thread *thread = thread_of(&row);
	struct row_owner owner;

	view_refresh(view);
	if (view->selection.request->no_zeros &&
	    time_in_all_states(&row, view->spans[view->n_spans - 1]) == 0)
		return;
	view->rows_left--;
	emit_object(out, NULL);
	owner = row_owner_of(parts->row);
	row_owner_emit(&owner, out);
	if (thread) {
		emit_string(out, "state", thread->stay ? thread->stay->series->key.name : NULL);
		emit_schedstat(thread->kernel.n > 0, thread->cpu_ns, thread->wait_ns, out);
	} else {
		emit_int(out, "threads", count_threads(&row));
	}
	emit_object(out, "over");
	for (size_t i = 0; i < view->n_spans; i++) {
		emit_object(out, view->names[i]);
		emit_horizon(&row, view->spans[i], out);
		emit_end(out);
	}
	emit_end(out);
	emit_end(out);
}

/* An app has rows if any of its states is selected. */
static int start_app(struct view *view, const struct app *app)
{
	struct group *group;
	bool wanted = false;

	if (group_of_states(app, &group) < 0)
		return -ENOMEM;
	for (size_t i = 0; group && i < group->n && !wanted; i++)
		wanted = selection_matches(&view->selection, group->members[i].series->key.name,
					   NULL, 0);
	rows_start(&view->rows, group);
	if (!wanted)
		rows_start(&view->rows, NULL);
	return 0;
}

static int states_next(struct op_call *call, struct emit *out)
{
	struct view *view = call->cursor;
	const struct part *parts;
	const struct app *app;
	int r = 0;

	for (int budget = SELECTION_BUDGET; budget > 0 && r >= 0; budget -= SELECTION_ROW_COST) {
		if (view->rows_left == 0)
			return 0;
		r = view->rows.group ? rows_next(&view->rows, &view->selection, &parts) : 0;
		if (r > 0) {
			emit_row(view, parts, (size_t)r, out);
			budget -= SELECTION_PART_COST * r;
		} else if (r == 0) {
			rows_start(&view->rows, NULL);
			app = selection_next_app(&view->selection);
			if (!app)
				return 0;
			r = start_app(view, app);
		}
	}
	return r < 0 && r != -EAGAIN ? op_fail(call, r, "out of memory") : 1;
}

static int states_open(struct op_call *call)
{
	struct view *view = calloc(1, sizeof(*view));
	int r = view ? view_open(view, call, TIER_THREAD) : op_fail(call, -ENOMEM, "out of memory");

	if (r < 0)
		free(view);
	else
		call->cursor = view;
	return r;
}

static int states_finish(struct op_call *call)
{
	return view_finish(call->cursor);
}

static void states_close(struct op_call *call)
{
	view_done(call->cursor);
	free(call->cursor);
}

const struct op op_states = {
	.name = "states",
	.keys = VIEW_KEYS " for",
	.open = states_open,
	.finish = states_finish,
	.next = states_next,
	.close = states_close,
};
