/* The op `states`. */
#include "daemon/query/op_states.h"

#include "base/buffer.h"
#include "daemon/model/cell.h"
#include "daemon/model/exported.h"
#include "daemon/model/process.h"
#include "daemon/query/walk.h"
#include "stats/stays.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* With no more states than this in an app, every row lists them all, used or not. */
#define STATES_IN_EVERY_ROW 64

struct states_cursor {
	struct row_walk walk;
	/* The parts of the row at hand. Each one's role is the place of its state in the set. */
	const struct row_part *parts, *end;
	struct buffer figures; /* Of struct state_figures, for all its horizons. */
};

/* Adds up the parts from *part on that have this role, and moves past them. */
static struct stays_step read_state(const struct states_cursor *cursor,
				    const struct row_part **part, unsigned role, struct span span)
{
	struct stays_step sum = { 0 };

	for (; *part < cursor->end && (*part)->role == role; ++*part) {
		struct stays_step own = stays_read(&cell_data((*part)->cell)->window, span);

		stays_join(&sum, &own);
	}
	return sum;
}

static double time_in_all_states(const struct states_cursor *cursor, struct span span)
{
	struct wide ns = { 0 };

	for (const struct row_part *part = cursor->parts; part < cursor->end;)
		ns = wide_add(ns, read_state(cursor, &part, part->role, span).ns);
	return wide_to_double(ns);
}

/* Adds the selected states to cursor->figures. */
static void list_states(struct states_cursor *cursor, struct span span,
			struct states_horizon *horizon)
{
	const struct selection *selection = &cursor->walk.selection;
	const struct series_set *set = cursor->walk.parts.set;
	const struct row_part *part = cursor->parts;
	double all = time_in_all_states(cursor, span);

	horizon->thread_seconds = all / (double)NS_PER_SECOND;
	for (unsigned role = 0; role < set->n; role++) {
		struct state_figures figures;
		struct series *state;
		struct stays_step stays;
		double ns;

		if (set->n > STATES_IN_EVERY_ROW && part == cursor->end)
			break;
		if (set->n > STATES_IN_EVERY_ROW)
			role = part->role;
		state = set->members[role].series;
		if (set->members[role].role != role)
			continue;
		stays = read_state(cursor, &part, role, span);
		ns = wide_to_double(stays.ns);
		/* The time of a disabled state goes to the others. */
		if (!horizon->missing)
			horizon->missing =
				walk_missing(&cursor->walk, state, cursor->parts, horizon->span);
		if ((ns == 0 && stays.entries == 0 &&
		     (selection->request->no_zeros || state->forgotten)) ||
		    !request_matches(selection->request, state->key.name, NULL, 0))
			continue;
		figures = (struct state_figures){ state->key.name, number_of_wide(stays.ns),
						  .share = all > 0 ? ns / all : NAN };
		if (!state->lacks_entries)
			figures.entries = number_of_wide(wide_of_unsigned(stays.entries));
		if (selection->request->for_export)
			figures.ns = number_of_wide(
				exported_time(state, cursor->parts->row->id, span.from, stays.ns));
		buffer_add(&cursor->figures, &figures, sizeof(figures));
		horizon->n_states++;
	}
}

static struct kernel_times kernel_times_of(uint64_t cpu_ns, uint64_t wait_ns)
{
	return (struct kernel_times){ number_of_wide((struct wide){ .lo = cpu_ns }),
				      number_of_wide((struct wide){ .lo = wait_ns }) };
}

/* Whether the readings cover a span of the thread's life. One that lives is read in turn with the
 * others, so its last reading may be older: what that lacks at this end, it has at the other. */
static bool is_read(const struct thread *thread, struct span lived)
{
	uint64_t unread = lived.to > thread->read_at ? lived.to - thread->read_at : 0;

	return thread->kernel.n > 0 &&
	       (lived.to <= lived.from ||
		unread <= (lived.to - lived.from) / (thread->owner.end ? 10 : 2));
}

