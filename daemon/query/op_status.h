/* daemon/query/op_status.h: the daemon's health, and its apps, for readers other than JSON. */
#pragma once

#include "daemon/query/identity.h"
#include "daemon/query/op.h"
#include "daemon/source/harvest.h"

/* As far as one caller may see. */
struct health {
	double uptime; /* In seconds. */
	uint64_t clients, series;
	uint64_t dropped; /* For any cause. */
	size_t problems, warnings, disabling_rules;
	struct harvest_health harvest;
};

struct health health_of(const struct backend *backend, const struct caller *caller);

struct app_row {
	struct row_owner owner;
	uint64_t processes; /* Live ones. */
	uint64_t series;
};

/* Yields a struct app_row for each selected app. */
extern const struct op op_apps;
