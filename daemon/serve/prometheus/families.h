/*
 * daemon/serve/prometheus/families.h: sorts metrics into Prometheus's families.
 *
 * Both formats want each family in one piece, and metrics come by app. So they are first gathered,
 * in a compact form, and then read back in order. No input can make a scrape invalid.
 */
#pragma once

#include "daemon/serve/prometheus/bounds.h"
#include "daemon/serve/prometheus/name.h"

struct prom_families;

/* One line of the text format. */
struct prom_sample {
	const char *suffix; /* Of the family's name, such as "_sum". */
	const char *le;	    /* A bucket's bound; otherwise NULL. */
	struct number value;
};

/* One series as it is read back. It lasts until the next is. */
struct prom_item {
	bool starts_family;
	const char *family; /* Its name. */
	const char *help;
	enum metric_type type;
	bool is_untyped;

	size_t n_labels;
	struct shm_label labels[PROM_LABELS_MAX];
	size_t n_samples; /* A typed histogram's are its buckets, then its sum and its count. */
	struct prom_sample samples[PROM_BOUNDS_MAX + 3];
	const double *bounds;		       /* Those of the buckets, as numbers. */
	uint64_t start;			       /* As in struct metric. */
	const struct worst_exemplar *exemplar; /* Or NULL. */
	double exemplar_value;		       /* In the base unit. */
	size_t exemplar_bucket;		       /* The first that counts it. */
	const void *extra;		       /* As it was added. */
	size_t extra_size;
};

/* Each histogram is followed by gauges of its recent max and, unless it `is_native`, percentiles.
 * Copies the rules. NULL if there is no memory. */
struct prom_families *prom_families_new(const struct config_bucket_rules *rules, bool is_native);
void prom_families_free(struct prom_families *families); /* Accepts NULL. */

/* Keeps a copy of `extra`, which may be NULL, for the format. Returns 0 or -ENOMEM. */
int prom_families_add(struct prom_families *families, const struct metric *metric,
		      const struct buffer *extra);
/* Once all are added. NULL at the end. */
const struct prom_item *prom_families_next(struct prom_families *families);
