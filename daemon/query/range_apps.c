/* The history of each app's processes and drops. Role 0 is the app, and each further one a cause.
 */
#include "daemon/query/range.h"

static void emit_figures(const struct range_piece *piece, struct emit *out)
{
	const struct app_step *app = &piece->row->points[piece->point].app;

	emit_uint(out, "started", app->started);
	emit_uint(out, "exited", app->exited);
	emit_uint(out, "crashed", app->crashed);
	emit_object(out, "dropped");
	for (size_t role = 0; role < piece->row->n_roles; role++) {
		const struct history_series *cause = piece->row->of_role[role];

		if (cause && cause->subject == HISTORY_DROPS && range_sum(piece, role)->any)
			emit_number(out, cause->name,
				    number_of_wide(range_sum(piece, role)->step.count.sum));
	}
	emit_end(out);
}

static bool wants(const struct request *request, const struct history_series *series)
{
	(void)request;
	return series->subject == HISTORY_APP || series->subject == HISTORY_DROPS;
}

static size_t plan(struct range_cursor *range, struct series_slice app, size_t next)
{
	static const struct range_writer writer = { .emit_figures = emit_figures };

	for (; next < app.n; next++) {
		const struct history_series *series = app.items[next];

		range_add(range,
			  &(struct range_member){ series, (unsigned)next, series,
						  .writer = next == 0 ? &writer : NULL },
			  1);
	}
	return app.n;
}

const struct range_planner apps_planner = { .wants = wants, .plan = plan };
