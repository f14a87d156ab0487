/* ctl/cmd/report.h: saves the HTML report, for "report", "run --html" and "mmu --html". */
#pragma once

#include <jansson.h>

struct connection;

/* Each writes the page to `path` ("-" is standard output) and returns 0, or says on standard
 * error why it could not and returns a negative errno. */

/* Asks the daemon for all that the page shows. `selection` is NULL, or an object with any of the
 * request keys match, exclude, app, user, pid, without, since, until and final. */
int report_save(struct connection *connection, const json_t *selection, const char *title,
		const char *path);

/* From one reply of the op "mmu", best made for page_windows() and with its pauses listed. */
int report_save_mmu(json_t *reply, const char *title, const char *path);
