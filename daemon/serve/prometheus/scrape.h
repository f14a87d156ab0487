/* daemon/serve/prometheus/scrape.h: turns the replies of other ops into Prometheus series. */
#pragma once

#include "daemon/core/config.h"
#include "daemon/serve/prometheus/exposition.h"
#include "proto/request.h"

struct scrape;

/* A query that a scrape makes. The functions return 0 or -ENOMEM, and either may be NULL. */
struct scrape_source {
	const char *request; /* As JSON. */
	bool takes_patterns;
	const char *rows; /* The reply's member that lists them. */
	int (*row)(struct scrape *scrape, json_t *row);
	int (*reply)(struct scrape *scrape, json_t *reply);
};

/* Ends with a NULL request. */
extern const struct scrape_source scrape_sources[];

/* Borrows the request, for its selection, and copies the rules. Returns 0 or -ENOMEM. */
int scrape_new(const struct request *request, const struct config_bucket_rules *rules,
	       struct scrape **ret);
void scrape_free(struct scrape *scrape); /* Accepts NULL. */
struct exposition *scrape_exposition(struct scrape *scrape);
