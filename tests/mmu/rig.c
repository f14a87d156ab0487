#include "tests/mmu/rig.h"

#include "tests/unit.h"

#include <errno.h>

struct rig rig_new(void)
{
	struct rig rig = { 0 };

	ck_assert_int_eq(mmu_new(&rig.mmu), 0);
	rig_advance(&rig, RIG_START);
	return rig;
}

void rig_advance(struct rig *rig, int64_t ns)
{
	rig->now += ns;
	mmu_tick(rig->mmu, (uint64_t)rig->now);
}

void rig_run(struct rig *rig, int64_t ns)
{
	for (; ns > 0; ns -= 100 * MS)
		rig_advance(rig, mmu_min(ns, 100 * MS));
}

void rig_process(struct rig *rig, uint64_t process)
{
	mmu_process_begin(rig->mmu, process, RIG_APP, 0, (uint64_t)rig->now, false);
	mmu_process_declare(rig->mmu, process);
}

void rig_restart(struct rig *rig)
{
	struct encoder out = { 0 };
	uint64_t windows[MMU_KEPT_MAX];
	size_t n_windows = 0;
	struct decoder in;
	struct mmu *next;

	for (size_t slot = 0; slot < MMU_KEPT_MAX; slot++)
		if (rig->mmu->kept.window[slot])
			windows[n_windows++] = (uint64_t)rig->mmu->kept.window[slot];
	ck_assert_int_eq(mmu_new(&next), 0);
	ck_assert_int_eq(mmu_keep(next, windows, n_windows), 0);
	mmu_limit(next, rig->mmu->pauses_kept, rig->mmu->bytes_per_user);
	mmu_save(rig->mmu, &out);
	in = decoder_of(out.data, out.size);
	mmu_load(next, &in);
	ck_assert_int_eq(in.error, 0);
	ck_assert_uint_eq(decoder_left(&in), 0);
	encoder_done(&out);
	mmu_free(rig->mmu);
	rig->mmu = next;
}

int rig_step(struct rig *rig, uint64_t process, uint64_t thread, const char *phase,
	     enum batch_pause_step step, int64_t start, int64_t end)
{
	struct batch_pause item = { .item.series = (uint32_t)*phase,
				    .step = step,
				    .start = (uint64_t)start,
				    .end = (uint64_t)end };

	return mmu_pause(rig->mmu, process, thread, &item, *phase == 's' ? SHM_STALL : SHM_PAUSE,
			 phase);
}

struct answer rig_ask_range(struct rig *rig, struct mmu_subject subject, struct mmu_range range,
			    int64_t window)
{
	struct answer answer = { 0 };
	struct mmu_figures *figures;
	const struct mmu_row *row = NULL;
	int r = mmu_figures_new(rig->mmu, &(uint64_t){ (uint64_t)window }, 1, &range, 1, &figures);

	if (r == 0)
		r = mmu_figures_begin(figures, subject);
	while (r >= 0 && !row)
		r = mmu_figures_step(figures, &row);
	if (row) {
		const struct mmu_range_figures *over = &row->ranges[0];

		answer = (struct answer){
			.has_row = true,
			.pauses = over->pauses,
			.paused = (int64_t)over->paused,
			.covered = over->covered,
			.worst = over->windows[0].worst,
			.phase = mmu_phases_name(&row->app->phases, over->windows[0].worst.phase),
			.exact = over->windows[0].exact,
			.worst_thread = row->has_worst_thread ? row->worst_thread : 0,
		};
	} else {
		ck_assert_int_eq(r, -ENOENT);
	}
	mmu_figures_free(figures);
	return answer;
}

struct answer rig_ask(struct rig *rig, struct mmu_subject subject, enum horizon horizon,
		      int64_t window)
{
	return rig_ask_range(rig, subject, mmu_history_range(horizon, rig->mmu->calendar.now),
			     window);
}