/* The kernel counts in lumps, and from before the thread's first call, so a reading can bring more
 * than the span has room for. */
static struct kernel_times read_kernel(const struct thread *thread, struct span span,
				       struct span lived)
{
	struct stays_step kernel = stays_read(&thread->kernel, span);
	uint64_t room = lived.to > lived.from ? lived.to - lived.from : 0;
	uint64_t cpu = kernel.ns.hi == 0 && kernel.ns.lo < room ? kernel.ns.lo : room;

	if (!is_read(thread, lived) || gaps_contain(&thread->unread, span.from))
		return (struct kernel_times){ 0 };
	return kernel_times_of(cpu, kernel.entries < room - cpu ? kernel.entries : room - cpu);
}

static const struct thread *thread_of(const struct states_cursor *cursor)
{
	const struct owner *owner = cursor->parts->row;

	return owner->tier == TIER_THREAD ? (const struct thread *)owner : NULL;
}

/* With a pid, an app's row is that process's. */
static struct birth birth_of(const struct row_part *part)
{
	return (part->row->tier == TIER_APP ? part->cell->owner : part->row)->birth;
}

static void read_horizon(struct states_cursor *cursor, size_t i, struct states_horizon *ret)
{
	const struct row_walk *walk = &cursor->walk;
	const struct thread *thread = thread_of(cursor);
	struct span span = walk_since(walk, walk->selection.app->states_reset, walk->spans[i]);

	*ret = (struct states_horizon){
		.name = walk->names[i],
		.span = span_lived(span, birth_of(cursor->parts), walk_end_of(walk, cursor->parts)),
	};
	list_states(cursor, span, ret);
	if (thread)
		ret->kernel = read_kernel(thread, span, ret->span);
}

/* Each thread is in one state, so counting them there heeds the request's filters too. */
static int64_t count_threads(const struct states_cursor *cursor)
{
	struct span all = { 0, cursor->walk.selection.model->timeline.now + 1 };
	int64_t threads = 0;

	for (const struct row_part *part = cursor->parts; part < cursor->end;)
		threads += read_state(cursor, &part, part->role, all).threads;
	return threads;
}

static int yield_row(struct op_call *call, struct states_cursor *cursor)
{
	struct row_walk *walk = &cursor->walk;
	const struct thread *thread = thread_of(cursor);
	struct states_row row = { .owner = selection_owner(&walk->selection, cursor->parts->row) };
	const struct state_figures *figures;

	walk_refresh(walk);
	if (call->request->no_zeros &&
	    time_in_all_states(cursor, walk->spans[walk->n_spans - 1]) == 0)
		return 0;
	walk->rows_left--;
	if (thread)
		row.state = thread_state(thread);
	if (thread &&
	    is_read(thread,
		    (struct span){ thread->owner.birth.start,
				   thread->owner.end ? thread->owner.end
						     : walk->selection.model->timeline.now }))
		row.kernel = kernel_times_of(thread->cpu_ns, thread->wait_ns);
	if (!thread)
		row.threads = count_threads(cursor);
	cursor->figures.size = 0;
	for (; row.n_horizons < walk->n_spans; row.n_horizons++)
		read_horizon(cursor, row.n_horizons, &row.horizons[row.n_horizons]);
	if (cursor->figures.failed)
		return -ENOMEM;
	figures = (const void *)cursor->figures.data;
	for (size_t i = 0; figures && i < row.n_horizons; figures += row.horizons[i++].n_states)
		row.horizons[i].states = figures;
	op_yield(call, &row);
	return 0;
}

