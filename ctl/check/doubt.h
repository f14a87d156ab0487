/*
 * ctl/check/doubt.h: the reasons for which a figure that is within its limit proves nothing.
 *
 * Each function returns the reason in words, to be freed, or NULL if there is none.
 */
#pragma once

#include "ctl/client/connection.h"

/* From a reply's members other than its rows. */
char *doubt_of_reply(const json_t *reply);
/* From a row, and its figures over one horizon: writes that they lack. */
char *doubt_of_row(const json_t *row, const json_t *over);
/* From a row of `mmu`, and one window of it. */
char *doubt_of_window(const json_t *row, const json_t *window);
/* From the "dropped", "clients" and "exit_status" of a run that has ended. */
char *doubt_of_run(const json_t *run);
/* The same, by asking the run's private daemon or its file. */
char *doubt_ask_run(struct connection *connection);

/* Keeps the first reason, and frees a later one. Either may be NULL. */
void doubt_add(char **first, char *doubt);

/* A percentile of this size may be off by this fraction of itself. */
double percentile_error(long double value);
