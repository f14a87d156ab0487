/*
 * daemon/serve/prometheus/exposition.h: the Prometheus text format.
 *
 * The format wants each family in one piece, and rows come by app, so series are first gathered,
 * in a compact form, and then written a piece at a time. No input can make the text invalid.
 */
#pragma once

#include "daemon/serve/prometheus/bounds.h"
#include "daemon/serve/prometheus/name.h"

struct exposition;

/* Any pointer but name may be NULL. */
struct prom_series {
	const char *name;
	const char *unit;
	const char *help;
	enum prom_type type;
	bool own; /* The daemon's, and not a client's. */
	const char *app;
	const char *user;
	json_t *labels;
	const char *origin;  /* Tells it from a series that differs in nothing else here. */
	const json_t *value; /* A histogram's sum. A series whose value is no number is left out. */
	const json_t *buckets;
	const struct prom_bounds *bounds; /* Must outlive the exposition. */
};

int exposition_new(struct exposition **ret);	     /* Returns 0 or -ENOMEM. */
void exposition_free(struct exposition *exposition); /* Accepts NULL. */

/* Returns 0 or -ENOMEM. Not after the first exposition_write(). */
int exposition_add(struct exposition *exposition, const struct prom_series *given);

/* Appends whole lines until `out` holds `size` bytes or more. Returns 1 if there is more to write,
 * 0 at the end, or -ENOMEM. */
int exposition_write(struct exposition *exposition, struct evbuffer *out, size_t size);
