#include "daemon/serve/prometheus/scrape.h"

#include "base/pattern.h"
#include "base/units.h"
#include "daemon/query/op.h"
#include "proto/kind.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

struct rule {
	char *pattern;
	struct prom_bounds bounds;
};

struct scrape {
	const struct request *request;
	struct exposition *exposition;
	struct prom_bounds for_ns;
	struct prom_bounds for_rest;
	size_t n_rules;
	struct rule rules[];
};

/* One of the daemon's own metrics, and the member of a reply that has its value. Patterns select
 * these by name, as they do the clients'. */
struct own {
	const char *member;
	const char *name;
	const char *unit;
	enum prom_type type;
	const char *help;
};

static const struct own state_metrics[] = {
	{ "ns", "statd.state", "ns", PROM_COUNTER, "Time that threads have spent in each state." },
	{ "entries", "statd.state.entries", NULL, PROM_COUNTER, "Entries into each state." },
};

static const struct own mmu_metrics[] = {
	{ "value", "statd.mmu.ratio", NULL, PROM_GAUGE,
	  "Least share of running time in any window of this many seconds, over the horizon." },
	{ "exact", "statd.mmu.exact", NULL, PROM_GAUGE,
	  "0 if a pause that could matter was lost, late or switched off." },
};

static const struct own app_processes = { "processes", "statd.app.processes", NULL, PROM_GAUGE,
					  "Live processes of the app." };
static const struct own app_dropped = { "dropped", "statd.app.dropped", NULL, PROM_COUNTER,
					"What was dropped of the app's writes, by cause." };
static const struct own dropped = { "dropped", "statd.dropped", NULL, PROM_COUNTER,
				    "All that was dropped, by cause." };
static const struct own build_info = { "version", "statd.build.info", NULL, PROM_GAUGE,
				       "The daemon's version, as a label." };

static const struct own health_metrics[] = {
	{ "uptime", "statd.uptime", "s", PROM_GAUGE, "Time since the daemon started." },
	{ "clients", "statd.clients", NULL, PROM_GAUGE, "Live client processes." },
	{ "series", "statd.series", NULL, PROM_GAUGE, "Series that the daemon holds." },
	{ "problems", "statd.problems", NULL, PROM_GAUGE, "Problems that statctl status lists." },
	{ "warnings", "statd.warnings", NULL, PROM_GAUGE, "Warnings that statctl status lists." },
};

static const struct own harvest_metrics[] = {
	{ "busy_ns", "statd.harvest", "ns", PROM_COUNTER, "Time spent harvesting." },
	{ "ticks", "statd.ticks", NULL, PROM_COUNTER, "Ticks of the harvest." },
	{ "ticks_late", "statd.ticks.late", NULL, PROM_COUNTER, "Ticks more than 20 ms late." },
	{ "checkpoint_age_ns", "statd.checkpoint.age", "ns", PROM_GAUGE,
	  "Time since the last checkpoint." },
};

static const struct kind {
	const char *name;
	enum prom_type type;
	bool in_row; /* Else the value is in the horizon. */
	const char *member;
} kinds[] = {
	{ "counter", PROM_COUNTER, false, "sum" },   { "level", PROM_GAUGE, true, "value" },
	{ "gauge", PROM_GAUGE, true, "value" },	     { "ratio", PROM_GAUGE, false, "value" },
	{ "sampler", PROM_HISTOGRAM, false, "sum" }, { "phase", PROM_HISTOGRAM, false, "sum" },
};

int scrape_new(const struct request *request, const struct config_bucket_rules *rules,
	       struct scrape **ret)
{
	struct scrape *scrape = calloc(1, sizeof(*scrape) + rules->n * sizeof(struct rule));
	int r;

	if (!scrape)
		return -ENOMEM;
	scrape->request = request;
	prom_bounds_for_ns(&scrape->for_ns);
	prom_bounds_for_rest(&scrape->for_rest);
	r = exposition_new(&scrape->exposition);
	while (r == 0 && scrape->n_rules < rules->n) {
		const struct config_buckets *given = &rules->items[scrape->n_rules];
		struct rule *rule = &scrape->rules[scrape->n_rules++];

		rule->bounds.n =
			given->bounds.n < PROM_BOUNDS_MAX ? given->bounds.n : PROM_BOUNDS_MAX;
		memcpy(rule->bounds.values, given->bounds.items, rule->bounds.n * sizeof(uint64_t));
		rule->pattern = strdup(given->pattern);
		if (!rule->pattern)
			r = -ENOMEM;
	}
	if (r < 0) {
		scrape_free(scrape);
		return r;
	}
	*ret = scrape;
	return 0;
}

