#include "daemon/model/mmu/sheet.h"

#include <errno.h>

/* In spans of pause looked at, roughly; a stall or a look-up costs some more. */
#define WORK_A_STEP 150000
#define WORK_A_STALL 12
#define WORK_A_SEARCH 40

static bool reaches(int64_t until, int64_t from)
{
	return until && until > from;
}

void mmu_sheet_clear(const struct mmu_figures *figures, struct mmu_range_figures *ranges)
{
	for (size_t r = 0; r < figures->n_ranges; r++) {
		ranges[r].pauses = ranges[r].paused = 0;
		for (size_t w = 0; w < figures->n_windows; w++)
			ranges[r].windows[w] = (struct mmu_window_figures){ .exact = true };
	}
}

static void keep_worse(struct mmu_worst *worst, const struct mmu_worst *other)
{
	if (other->paused > worst->paused)
		*worst = *other;
}

void mmu_row_add(struct mmu_figures *figures, const struct sheet *sheet)
{
	for (size_t r = 0; r < figures->n_ranges; r++) {
		struct mmu_range_figures *sum = &figures->row.ranges[r];

		sum->pauses += sheet->ranges[r].pauses;
		sum->paused += sheet->ranges[r].paused;
		for (size_t w = 0; w < figures->n_windows; w++) {
			keep_worse(&sum->windows[w].worst, &sheet->ranges[r].windows[w].worst);
			sum->windows[w].exact &= sheet->ranges[r].windows[w].exact;
		}
	}
}

void mmu_row_doubt(struct mmu_figures *figures, int64_t until)
{
	for (size_t r = 0; r < figures->n_ranges; r++)
		for (size_t w = 0; w < figures->n_windows; w++)
			if (reaches(until, figures->ranges[r].from - figures->windows[w]))
				figures->row.ranges[r].windows[w].exact = false;
}

static void count_part(struct part part, const struct mmu_range *range,
		       struct mmu_range_figures *out)
{
	int64_t from = range->from;

	if (mmu_history_serves(&part.track->history, range)) {
		struct mmu_sum sum = mmu_history_sum(&part.track->history, range);

		out->pauses = sum.pauses;
		out->paused = sum.paused;
		from = mmu_max(from, part.track->frontier);
	}
	if (!part.process || from > range->to)
		return;
	out->paused += (uint64_t)mmu_track_paused(part.process, part.track, from, range->to);
	out->pauses += mmu_log_count(&part.track->log, from, range->to, true);
}

/* Takes what the history knows of the window. Returns whether that is all up to the frontier. */
static bool recall(const struct mmu_figures *figures, const struct mmu_history *history,
		   const struct mmu_range *range, int64_t window, struct mmu_worst *worst)
{
	const struct mmu_kept *kept = &figures->mmu->kept;
	int slot = mmu_kept_slot(kept, window);
	struct mmu_sum sum;

	if (slot < 0 || !mmu_history_serves(history, range))
		return false;
	sum = mmu_history_sum(history, range);
	keep_worse(worst, &sum.worst[slot]);
	return !history->cells || kept->since[slot] <= mmu_max(range->from, history->since);
}

static int64_t doubt_of(struct part part)
{
	const struct mmu_process *process = part.process;

	if (process && (process->pauses_off || process->clock_unsure ||
			mmu_track_may_have_missed_end(process, part.track)))
		return MMU_LATEST;
	return part.track->doubt;
}

static int search_part(struct mmu_figures *figures, struct part part, size_t r, size_t w,
		       struct mmu_window_figures *out)
{
	const struct mmu_range *range = &figures->ranges[r];
	struct mmu_track *track = part.track;
	int64_t window = figures->windows[w], from = range->from;
	size_t n_spans;
	int found;

	if (recall(figures, &track->history, range, window, &out->worst))
		from = mmu_max(from, track->frontier);
	else if (reaches(track->cut, range->from - window))
		out->exact = false;
	if (reaches(doubt_of(part), range->from - window))
		out->exact = false;
	figures->work += WORK_A_SEARCH;
	if (!part.process)
		return 0;
	mmu_log_settle(&track->log);
	n_spans = track->log.n_spans - mmu_log_span_after(&track->log, from - window, 0);
	figures->work += (int64_t)n_spans * (track == &part.process->track ? 1 : WORK_A_STALL);
	found = mmu_track_search(part.process, track, &figures->lenses[w], window, from, range->to,
				 &out->worst);
	if (found > 0 && !part.is_only_ranked)
		mmu_track_name(part.process, track, window, &out->worst);
	return found;
}

int mmu_sheet_fill(struct mmu_figures *figures, struct part part, struct sheet *sheet,
		   size_t *windows_done)
{
	size_t first_range = part.is_only_ranked ? figures->n_ranges - 1 : 0;

	for (; *windows_done < figures->n_windows; ++*windows_done) {
		size_t w = *windows_done;

		if (figures->work >= WORK_A_STEP)
			return 1;
		if (w == 0)
			mmu_sheet_clear(figures, sheet->ranges);
		/* The longest first, so that the index is built once. */
		for (size_t r = figures->n_ranges; r-- > first_range;) {
			struct mmu_window_figures *out = &sheet->ranges[r].windows[w];

			if (w == 0)
				count_part(part, &figures->ranges[r], &sheet->ranges[r]);
			if (sheet != &figures->base)
				out->worst = figures->row.ranges[r].windows[w].worst;
			if (search_part(figures, part, r, w, out) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}
