/* daemon/trace/advice.c: surveys the series that a reader selects, and words the warnings. */
#include "daemon/trace/advice.h"

#include "base/pattern.h"
#include "base/units.h"

#include <stdarg.h>

/* Advice is not worth a late tick: if looking at every series takes longer, none is given. */
#define SURVEY_NS (5 * (uint64_t)NS_PER_MS)
#define PATTERNS_MAX 64 /* The bits of `matched`. */

static void look_at(struct series_survey *survey, const struct trace_client *client,
		    const struct trace_series *series)
{
	const struct request_list *match = &survey->selector->match;
	struct labelled_subject room;
	const struct shm_subject *subject = trace_client_subject(&room, client, series);

	if (!trace_series_can_be_traced(series) || !selector_selects(survey->selector, subject))
		return;
	survey->selected++;
	survey->disabled += !series->switches.enabled;
	survey->recorded += rulebook_decides(&survey->trace->books[BOOK_RECORDED], subject);
	for (size_t i = 0; i < match->n && i < PATTERNS_MAX; i++)
		if (pattern_match(match->items[i], subject->name, subject->labels,
				  subject->n_labels))
			survey->matched |= UINT64_C(1) << i;
	if (survey->where)
		where_note_series(survey->where, trace_series_definition(series));
}

bool survey_take(struct series_survey *survey)
{
	uint64_t deadline = daemon_now() + SURVEY_NS;
	const struct trace_client *client;
	unsigned seen = 0;

	TAILQ_FOREACH(client, &survey->trace->clients, link) {
		for (size_t i = 0; i < client->n_indexes; i++) {
			if (!client->series[i])
				continue;
			look_at(survey, client, client->series[i]);
			if (++seen % 256 == 0 && daemon_now() > deadline)
				return false;
		}
	}
	return survey->is_whole = true;
}

__attribute__((format(printf, 2, 3))) static void say(struct emit *out, const char *format, ...)
{
	char text[512];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	emit_string(out, NULL, text);
}

static void advise_on_present(const struct series_survey *survey, struct emit *out)
{
	const struct request_list *match = &survey->selector->match;

	for (size_t i = 0; i < match->n && i < PATTERNS_MAX; i++)
		if (!(survey->matched >> i & 1))
			say(out,
			    "nothing matches \"%.200s\" yet; \"statctl list\" shows what there is",
			    match->items[i]);
	if (survey->disabled)
		say(out, "%zu of the %zu series that match are disabled, and write nothing",
		    survey->disabled, survey->selected);
}

static void advise_on_extent(const struct series_survey *survey, uint64_t last_ns, struct emit *out)
{
	uint64_t now = daemon_now();
	uint64_t since =
		recorder_extent(&survey->trace->recorder, &survey->selector->scope).whole_since;
	uint64_t whole_ns = since < now ? now - since : 0;
	char text[UNITS_SIZE];

	if (since && whole_ns < last_ns)
		say(out,
		    "the flight recorder holds only the last %s in full; record less, or raise "
		    "record_size",
		    units_duration(text, (double)whole_ns));
	else if (now - survey->trace->began < last_ns)
		say(out, "the flight recorder has nothing from before the daemon started, %s ago",
		    units_duration(text, (double)(now - survey->trace->began)));
}

void survey_advise(const struct series_survey *survey, uint64_t last_ns, struct emit *out)
{
	if (last_ns)
		advise_on_extent(survey, last_ns, out);
	if (survey->is_whole && !last_ns)
		advise_on_present(survey, out);
	else if (survey->is_whole && survey->selected && !survey->recorded)
		say(out, "the flight recorder is not recording any series that matches");
}
