/* daemon/serve/prometheus/name.h: our names, units and labels, spelled as Prometheus wants them. */
#pragma once

#include "proto/name.h"

#include <jansson.h>

struct evbuffer;

/* A character of two bytes or more becomes at most three times as many; prefix and suffixes fit. */
#define PROM_NAME_SIZE (3 * SHM_NAME_MAX + 64)

enum prom_type {
	PROM_COUNTER,
	PROM_GAUGE,
	PROM_HISTOGRAM
};

/* A value in the base unit is value * multiplier / divisor. */
struct prom_unit {
	const char *spellings; /* Between spaces. */
	const char *base;      /* The name's suffix, or NULL. */
	double multiplier;
	double divisor;
};

/* Never NULL: an unknown or NULL unit is left as it is. */
const struct prom_unit *prom_unit(const char *unit);

/* The family's name. Only the daemon's `own` series may start with "statd_". No gauge or histogram
 * ends as a counter or a part of a histogram does, so only those two types can share a name. */
void prom_name(char out[PROM_NAME_SIZE], const char *name, const struct prom_unit *unit,
	       enum prom_type type, bool own);

/* These append to `out`, and return 0 or -ENOMEM. */

/* key="value", after a comma unless `out` is empty. Nothing for a NULL or empty value, which to
 * Prometheus is the same as no label. */
int prom_put_label(struct evbuffer *out, const char *key, const char *value);
/* A series' labels, in the order of their new keys, which are distinct and not reserved. */
int prom_put_labels(struct evbuffer *out, json_t *object);
/* The text of a HELP line. */
int prom_put_help(struct evbuffer *out, const char *help);
