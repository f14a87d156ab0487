/* ctl/check/gate.c: says whether runs show a regression, show that there is none, or cannot tell.
 */
#include "ctl/check/gate.h"

#include "ctl/check/doubt.h"
#include "ctl/cli/text.h"

#include <stdlib.h>
#include <string.h>

char *change_text(char out[UNITS_SIZE], double change)
{
	char size[UNITS_SIZE];

	if (fabs(change) < 0.001)
		(void)snprintf(out, UNITS_SIZE, "%+.2g %%", change * 100);
	else if (change > -1 && change <= -0.9995)
		(void)snprintf(out, UNITS_SIZE, "-99.9 %%");
	else
		(void)snprintf(
			out, UNITS_SIZE, "%c%.64s", change < 0 ? '-' : '+',
			units_percent(size, change > 0.9995 && change < 1 ? 1 : fabs(change)));
	return out;
}

/* Why the estimate is not to be believed either way, to be freed; or NULL. */
static char *find_lack(const struct comparison *comparison, const struct change *change,
		       const size_t runs[2])
{
	const struct side *a = &comparison->a, *b = &comparison->b;
	char needed[UNITS_SIZE];

	if (a->n_runs < ESTIMATE_LEAST_RUNS || b->n_runs < ESTIMATE_LEAST_RUNS)
		return text_format("too few runs: %zu and %zu, where each side needs %d", a->n_runs,
				   b->n_runs, ESTIMATE_LEAST_RUNS);
	if (change->a && change->b && change_has_few_samples(change))
		return text_format("too few samples: %s needs %s in each run", change->field->name,
				   units_number(needed, samples_needed(change->field)));
	if (runs[0] < a->n_runs || runs[1] < b->n_runs)
		return text_format("it has a value in %zu of %zu runs of A, and in %zu of %zu of B",
				   runs[0], a->n_runs, runs[1], b->n_runs);
	return NULL;
}

/* "req:p99 changed by +23.0 % (95 % interval +15.1 % to +31.4 %), not < +10%" */
static char *describe(const struct condition *condition, const struct change *change,
		      const struct estimate *estimate, enum level level, const char *remark)
{
	const struct side_series *series = change_series(change);
	const char *type = json_string_value(json_object_get(series->owner, "type"));
	char *text = text_format("%s", condition->figure), low[UNITS_SIZE], high[UNITS_SIZE];

	if (condition->subject == SUBJECT_SERIES && strcmp(series->text, condition->name) != 0)
		text_append(&text, " of %s", series->text);
	if (type)
		text_append(&text, " in %s", type);
	if (isinf(estimate->change))
		text_append(&text, " %s from 0", estimate->change > 0 ? "rose" : "fell");
	else if (!isnan(estimate->change))
		text_append(&text, " changed by %s", change_text(low, estimate->change));
	if (isfinite(estimate->low95) && isfinite(estimate->high95))
		text_append(&text, " (95 %% interval %s to %s)", change_text(low, estimate->low95),
			    change_text(high, estimate->high95));
	if (level == LEVEL_CRITICAL)
		text_append(&text, ", not %s %s", condition->operator_text, condition->limit);
	if (remark)
		text_append(&text, "%c %s", isnan(estimate->change) ? ':' : ';', remark);
	return text;
}

static const char *doubt_of(const struct comparison *comparison, const struct change *change)
{
	const char *doubt = comparison->a.doubt ? comparison->a.doubt : comparison->b.doubt;

	return doubt ? doubt : change_doubt(change);
}

static struct verdict judge_change(const struct comparison *comparison, const struct change *change,
				   const struct condition *condition, double limit)
{
	size_t runs[2];
	struct estimate estimate = change_estimate(comparison, change, runs);
	enum estimate_outcome outcome =
		estimate_judge(&estimate, limit, condition->accepts & ACCEPT_EQUAL);
	char *lack = find_lack(comparison, change, runs);
	const char *remark = lack ? lack : doubt_of(comparison, change);
	struct verdict verdict = { .level = LEVEL_UNKNOWN, .value = estimate.change };

	if (!lack && outcome == ESTIMATE_PAST)
		verdict.level = LEVEL_CRITICAL;
	else if (!remark && outcome == ESTIMATE_WITHIN)
		verdict.level = LEVEL_OK;
	else if (!remark)
		remark = "too noisy to tell: make more runs";
	verdict.text = describe(condition, change, &estimate, verdict.level, remark);
	free(lack);
	return verdict;
}

/* It had no samples in any run, on either side. */
static bool is_idle(const struct comparison *comparison, const struct change *change)
{
	size_t runs[2];

	(void)change_estimate(comparison, change, runs);
	return runs[0] + runs[1] == 0 && change_series(change)->least_count == 0 &&
	       change->class == CHANGE_SAME && !change_doubt(change);
}

struct verdict gate_judge(const struct comparison *comparison, const struct condition *condition)
{
	struct verdict worst = { .level = LEVEL_UNKNOWN, .value = NAN };
	long double limit = 0;
	size_t n = 0;

	(void)condition_limit(condition, NULL, &limit);
	for (size_t i = 0; i < comparison->n_changes; i++) {
		const struct change *change = &comparison->changes[i];
		struct verdict verdict;

		if (!change_is_named(change, condition) || is_idle(comparison, change))
			continue;
		verdict = judge_change(comparison, change, condition, (double)limit);
		if (n++ == 0 || level_worse(worst.level, verdict.level) != worst.level ||
		    (verdict.level == worst.level && verdict.value / limit > worst.value / limit)) {
			verdict_done(&worst);
			worst = verdict;
		} else {
			verdict_done(&verdict);
		}
	}
	if (n == 0)
		worst.text = text_format("%s: the runs have no such figure", condition->figure);
	else if (n > 1)
		text_append(&worst.text, "; the worst of %zu", n);
	return worst;
}
