/* Gathers metrics by family, tells apart those that come out alike, and reads them back. */
#include "daemon/serve/prometheus/families.h"

#include "base/sys.h"
#include "base/table.h"
#include "daemon/serve/prometheus/arena.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

/* What one pass over a family gives of each series. Each pass is written as a family. */
enum pass {
	PASS_WHOLE,
	PASS_VALUE,
	PASS_BUCKET,
	PASS_SUM,
	PASS_COUNT,
	PASS_RECENT, /* And one more for each of recent_fields. */
};

static const enum field_id recent_fields[] = { FIELD_P50, FIELD_P90, FIELD_P99, FIELD_P999,
					       FIELD_MAX };

#define RECENT_FIELDS (sizeof(recent_fields) / sizeof(*recent_fields))
#define PASSES (PASS_RECENT + RECENT_FIELDS)

struct prom_histogram {
	const struct prom_bounds *bounds;
	struct number recent[RECENT_FIELDS];
	struct worst_exemplar exemplar;
	uint64_t counts[]; /* At each bound, and then of all. */
};

struct prom_series {
	STAILQ_ENTRY(prom_series) link;
	struct table_link by_labels;
	const struct prom_family *family;
	const char *name; /* As the client spelled it. */
	uint64_t id;
	enum metric_type type;
	bool collides;
	const struct prom_unit *unit;
	struct number value;
	uint64_t start;
	struct prom_histogram *histogram;
	size_t labels_size, extra_size;
	char data[]; /* Each label's key and value, with their NULs; then the extra bytes. */
};

struct prom_family {
	STAILQ_ENTRY(prom_family) link;
	STAILQ_HEAD(, prom_series) series;
	struct table_link by_name;
	char *name;
	char *help;
	enum metric_type type;
	/*
	 * It has both gauges and histograms, which one type cannot describe. To rename either would
	 * let one app break another's graphs, so each part becomes an untyped family, and
	 * Prometheus stores the very same series.
	 */
	bool mixed;
};

struct prom_families {
	STAILQ_HEAD(, prom_family) list;
	struct table by_name, by_labels;
	struct arena arena; /* Holds the families and the series. */
	struct prom_bound_rules *rules;
	bool is_native;
	struct prom_keys keys;
	struct buffer labels;
	const struct prom_series *last; /* Most series are of the same family as the one before. */
	const char *last_unit;
	bool last_is_own;

	/* Where the reading stands in the first family. `next` is NULL between passes. */
	unsigned n_passes;
	const struct prom_series *next;
	bool has_begun; /* This pass has given an item. */
	struct prom_item item;
	char name[PROM_NAME_SIZE + 32], id[17];
	struct buffer help;
	struct prom_scaled_bounds scaled;
};

struct prom_families *prom_families_new(const struct config_bucket_rules *rules, bool is_native)
{
	struct prom_families *families = calloc(1, sizeof(*families));

	if (!families)
		return NULL;
	STAILQ_INIT(&families->list);
	table_init(&families->by_name);
	table_init(&families->by_labels);
	families->is_native = is_native;
	families->rules = prom_bound_rules_new(rules);
	if (families->rules)
		return families;
	free(families);
	return NULL;
}

void prom_families_free(struct prom_families *families)
{
	if (!families)
		return;
	table_done(&families->by_name);
	table_done(&families->by_labels);
	arena_done(&families->arena);
	prom_bound_rules_free(families->rules);
	buffer_done(&families->labels);
	buffer_done(&families->help);
	free(families);
}

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

/* Tells a series from any other, with its labels in any order. It becomes a label's value, so it
 * must never change. One app can have two kinds under one name, and a dynamic UID two units. */