void scrape_free(struct scrape *scrape)
{
	if (!scrape)
		return;
	exposition_free(scrape->exposition);
	for (size_t i = 0; i < scrape->n_rules; i++)
		free(scrape->rules[i].pattern);
	free(scrape);
}

struct exposition *scrape_exposition(struct scrape *scrape)
{
	return scrape->exposition;
}

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static json_t *total_of(const json_t *row)
{
	return json_object_get(json_object_get(row, "over"), "total");
}

static bool matches(const char *pattern, const struct prom_series *series)
{
	struct shm_label labels[2 * SHM_LABELS_MAX];
	const char *key;
	json_t *value;
	size_t n = 0;

	json_object_foreach(series->labels, key, value)
		if (n < LENGTH(labels) && json_is_string(value))
			labels[n++] = (struct shm_label){ key, json_string_value(value) };
	return pattern_match(pattern, series->name, labels, n);
}

static bool any_matches(const struct request_list *patterns, const struct prom_series *series)
{
	for (size_t i = 0; i < patterns->n; i++)
		if (matches(patterns->items[i], series))
			return true;
	return false;
}

static const struct prom_bounds *bounds_for(const struct scrape *scrape,
					    const struct prom_series *series)
{
	for (size_t i = 0; i < scrape->n_rules; i++)
		if (matches(scrape->rules[i].pattern, series))
			return &scrape->rules[i].bounds;
	return prom_unit(series->unit) == prom_unit("ns") ? &scrape->for_ns : &scrape->for_rest;
}

/* One app can have two kinds under one name, and a dynamic UID the series of two units. */
static int add(struct scrape *scrape, struct prom_series series, const json_t *row)
{
	uid_t uid = (uid_t)json_integer_value(json_object_get(row, "uid"));
	const char *unit = uid_is_dynamic(uid) ? text_of(row, "systemd_unit") : NULL;
	const char *kind = text_of(row, "kind");
	char origin[512];

	snprintf(origin, sizeof(origin), "%u %s %s", uid, kind ? kind : "", unit ? unit : "");
	series.origin = origin;
	return exposition_add(scrape->exposition, &series);
}

static int add_series(struct scrape *scrape, json_t *row)
{
	const char *kind_name = text_of(row, "kind");
	struct prom_series series = {
		.name = text_of(row, "name"),
		.unit = text_of(row, "unit"),
		.help = text_of(row, "help"),
		.app = text_of(row, "app"),
		.user = text_of(row, "user"),
		.labels = json_object_get(row, "labels"),
		.buckets = json_object_get(total_of(row), "buckets"),
	};

	for (const struct kind *kind = kinds; kind < kinds + LENGTH(kinds); kind++) {
		if (!kind_name || strcmp(kind->name, kind_name) != 0)
			continue;
		series.type = kind->type;
		series.value = json_object_get(kind->in_row ? row : total_of(row), kind->member);
		if (kind->type == PROM_HISTOGRAM)
			series.bounds = bounds_for(scrape, &series);
		return add(scrape, series, row);
	}
	return 0;
}

/* A new number for a member of a reply: a list gives its length, and a truth value 0 or 1. */
static json_t *as_number(json_t *value)
{
	if (json_is_boolean(value))
		return json_integer(json_is_true(value));
	if (json_is_array(value))
		return json_integer((json_int_t)json_array_size(value));
	return value ? json_incref(value) : json_null();
}

/* `owner` is the row that has the app and user, or NULL. Takes over `labels`. */
static int add_own(struct scrape *scrape, const struct own *own, const json_t *owner,
		   json_t *labels, json_t *value)
{
	const struct request *request = scrape->request;
	json_t *number = as_number(value);
	struct prom_series series = {
		.name = own->name,
		.unit = own->unit,
		.help = own->help,
		.type = own->type,
		.own = true,
		.app = text_of(owner, "app"),
		.user = text_of(owner, "user"),
		.labels = labels,
		.value = number,
	};
	int r = labels && number ? 0 : -ENOMEM;

	if (r == 0 && (request->match.n == 0 || any_matches(&request->match, &series)) &&
	    !any_matches(&request->exclude, &series))
		r = add(scrape, series, owner);
	json_decref(number);
	json_decref(labels);
	return r;
}

