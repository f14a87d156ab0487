/*
 * daemon/model/missing.h: whether figures may lack writes, so that nobody takes them for proof.
 *
 * `from` is the start of the span that is read. It is known only when each thing last happened, and
 * in which app: not in which process.
 */
#pragma once

#include "daemon/model/structures.h"

/* "disabled", the name of the drop that last lost writes of its app, or NULL. */
static inline const char *series_missing(const struct series *series, uint64_t from)
{
	/* Levels and gauges are written even while they are disabled. */
	if (!kind_rules[series->key.kind].is_value &&
	    (series->n_disabled > 0 || series->last_disabled > from))
		return "disabled";
	return series->app->last_loss > from ? series->app->loss_cause : NULL;
}

/* The same in one process, or with NULL in any. */
static inline const char *series_missing_in(const struct series *series,
					    const struct process *process, uint64_t from)
{
	if (!process || process->n_disabled > 0 || process->last_disabled > from)
		return series_missing(series, from);
	return series->app->last_loss > from ? series->app->loss_cause : NULL;
}

/* Whether a sum of the app's thread rows may leave some threads out. */
static inline bool app_misses_threads(const struct app *app, uint64_t from)
{
	return app->last_rowless > from;
}

/* Whether one harvest brought much more than a tick's writes, so that no peak in it was seen. */
static inline bool app_has_gap(const struct model *model, const struct app *app, uint64_t from)
{
	return model->timeline.last_gap > from || app->gaps.spans[0].to > from;
}