static uint64_t identity(const struct metric *metric)
{
	const struct row_owner *owner = metric->owner;
	const char *unit = owner && uid_is_dynamic(owner->uid) ? owner->systemd_unit : NULL;
	char origin[DIGITS_MAX + 32 + SHM_NAME_MAX],
		*end = digits_uint(origin, owner ? owner->uid : 0);
	uint64_t base = sys_hash(sys_hash(SYS_HASH_START, metric->name), or_empty(metric->unit)),
		 sum;

	end = stpcpy(stpcpy(stpcpy(end, " "), metric->kind ? shm_kind_name(metric->kind) : ""),
		     " ");
	*stpncpy(end, or_empty(unit), unit ? strnlen(unit, SHM_NAME_MAX) : 0) = '\0';
	sum = base = sys_hash(base, origin);
	for (size_t i = 0; owner && metric->kind && i < owner->n_labels; i++)
		sum += sys_hash(sys_hash(~base, owner->labels[i].key), owner->labels[i].value);
	for (size_t i = 0; i < metric->n_labels; i++)
		sum += sys_hash(sys_hash(base, metric->labels[i].key), metric->labels[i].value);
	return sum;
}

static struct prom_family *find_family(const struct prom_families *families, const char *name)
{
	uint64_t hash = table_hash_string(&families->by_name, 0, name);

	for (struct table_link *l = table_first(&families->by_name, hash); l; l = table_next(l))
		if (strcmp(CONTAINER_OF(l, struct prom_family, by_name)->name, name) == 0)
			return CONTAINER_OF(l, struct prom_family, by_name);
	return NULL;
}

static bool has_text(const char *text)
{
	return text && text[strspn(text, " \t")] != '\0';
}

static struct prom_family *family_for(struct prom_families *families, const struct metric *metric,
				      const struct prom_unit *unit)
{
	char name[PROM_NAME_SIZE];
	struct prom_family *family;

	prom_name(name, metric->name, unit, metric->type, metric->kind == 0);
	family = find_family(families, name);
	if (family)
		return family;
	family = arena_alloc(&families->arena, sizeof(*family));
	if (!family)
		return NULL;
	STAILQ_INIT(&family->series);
	family->type = metric->type;
	family->name = arena_copy(&families->arena, name);
	family->help =
		arena_copy(&families->arena, has_text(metric->help) ? metric->help : metric->name);
	if (!family->name || !family->help)
		return NULL;
	table_insert(&families->by_name, &family->by_name,
		     table_hash_string(&families->by_name, 0, name));
	STAILQ_INSERT_TAIL(&families->list, family, link);
	return family;
}

/* Sets the series' name, unit and family. Returns false if there is no memory. */
static bool name_series(struct prom_families *families, const struct metric *metric,
			struct prom_series *series)
{
	const struct prom_series *last = families->last;

	if (last && last->type == metric->type && families->last_is_own == (metric->kind == 0) &&
	    strcmp(last->name, metric->name) == 0 &&
	    strcmp(families->last_unit, or_empty(metric->unit)) == 0) {
		series->name = last->name;
		series->unit = last->unit;
		series->family = last->family;
		return true;
	}
	series->name = arena_copy(&families->arena, metric->name);
	series->unit = prom_unit(metric->unit);
	series->family = family_for(families, metric, series->unit);
	families->last_unit = arena_copy(&families->arena, or_empty(metric->unit));
	families->last_is_own = metric->kind == 0;
	families->last = series->name && series->family && families->last_unit ? series : NULL;
	return families->last;
}

static bool add_histogram(struct prom_families *families, const struct metric *metric,
			  struct prom_series *series)
{
	const struct prom_bounds *bounds = prom_bounds_for(families->rules, metric);
	struct prom_histogram *histogram = arena_alloc(
		&families->arena, sizeof(*histogram) + (bounds->n + 1) * sizeof(uint64_t));

	if (!histogram)
		return false;
	histogram->bounds = bounds;
	histogram->exemplar = metric->exemplar ? *metric->exemplar : (struct worst_exemplar){ 0 };
	prom_bounds_count(bounds, metric->histogram, histogram->counts);
	for (size_t i = 0; i < RECENT_FIELDS; i++)
		histogram->recent[i] = metric->recent->values[recent_fields[i]];
	series->histogram = histogram;
	return true;
}

