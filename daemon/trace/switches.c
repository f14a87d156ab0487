/* daemon/trace/switches.c: tells clients which series are enabled and traced. */
#include "daemon/trace/switches.h"

#include "base/units.h"
#include "daemon/trace/reader.h"
#include "daemon/trace/rules_file.h"

#define SLICE_NS ((uint64_t)NS_PER_MS)
#define SERIES_PER_CLOCK_READ 32

static struct shm_switches wanted(const struct trace *trace, const struct trace_client *client,
				  const struct trace_series *series)
{
	struct labelled_subject room;
	const struct shm_subject *subject = trace_client_subject(&room, client, series);

	return (struct shm_switches){
		.enabled = rulebook_decides(&trace->books[BOOK_ENABLED], subject),
		.traced = !trace->stopping &&
			  (rulebook_decides(&trace->books[BOOK_RECORDED], subject) ||
			   readers_want(trace, subject)),
	};
}

static void tell(struct trace_client *client, struct trace_series *series,
		 struct shm_switches switches)
{
	series->switches = switches;
	harvest_switch(client->harvest, series->handle, switches.enabled, switches.traced);
}

void switches_set(struct trace *trace, struct trace_client *client, struct trace_series *series)
{
	if (trace_series_can_be_traced(series))
		tell(client, series, wanted(trace, client, series));
}

static void correct(struct trace *trace, struct trace_client *client, struct trace_series *series)
{
	struct shm_switches switches;

	if (!series || !trace_series_can_be_traced(series))
		return;
	switches = wanted(trace, client, series);
	if (switches.enabled != series->switches.enabled ||
	    switches.traced != series->switches.traced)
		tell(client, series, switches);
}

static void sweep_soon(struct trace *trace)
{
	(void)daemon_set_timer(trace->sweeper, 0);
}

void switches_review_client(struct trace *trace, struct trace_client *client)
{
	client->swept = 0;
	if (client->stale)
		return;
	client->stale = true;
	TAILQ_REMOVE(&trace->clients, client, link);
	TAILQ_INSERT_HEAD(&trace->clients, client, link);
	sweep_soon(trace);
}

void switches_review(struct trace *trace, const struct scope *scope)
{
	struct trace_client *next;

	for (struct trace_client *client = TAILQ_FIRST(&trace->clients); client; client = next) {
		struct scope process = trace_client_scope(client);

		next = TAILQ_NEXT(client, link);
		if (scope_holds(scope, &process))
			switches_review_client(trace, client);
	}
	rules_file_update(trace);
}

bool switches_sweep(struct trace *trace)
{
	uint64_t deadline = daemon_now() + SLICE_NS;
	struct trace_client *client;
	unsigned done = 0;

	while ((client = TAILQ_FIRST(&trace->clients)) && client->stale) {
		while (client->swept < client->n_indexes) {
			correct(trace, client, client->series[client->swept++]);
			if (++done % SERIES_PER_CLOCK_READ == 0 && daemon_now() > deadline) {
				harvest_apply_switches(client->harvest);
				sweep_soon(trace);
				return false;
			}
		}
		harvest_apply_switches(client->harvest);
		client->stale = false;
		TAILQ_REMOVE(&trace->clients, client, link);
		TAILQ_INSERT_TAIL(&trace->clients, client, link);
	}
	return true;
}
