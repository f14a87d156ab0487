/* daemon/trace/pause_log.c: logs long pauses, at a bounded rate. */
#include "daemon/trace/pause_log.h"

#include "base/units.h"
#include "daemon/core/drops.h"
#include "daemon/core/log.h"

#include <inttypes.h>

/* So that a low threshold cannot keep the daemon from its harvest. */
#define LINES_PER_SECOND 1000

static bool may_log(struct pause_log *log)
{
	uint64_t second = daemon_now() / NS_PER_SECOND;

	if (second != log->second)
		*log = (struct pause_log){ .second = second };
	if (log->lines == LINES_PER_SECOND)
		return false;
	log->lines++;
	return true;
}

/* `thread` is NULL if the pause ended in another thread than it began. */
static void log_pause(const struct trace_client *client, const struct batch_thread *thread,
		      const struct batch_pause *pause)
{
	const struct trace_series *series = trace_client_find(client, pause->item.series);
	char duration[UNITS_SIZE], where[sizeof(thread->name) + 32] = "";
	struct harvest_client *who = client->harvest;

	if (!series)
		return;
	if (thread && thread->tid)
		(void)snprintf(where, sizeof(where), " tid %d (%s)",
			       (int)harvest_tid(who, thread->tid), thread->name);
	log_info("%s %s took %s in %s pid %d%s, from %" PRIu64 " ns",
		 trace_series_definition(series)->phase_kind == SHM_STALL ? "stall" : "pause",
		 trace_series_definition(series)->text,
		 units_duration(duration, (double)(pause->end - pause->start)), who->app,
		 (int)who->pid, where, pause->start);
}

void pause_log_batch(struct trace *trace, const struct trace_client *client,
		     const struct batch *batch)
{
	uint64_t threshold = trace->core->config.trace.log_pauses_over, skipped = 0;
	const struct batch_thread *thread = NULL;

	if (threshold == 0)
		return;
	for (const struct batch_item *item = NULL; (item = batch_next(batch, item));) {
		const struct batch_pause *pause = (const struct batch_pause *)item;

		if (item->type == BATCH_THREAD)
			thread = (const struct batch_thread *)item;
		if (item->type != BATCH_PAUSE ||
		    (pause->step != BATCH_PAUSE_WHOLE && pause->step != BATCH_PAUSE_CLOSE) ||
		    pause->end - pause->start <= threshold)
			continue;
		if (may_log(&trace->pause_log))
			log_pause(client, thread && thread->serial == pause->thread ? thread : NULL,
				  pause);
		else
			skipped++;
	}
	if (skipped)
		drops_add_of_unit(trace->core->drops, DROP_PAUSE_LOG, client->harvest->uid,
				  client->harvest->systemd_unit, client->harvest->app, skipped);
}