/* An earlier series that comes out just like this one. If there is none, this one is indexed. */
static struct prom_series *find_twin(struct table *index, struct prom_series *series)
{
	uint64_t hash =
		table_hash(index, series->family->by_name.hash, series->data, series->labels_size);

	for (struct table_link *l = table_first(index, hash); l; l = table_next(l)) {
		struct prom_series *other = CONTAINER_OF(l, struct prom_series, by_labels);

		if (other->family == series->family && other->type == series->type &&
		    other->labels_size == series->labels_size &&
		    memcmp(other->data, series->data, series->labels_size) == 0)
			return other;
	}
	table_insert(index, &series->by_labels, hash);
	return NULL;
}

int prom_families_add(struct prom_families *families, const struct metric *metric,
		      const struct buffer *extra)
{
	struct buffer *data = &families->labels;
	struct prom_series *series, *twin;
	struct prom_family *family;
	size_t labels_size;

	data->size = 0;
	prom_put_labels(data, &families->keys, metric);
	labels_size = data->size;
	if (extra && extra->size > 0)
		buffer_add(data, extra->data, extra->size);
	series = data->failed ? NULL : arena_alloc(&families->arena, sizeof(*series) + data->size);
	if (!series)
		return -ENOMEM;
	*series = (struct prom_series){
		.id = identity(metric),
		.type = metric->type,
		.value = metric->value,
		.start = metric->start,
		.labels_size = labels_size,
		.extra_size = data->size - labels_size,
	};
	if (data->size > 0)
		memcpy(series->data, data->data, data->size);
	if (!name_series(families, metric, series) ||
	    (metric->type == METRIC_HISTOGRAM && !add_histogram(families, metric, series)))
		return -ENOMEM;
	twin = find_twin(&families->by_labels, series);
	if (twin && metric->kind == 0 && twin->id == series->id) {
		twin->value = (metric->merges_by_min ? number_min : number_add)(twin->value,
										series->value);
		return 0;
	}
	/* Both are marked. Were the first to keep its plain labels, a newcomer that sorts before it
	 * would take over its history. */
	if (twin)
		twin->collides = series->collides = true;
	family = (struct prom_family *)series->family;
	family->mixed |= series->type != family->type;
	STAILQ_INSERT_TAIL(&family->series, series, link);
	return 0;
}

static bool has_pass(const struct prom_families *families, const struct prom_family *family,
		     unsigned pass)
{
	if (pass < PASS_RECENT)
		return family->mixed == (pass != PASS_WHOLE);
	if (family->mixed)
		return true;
	return family->type == METRIC_HISTOGRAM &&
	       (!families->is_native || recent_fields[pass - PASS_RECENT] == FIELD_MAX);
}

static const char *suffix_of(unsigned pass)
{
	return pass == PASS_BUCKET  ? "_bucket"
	       : pass == PASS_SUM   ? "_sum"
	       : pass == PASS_COUNT ? "_count"
				    : "";
}

/* Names the family that a pass makes. False if a client's own family has that name. */
static bool begin_pass(struct prom_families *families, const struct prom_family *family,
		       unsigned pass)
{
	struct prom_item *item = &families->item;
	const char *field;

	item->family = families->name;
	item->help = family->help;
	item->type = pass < PASS_RECENT ? family->type : METRIC_GAUGE;
	item->is_untyped = pass < PASS_RECENT && family->mixed;
	if (pass < PASS_RECENT) {
		(void)stpcpy(stpcpy(families->name, family->name), suffix_of(pass));
		return true;
	}
	field = field_table[recent_fields[pass - PASS_RECENT]].name;
	(void)snprintf(families->name, sizeof(families->name), "%s_recent_%s", family->name, field);
	families->help.size = 0;
	buffer_add_format(&families->help, "This host's %s of %s in the last minute.", field,
			  family->name);
	item->help = families->help.failed ? family->help : families->help.data;
	return !find_family(families, families->name);
}

static void add_sample(struct prom_item *item, unsigned part, const char *le, struct number value)
{
	if (value.type != NUMBER_NONE)
		item->samples[item->n_samples++] =
			(struct prom_sample){ item->is_untyped ? "" : suffix_of(part), le, value };
}

