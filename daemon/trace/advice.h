/* daemon/trace/advice.h: why a trace may show less than its reader expects. */
#pragma once

#include "daemon/trace/state.h"
#include "daemon/trace/where.h"

/* A look at the series that a new reader selects. Set the first three members. */
struct series_survey {
	const struct trace *trace;
	const struct selector *selector;
	struct where *where; /* Or NULL. It is shown each series. */
	bool is_whole;
	uint64_t matched; /* A bit for each pattern. */
	size_t selected, disabled, recorded;
};

/* Returns whether there was time to see every series. */
bool survey_take(struct series_survey *survey);
/* Writes each reason as a string of a list. last_ns is 0 for the present. */
void survey_advise(const struct series_survey *survey, uint64_t last_ns, struct emit *out);
