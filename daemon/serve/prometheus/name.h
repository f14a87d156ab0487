/* daemon/serve/prometheus/name.h: our names, units and labels, spelled as Prometheus wants them. */
#pragma once

#include "daemon/query/metrics.h"

/* A character of two bytes or more becomes at most three times as many; prefix and suffixes fit. */
#define PROM_NAME_SIZE (3 * SHM_NAME_MAX + 64)

/* A series' own; app, user and systemd_unit; and the two that tell apart those that collide. */
#define PROM_LABELS_MAX (SHM_LABELS_MAX + 5)

/* A value in the base unit is value * multiplier / divisor. */
struct prom_unit {
	const char *spellings; /* Between spaces. */
	const char *base;      /* The name's suffix, or NULL. */
	double multiplier;
	double divisor;
};

/* Never NULL: an unknown or NULL unit is left as it is. */
const struct prom_unit *prom_unit(const char *unit);

/* In the base unit. An integer stays one if there is nothing to scale. */
struct number prom_scale(struct number value, const struct prom_unit *unit);

/* The family's name. Only the daemon's `own` series may start with "statd_". No gauge or histogram
 * ends as a counter or a part of a histogram does, so only those two types can share a name. */
void prom_name(char out[PROM_NAME_SIZE], const char *name, const struct prom_unit *unit,
	       enum metric_type type, bool own);

/* The new keys of the last labels, which most series share with the next. Start with all zero. */
struct prom_keys {
	size_t n;
	bool has_service;
	char given[SHM_LABELS_MAX][SHM_NAME_MAX + 1];
	char mapped[SHM_LABELS_MAX][PROM_NAME_SIZE];
	unsigned char order[SHM_LABELS_MAX]; /* By their new keys. */
};

/* Appends the key and the value of each label, each with its NUL: those that name the owner, and
 * then the metric's own in the order of their new keys, which are distinct and not reserved. An
 * empty value is left out, since to Prometheus it is the same as no label. */
void prom_put_labels(struct buffer *out, struct prom_keys *keys, const struct metric *metric);