static void read_samples(struct prom_families *families, const struct prom_series *series,
			 unsigned pass)
{
	const struct prom_histogram *histogram = series->histogram;
	struct prom_item *item = &families->item;
	size_t n_bounds = histogram ? histogram->bounds->n : 0;

	item->n_samples = 0;
	if (!histogram && pass <= PASS_VALUE)
		add_sample(item, PASS_VALUE, NULL, prom_scale(series->value, series->unit));
	if (!histogram)
		return;
	if (pass == PASS_WHOLE || pass == PASS_BUCKET) {
		prom_bounds_scale(histogram->bounds, series->unit, &families->scaled);
		item->bounds = families->scaled.values;
		for (size_t i = 0; i <= n_bounds; i++)
			add_sample(item, PASS_BUCKET, families->scaled.texts[i],
				   number_of_int((int64_t)histogram->counts[i]));
	}
	if (pass == PASS_WHOLE || pass == PASS_SUM)
		add_sample(item, PASS_SUM, NULL, prom_scale(series->value, series->unit));
	if (pass == PASS_WHOLE || pass == PASS_COUNT)
		add_sample(item, PASS_COUNT, NULL,
			   number_of_int((int64_t)histogram->counts[n_bounds]));
	if (pass >= PASS_RECENT)
		add_sample(item, pass, NULL,
			   prom_scale(histogram->recent[pass - PASS_RECENT], series->unit));
}

static void read_exemplar(struct prom_item *item, const struct prom_series *series)
{
	const struct prom_histogram *histogram = series->histogram;

	item->exemplar = histogram && histogram->exemplar.wall ? &histogram->exemplar : NULL;
	if (!item->exemplar)
		return;
	item->exemplar_value = number_to_double(
		prom_scale(number_of_wide(wide_of_unsigned(item->exemplar->value)), series->unit));
	for (item->exemplar_bucket = 0;
	     item->exemplar_bucket < histogram->bounds->n &&
	     histogram->bounds->values[item->exemplar_bucket] < item->exemplar->value;)
		item->exemplar_bucket++;
}

static void read_labels(struct prom_families *families, const struct prom_series *series)
{
	struct prom_item *item = &families->item;

	item->n_labels = 0;
	for (const char *key = series->data; key < series->data + series->labels_size;) {
		const char *value = key + strlen(key) + 1;

		item->labels[item->n_labels++] = (struct shm_label){ key, value };
		key = value + strlen(value) + 1;
	}
	if (series->collides) {
		(void)snprintf(families->id, sizeof(families->id), "%016" PRIx64, series->id);
		item->labels[item->n_labels++] = (struct shm_label){ "statd_name", series->name };
		item->labels[item->n_labels++] = (struct shm_label){ "statd_id", families->id };
	}
}

/* Goes on to the next series of the pass, the next pass or the next family. */
static const struct prom_series *next_series(struct prom_families *families)
{
	const struct prom_series *series = families->next;
	const struct prom_family *family;

	while (!series && (family = STAILQ_FIRST(&families->list))) {
		unsigned pass = families->n_passes++;

		families->has_begun = false;
		if (pass == PASSES) {
			families->n_passes = 0;
			STAILQ_REMOVE_HEAD(&families->list, link);
		} else if (has_pass(families, family, pass) && begin_pass(families, family, pass)) {
			series = STAILQ_FIRST(&family->series);
		}
	}
	families->next = series ? STAILQ_NEXT(series, link) : NULL;
	return series;
}

const struct prom_item *prom_families_next(struct prom_families *families)
{
	struct prom_item *item = &families->item;
	const struct prom_series *series;

	while ((series = next_series(families))) {
		read_samples(families, series, families->n_passes - 1);
		if (item->n_samples == 0)
			continue;
		read_labels(families, series);
		read_exemplar(item, series);
		item->starts_family = !families->has_begun;
		families->has_begun = true;
		item->start = series->start;
		item->extra = series->data + series->labels_size;
		item->extra_size = series->extra_size;
		return item;
	}
	return NULL;
}
