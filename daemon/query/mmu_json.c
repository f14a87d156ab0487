/* Writes a row of `mmu` as JSON. */
#include "daemon/query/op_mmu.h"

static void emit_int_if(struct emit *out, const char *key, bool is_known, int64_t value)
{
	if (is_known)
		emit_int(out, key, value);
	else
		emit_null(out, key);
}

static void emit_windows(const struct mmu_row *row, const struct mmu_row_horizon *horizon,
			 bool has_threads, struct emit *out)
{
	emit_list(out, "mmu");
	for (size_t w = 0; w < row->n_windows; w++) {
		const struct mmu_row_window *window = &horizon->windows[w];

		emit_object(out, NULL);
		emit_uint(out, "window_ns", window->window_ns);
		emit_real(out, "value", window->value);
		emit_real(out, "bmu", window->bmu);
		emit_int_if(out, "worst_at", window->has_worst_at, window->worst_at);
		emit_real(out, "worst_time", window->worst_time);
		emit_string(out, "worst_phase", window->worst_phase);
		emit_bool(out, "exact", window->exact);
		if (has_threads) {
			emit_real(out, "thread_value", window->thread_value);
			emit_bool(out, "thread_exact", window->thread_exact);
		}
		emit_end(out);
	}
	emit_end(out);
}

static void emit_horizon(const struct mmu_row *row, const struct mmu_row_horizon *horizon,
			 struct emit *out)
{
	bool exact = true;

	for (size_t w = 0; w < row->n_windows; w++)
		exact = exact && horizon->windows[w].exact;
	emit_object(out, horizon->name);
	emit_real(out, "seconds", horizon->seconds);
	emit_uint(out, "pauses", horizon->pauses);
	emit_uint(out, "paused_ns", horizon->paused_ns);
	if (row->owner.by == REQUEST_BY_THREAD)
		emit_uint(out, "stalled_ns", horizon->stalled_ns);
	emit_bool(out, "exact", exact);
	emit_windows(row, horizon, row->has_threads, out);
	emit_end(out);
}

static void emit_worst_thread(const struct mmu_row *row, struct emit *out)
{
	if (!row->has_worst_thread) {
		emit_null(out, "worst_thread");
		return;
	}
	emit_object(out, "worst_thread");
	row_owner_emit(&row->worst_thread, out);
	emit_uint(out, "stalled_ns", row->worst_thread_figures.paused_ns);
	emit_windows(row, &row->worst_thread_figures, false, out);
	emit_end(out);
}

static void emit_open_pauses(const struct mmu_row *row, struct emit *out)
{
	emit_list(out, "open_pauses");
	for (const struct mmu_row_pause *open = row->open; open < row->open + row->n_open; open++) {
		emit_object(out, NULL);
		emit_string(out, "phase", open->phase);
		emit_string(out, "phase_kind", open->is_stall ? "stall" : "pause");
		emit_int(out, "pid", open->pid);
		emit_int_if(out, "tid", open->tid != 0, open->tid);
		emit_string(out, "thread", open->thread);
		emit_int(out, "age_ns", open->end - open->start);
		emit_end(out);
	}
	emit_end(out);
}

static void emit_pause_list(const struct mmu_row *row, struct emit *out)
{
	emit_int(out, "start", row->list_start);
	emit_int(out, "end", row->list_end);
	emit_uint(out, "pauses_omitted", row->list_omitted);
	emit_list(out, "pause_list");
	for (const struct mmu_row_pause *item = row->list; item < row->list + row->n_listed;
	     item++) {
		emit_object(out, NULL);
		emit_int(out, "start", item->start);
		emit_int(out, "end", item->end);
		emit_string(out, "phase", item->phase);
		emit_int_if(out, "tid", item->is_stall, item->tid);
		emit_end(out);
	}
	emit_end(out);
}

void mmu_row_emit(const void *mmu_row, struct emit *out)
{
	const struct mmu_row *row = mmu_row;

	emit_object(out, NULL);
	row_owner_emit(&row->owner, out);
	emit_object(out, "over");
	for (size_t h = 0; h < row->n_horizons; h++)
		emit_horizon(row, &row->horizons[h], out);
	emit_end(out);
	if (row->has_threads)
		emit_worst_thread(row, out);
	emit_open_pauses(row, out);
	if (row->list)
		emit_pause_list(row, out);
	emit_end(out);
}