/* Each of `owns`, from its member of `figures`. Takes over `labels`. */
static int add_members(struct scrape *scrape, const struct own *owns, size_t n, const json_t *owner,
		       json_t *labels, const json_t *figures)
{
	int r = 0;

	for (size_t i = 0; i < n && r == 0; i++)
		r = add_own(scrape, &owns[i], owner, json_incref(labels),
			    json_object_get(figures, owns[i].member));
	json_decref(labels);
	return r;
}

static int add_states(struct scrape *scrape, json_t *row)
{
	const char *state;
	json_t *figures;

	json_object_foreach(json_object_get(total_of(row), "counters"), state, figures) {
		json_t *labels =
			json_pack("{sss s?}", "state", state, "type", text_of(row, "type"));
		int r = add_members(scrape, state_metrics, LENGTH(state_metrics), row, labels,
				    figures);

		if (r < 0)
			return r;
	}
	return 0;
}

static int add_mmu(struct scrape *scrape, json_t *row)
{
	json_t *figures, *entry;
	const char *horizon;
	size_t i;

	json_object_foreach(json_object_get(row, "over"), horizon, figures) {
		json_array_foreach(json_object_get(figures, "mmu"), i, entry) {
			double ns = json_number_value(json_object_get(entry, "window_ns"));
			char window[UNITS_SIZE];
			json_t *labels = json_pack("{ssss}", "horizon", horizon, "window",
						   units_plain(window, ns / 1e9));
			int r = add_members(scrape, mmu_metrics, LENGTH(mmu_metrics), row, labels,
					    entry);

			if (r < 0)
				return r;
		}
	}
	return 0;
}

static int add_drops(struct scrape *scrape, const struct own *own, const json_t *owner,
		     json_t *counts)
{
	const char *cause;
	json_t *count;

	json_object_foreach(counts, cause, count) {
		int r = add_own(scrape, own, owner, json_pack("{ss}", "cause", cause), count);

		if (r < 0)
			return r;
	}
	return 0;
}

static bool is_selected(const struct request *request, const json_t *app)
{
	int64_t uid;

	if (request->app && strcmp(request->app, text_of(app, "app")) != 0)
		return false;
	if (!request->user || strcmp(request->user, text_of(app, "user")) == 0)
		return true;
	return units_parse_integer(request->user, &uid) == 0 &&
	       uid == json_integer_value(json_object_get(app, "uid"));
}

static int add_app(struct scrape *scrape, json_t *app)
{
	json_t *counts;
	int r;

	if (!is_selected(scrape->request, app))
		return 0;
	r = add_members(scrape, &app_processes, 1, app, json_object(), app);
	/* increase() misses the first drop of a series that was not there at 0 before it. */
	counts = json_object();
	for (enum shm_drop drop = 0; drop < SHM_DROPS; drop++)
		if (json_object_set_new(counts, shm_drop_name(drop), json_integer(0)) < 0)
			r = -ENOMEM;
	json_object_update(counts, json_object_get(app, app_dropped.member));
	if (r == 0)
		r = add_drops(scrape, &app_dropped, app, counts);
	json_decref(counts);
	return r;
}

static int add_health(struct scrape *scrape, json_t *status)
{
	int r;

	if (scrape->request->app || scrape->request->user)
		return 0;
	r = add_own(scrape, &build_info, NULL,
		    json_pack("{ss?}", "version", text_of(status, build_info.member)), json_true());
	if (r == 0)
		r = add_members(scrape, health_metrics, LENGTH(health_metrics), NULL, json_object(),
				status);
	if (r == 0)
		r = add_members(scrape, harvest_metrics, LENGTH(harvest_metrics), NULL,
				json_object(), json_object_get(status, "harvest"));
	if (r == 0)
		r = add_drops(scrape, &dropped, NULL, json_object_get(status, dropped.member));
	return r;
}

/* "lifetime" gives totals that a reset leaves alone. Prometheus would take a reset for a restart,
 * and lose what was counted since its last scrape. */
const struct scrape_source scrape_sources[] = {
	{ "{\"op\":\"get\",\"by\":\"app\",\"over\":\"total\",\"buckets\":true,\"lifetime\":true}",
	  true, "rows", add_series, NULL },
	{ "{\"op\":\"states\",\"by\":\"type\",\"over\":\"total\",\"lifetime\":true}", false, "rows",
	  add_states, NULL },
	{ "{\"op\":\"mmu\",\"by\":\"app\",\"over\":[\"1m\",\"10m\",\"1h\"]}", false, "rows",
	  add_mmu, NULL },
	{ "{\"op\":\"status\"}", false, "apps", add_app, add_health },
	{ NULL, false, NULL, NULL, NULL },
};
