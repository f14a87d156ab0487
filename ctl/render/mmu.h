/* ctl/render/mmu.h: an `mmu` reply, from the daemon or from a file, for people to read. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* A window's MMU and its exactness: the row's own, or the least of any one of its threads. */
json_t *mmu_of_window(const json_t *window, bool of_thread);
bool mmu_is_inexact(const json_t *window, bool of_thread);
/* Whether those differ in any window of a horizon. */
bool mmu_has_worse_thread(const json_t *over);
/* "worker (9)" for an object with "thread" and "tid", to be freed; or NULL. */
char *mmu_thread_text(const json_t *thread);
/* One of a row's "open_pauses" in words, to be freed. */
char *mmu_open_text(const json_t *pause);

/* A line for each row and horizon, or for `horizon` alone unless that is NULL, and a column for
 * each window. Prints nothing if there are no rows. */
void mmu_show_table(FILE *out, const json_t *reply, const char *horizon);
/* A line for each row, horizon and window. */
void mmu_show_csv(FILE *out, const json_t *reply);

/* The rest show one row over one horizon. This says whose it is, and how much it paused. */
void mmu_show_title(FILE *out, const json_t *row, const char *horizon);
/* A line for each window, with the place and the phase of the worst. */
void mmu_show_windows(FILE *out, const json_t *reply, const json_t *row, const char *horizon);
/* MMU against the window, on a log axis, at most `columns` wide. */
void mmu_show_curve(FILE *out, const json_t *row, const char *horizon, size_t columns);
