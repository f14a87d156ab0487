/*
 * ctl/render/cause.h: finds why a phase was slow, from the "parts" of its row of `worst`.
 *
 * Each instant of it is charged to one part: a pause, else a stall, else time preempted, else the
 * innermost phase, else a state, else time blocked. The main cause is the one that was charged
 * most beyond its usual time; or if none stands out, the one that was charged most.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <string.h>

struct cause {
	const json_t *part; /* The first of that kind and name. NULL if most is unexplained. */
	double ns;	    /* All of them together, with whatever they enclose. */
	size_t times;
	double median;	       /* NaN if it is not known. */
	const json_t *filling; /* Another phase, or a state, that filled most of it, or NULL. */
	bool was_blocked;      /* For most of it. */
	double unexplained_ns;
	double whole_median; /* Of the phase that is explained. NaN if it is not known. */
};

/* A new request of `get` for the medians of these rows and their parts, over the time that `worst`
 * asked for, or in total if that is NULL. NULL if they need none. */
json_t *cause_request(const json_t *worst, const json_t *rows);
/* `medians` is the reply to that, or NULL. */
struct cause cause_find(const json_t *row, const json_t *medians);
/* Gives a row that has parts its "cause" and "unexplained_ns". */
void cause_add_to_row(json_t *row, const json_t *medians);
/* "the pause gc", or with `in_full` a sentence without its start. To be freed. */
char *cause_text(const struct cause *cause, const json_t *row, bool in_full);

static inline bool part_is(const json_t *part, const char *kind)
{
	const char *its = json_string_value(json_object_get(part, "kind"));

	return its && strcmp(its, kind) == 0;
}
