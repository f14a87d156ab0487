/* ctl/check/compare.h: pairs the figures of two saved runs. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* A row's figures over `horizon`; if that is NULL, over its only horizon, or else "total". */
json_t *compare_figures_of(const json_t *row, const char *horizon);

/*
 * Takes rows of get, states and mmu, and returns a new list with the largest change first. Each
 * item has "app", "name", "labels", "field", "unit", "a", "b" and "change": (b - a) / |a|, or null
 * if that is no number. "a" or "b" is absent if only the other run has the figure. Shares have the
 * unit "%".
 *
 * Pids and tids differ from run to run, so states are added up by type of thread, and an app's MMU
 * is that of its worst process. If each run has one app, the two are compared whatever their names.
 */
json_t *compare_rows(const json_t *rows_a, const json_t *rows_b, const char *horizon);
bool compare_is_same(const json_t *item);
