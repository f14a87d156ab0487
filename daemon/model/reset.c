/* Resets and forgets series. */
#include "daemon/model/reset.h"

#include "daemon/model/cell.h"
#include "daemon/model/expiry.h"
#include "daemon/model/series.h"

static int reset_side(void *model, struct series *series)
{
	series_reset(model, series);
	return 0;
}

/* Nothing is erased: horizons only begin no earlier than the cut. That leaves a running `for`, the
 * trend and `lifetime` alone. */
void series_reset(struct model *model, struct series *series)
{
	uint64_t cut = timeline_cut(&model->timeline);
	struct app *app = series->app;
	struct series *state;

	if (kind_rules[series->key.kind].is_value)
		return;
	if (series->key.phase_kind != SHM_CONCURRENT) {
		mmu_feed(model);
		mmu_reset(&model->mmu, app);
	}
	if (series->key.kind == SHM_RATIO) {
		(void)series_each_of_side(app, series->key.numerator, reset_side, model);
		(void)series_each_of_side(app, series->key.denominator, reset_side, model);
		return;
	}
	series->reset = model->last_reset = cut;
	/* States add up to the time that has passed, so they start afresh together. */
	if (series->key.kind == SHM_STATE && app->states_reset != cut) {
		app->states_reset = cut;
		LIST_FOREACH(state, &app->states, sibling)
			state->reset = cut;
	}
}

void series_forget(struct model *model, struct series *series)
{
	struct cell *cell;

	/* An automatic ratio comes and goes with its sides. */
	if (series->key.automatic)
		return;
	if (series->key.kind != SHM_RATIO)
		series_reset(model, series);
	series->forgotten = true;
	TAILQ_FOREACH(cell, &series->cells[TIER_THREAD], of_series)
		cell_uncache(cell);
	if (series->holders == 0 && !series->is_expired)
		expiry_set(&series->app->user->unheld, &series->expiry, EXPIRY_AT_ONCE);
}