/* An app has rows if any of its states is selected. */
static int start_app(struct row_walk *walk)
{
	struct series_set *set;
	bool wanted = false;

	if (series_set_of_states(&walk->selection, &set) < 0)
		return -ENOMEM;
	for (size_t i = 0; set && i < set->n && !wanted; i++)
		wanted = request_matches(walk->selection.request, set->members[i].series->key.name,
					 NULL, 0);
	part_list_start(&walk->parts, set);
	if (!wanted)
		part_list_start(&walk->parts, NULL);
	return 0;
}

static int states_rows(struct op_call *call)
{
	struct states_cursor *cursor = call->cursor;
	struct row_walk *walk = &cursor->walk;
	int r = 0;

	for (int budget = SELECTION_BUDGET; budget > 0 && r >= 0; budget -= SELECTION_ROW_COST) {
		if (walk->rows_left == 0)
			return 0;
		r = part_list_next(&walk->parts, &walk->selection, &cursor->parts);
		if (r > 0) {
			cursor->end = cursor->parts + r;
			budget -= SELECTION_PART_COST * r;
			r = yield_row(call, cursor);
		} else if (r == 0) {
			part_list_start(&walk->parts, NULL);
			if (!selection_next_app(&walk->selection))
				return 0;
			r = start_app(walk);
		}
	}
	return r < 0 && r != -EAGAIN ? r : 1;
}

static void emit_kernel(const struct kernel_times *kernel, struct emit *out)
{
	emit_number(out, "cpu_ns", kernel->cpu_ns);
	emit_number(out, "cpu_wait_ns", kernel->cpu_wait_ns);
}

void state_figures_emit(const struct state_figures *state, struct emit *out)
{
	emit_number(out, "ns", state->ns);
	emit_number(out, "entries", state->entries);
	emit_real(out, "share", state->share);
}

static void emit_horizon(const struct states_horizon *horizon, bool is_thread, struct emit *out)
{
	emit_object(out, horizon->name);
	emit_real(out, "seconds", span_seconds(horizon->span));
	emit_object(out, "counters");
	for (size_t i = 0; i < horizon->n_states; i++) {
		emit_object(out, horizon->states[i].name);
		state_figures_emit(&horizon->states[i], out);
		emit_end(out);
	}
	emit_end(out);
	emit_real(out, "thread_seconds", horizon->thread_seconds);
	if (is_thread)
		emit_kernel(&horizon->kernel, out);
	if (horizon->missing)
		emit_string(out, "missing", horizon->missing);
	emit_end(out);
}

static void emit_row(const void *states_row, struct emit *out)
{
	const struct states_row *row = states_row;
	bool is_thread = row->owner.by == REQUEST_BY_THREAD;

	emit_object(out, NULL);
	row_owner_emit(&row->owner, out);
	if (is_thread) {
		emit_string(out, "state", row->state);
		emit_kernel(&row->kernel, out);
	} else {
		emit_int(out, "threads", row->threads);
	}
	emit_object(out, "over");
	for (size_t i = 0; i < row->n_horizons; i++)
		emit_horizon(&row->horizons[i], is_thread, out);
	emit_end(out);
	emit_end(out);
}

static int states_open(struct op_call *call)
{
	struct states_cursor *cursor = calloc(1, sizeof(*cursor));
	int r = cursor ? walk_open(&cursor->walk, call, TIER_THREAD) : -ENOMEM;

	if (r < 0)
		free(cursor);
	else
		call->cursor = cursor;
	return r;
}

static int states_finish(struct op_call *call)
{
	return walk_finish(&((struct states_cursor *)call->cursor)->walk);
}

static void states_close(struct op_call *call)
{
	struct states_cursor *cursor = call->cursor;

	walk_done(&cursor->walk);
	buffer_done(&cursor->figures);
	free(cursor);
}

const struct op op_states = {
	.name = "states",
	.keys = WALK_KEYS " for since until step",
	.of_range = &op_states_range,
	.reads_threads = true,
	.open = states_open,
	.finish = states_finish,
	.rows = states_rows,
	.emit_row = emit_row,
	.close = states_close,
};
