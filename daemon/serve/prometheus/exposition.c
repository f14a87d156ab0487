#include "daemon/serve/prometheus/exposition.h"

#include "base/sys.h"
#include "base/table.h"
#include "base/units.h"
#include "daemon/serve/prometheus/arena.h"

#include <errno.h>
#include <event2/buffer.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define NUMBER_SIZE 32

/* The kinds of line that a series has. */
enum part {
	PART_VALUE,
	PART_BUCKET,
	PART_SUM,
	PART_COUNT,
	PARTS
};

static const char *const part_suffixes[PARTS] = { "", "_bucket", "_sum", "_count" };
static const char *const type_names[] = {
	[PROM_COUNTER] = "counter",
	[PROM_GAUGE] = "gauge",
	[PROM_HISTOGRAM] = "histogram",
};

/* One allocation: the strings follow the counts. */
struct series {
	STAILQ_ENTRY(series) link;
	struct table_link by_labels;
	const struct family *family;
	const char *labels;
	const char *name; /* As the client spelled it. */
	uint64_t id;
	enum prom_type type;
	bool collides;
	const struct prom_unit *unit;
	const struct prom_bounds *bounds;
	char value[NUMBER_SIZE];
	uint64_t counts[];
};

struct family {
	STAILQ_ENTRY(family) link;
	STAILQ_HEAD(, series) series;
	struct table_link by_name;
	char *name;
	char *help;
	enum prom_type type;
	/*
	 * It has both gauges and histograms, which one TYPE line cannot describe. To rename either
	 * would let one app break another's graphs, so each part becomes an untyped family, and
	 * Prometheus stores the very same series.
	 */
	bool mixed;
};

struct exposition {
	STAILQ_HEAD(, family) families;
	struct table family_index, series_index;
	struct arena arena; /* Holds the families and the series. */
	struct evbuffer *scratch;

	/* Where the writing stands in the first family. `next` is NULL before a heading. */
	enum part part;
	struct series *next;

	/* The bounds of the last histogram written, as text: most are alike. */
	const struct prom_bounds *le_bounds;
	const struct prom_unit *le_unit;
	char le[PROM_BOUNDS_MAX + 1][NUMBER_SIZE];
};

int exposition_new(struct exposition **ret)
{
	struct exposition *exposition = calloc(1, sizeof(*exposition));

	if (!exposition)
		return -ENOMEM;
	STAILQ_INIT(&exposition->families);
	table_init(&exposition->family_index);
	table_init(&exposition->series_index);
	exposition->scratch = evbuffer_new();
	if (!exposition->scratch) {
		free(exposition);
		return -ENOMEM;
	}
	*ret = exposition;
	return 0;
}

void exposition_free(struct exposition *exposition)
{
	if (!exposition)
		return;
	table_done(&exposition->family_index);
	table_done(&exposition->series_index);
	arena_done(&exposition->arena);
	evbuffer_free(exposition->scratch);
	free(exposition);
}

static void format_scaled(char out[NUMBER_SIZE], double value, const struct prom_unit *unit)
{
	char plain[UNITS_SIZE];

	value = value * unit->multiplier / unit->divisor;
	if (isinf(value))
		snprintf(out, NUMBER_SIZE, "%cInf", value < 0 ? '-' : '+');
	else
		snprintf(out, NUMBER_SIZE, "%.*s", NUMBER_SIZE - 1, units_plain(plain, value));
}

static void format_value(char out[NUMBER_SIZE], const json_t *value, const struct prom_unit *unit)
{
	if (json_is_integer(value) && unit->multiplier == unit->divisor)
		snprintf(out, NUMBER_SIZE, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else
		format_scaled(out, json_number_value(value), unit);
}

/* FNV-1a, with the NUL. Its result is a label's value, so it must never change. */
static uint64_t hash_text(uint64_t hash, const char *text)
{
	return sys_hash(hash, text ? text : "");
}

/* The same for labels in any order. */
static uint64_t identity(const struct prom_series *given)
{
	uint64_t name = hash_text(SYS_HASH_START, given->name);
	uint64_t base = hash_text(hash_text(name, given->unit), given->origin), sum = base;
	const char *key;
	json_t *value;

	json_object_foreach(given->labels, key, value)
		sum += hash_text(hash_text(base, key), json_string_value(value));
	return sum;
}

static struct series *series_new(struct exposition *exposition, const struct prom_series *given,
				 const struct prom_unit *unit)
{
	size_t n_counts = given->type == PROM_HISTOGRAM ? given->bounds->n + 1 : 0;
	size_t name_size = strlen(given->name) + 1, length;
	struct evbuffer *labels = exposition->scratch;
	struct series *series;
	char *text;

	evbuffer_drain(labels, SIZE_MAX);
	if (prom_put_label(labels, "app", given->app) < 0 ||
	    prom_put_label(labels, "user", given->user) < 0 ||
	    prom_put_labels(labels, given->labels) < 0)
		return NULL;
	length = evbuffer_get_length(labels);
	series = arena_alloc(&exposition->arena, sizeof(*series) + n_counts * sizeof(uint64_t) +
							 name_size + length + 1);
	if (!series)
		return NULL;
	text = (char *)(series->counts + n_counts);
	series->name = memcpy(text, given->name, name_size);
	series->labels = text + name_size;
	evbuffer_copyout(labels, text + name_size, length);
	series->id = identity(given);
	series->type = given->type;
	series->unit = unit;
	series->bounds = given->bounds;
	format_value(series->value, given->value, unit);
	if (n_counts)
		prom_bounds_count(given->bounds, given->buckets, series->counts);
	return series;
}

static bool has_text(const char *text)
{
	return text && text[strspn(text, " \t")] != '\0';
}

static struct family *family_for(struct exposition *exposition, const struct prom_series *given,
				 const struct prom_unit *unit)
{
	struct table *index = &exposition->family_index;
	char name[PROM_NAME_SIZE];
	struct family *family;
	uint64_t hash;

	prom_name(name, given->name, unit, given->type, given->own);
	hash = table_hash_string(index, 0, name);
	for (struct table_link *l = table_first(index, hash); l; l = table_next(l)) {
		family = CONTAINER_OF(l, struct family, by_name);
		if (strcmp(family->name, name) == 0)
			return family;
	}
	family = arena_alloc(&exposition->arena, sizeof(*family));
	if (!family)
		return NULL;
	STAILQ_INIT(&family->series);
	family->type = given->type;
	family->name = arena_copy(&exposition->arena, name);
	family->help =
		arena_copy(&exposition->arena, has_text(given->help) ? given->help : given->name);
	if (!family->name || !family->help)
		return NULL;
	table_insert(index, &family->by_name, hash);
	STAILQ_INSERT_TAIL(&exposition->families, family, link);
	return family;
}

/* Of two series that come out alike, both are marked. Were the first to keep its plain labels, a
 * newcomer that sorts before it would take over its history. */
static void index_series(struct table *index, struct series *series)
{
	uint64_t hash = table_hash_string(index, series->family->by_name.hash, series->labels);

	for (struct table_link *l = table_first(index, hash); l; l = table_next(l)) {
		struct series *other = CONTAINER_OF(l, struct series, by_labels);

		if (other->family == series->family && other->type == series->type &&
		    strcmp(other->labels, series->labels) == 0) {
			other->collides = series->collides = true;
			return;
		}
	}
	table_insert(index, &series->by_labels, hash);
}

int exposition_add(struct exposition *exposition, const struct prom_series *given)
{
	const struct prom_unit *unit = prom_unit(given->unit);
	struct series *series;
	struct family *family;

	if (!json_is_number(given->value))
		return 0;
	series = series_new(exposition, given, unit);
	family = series ? family_for(exposition, given, unit) : NULL;
	if (!family)
		return -ENOMEM;
	series->family = family;
	index_series(&exposition->series_index, series);
	family->mixed |= series->type != family->type;
	STAILQ_INSERT_TAIL(&family->series, series, link);
	return 0;
}

static int write_heading(const struct family *family, enum part part, struct evbuffer *out)
{
	const char *suffix = part_suffixes[part];

	if (evbuffer_add_printf(out, "# HELP %s%s ", family->name, suffix) < 0 ||
	    prom_put_help(out, family->help) < 0 ||
	    evbuffer_add_printf(out, "\n# TYPE %s%s %s\n", family->name, suffix,
				family->mixed ? "untyped" : type_names[family->type]) < 0)
		return -ENOMEM;
	return 0;
}

/* The labels to write, valid until the next call; NULL if memory ran out. */
static const char *final_labels(struct evbuffer *scratch, const struct series *series)
{
	if (!series->collides)
		return series->labels;
	evbuffer_drain(scratch, SIZE_MAX);
	if (evbuffer_add(scratch, series->labels, strlen(series->labels)) < 0 ||
	    prom_put_label(scratch, "statd_name", series->name) < 0 ||
	    evbuffer_add_printf(scratch, ",statd_id=\"%016" PRIx64 "\"%c", series->id, '\0') < 0)
		return NULL;
	return (const char *)evbuffer_pullup(scratch, -1);
}

static void format_bounds(struct exposition *exposition, const struct series *series)
{
	const struct prom_bounds *bounds = series->bounds;

	if (exposition->le_bounds == bounds && exposition->le_unit == series->unit)
		return;
	exposition->le_bounds = bounds;
	exposition->le_unit = series->unit;
	for (size_t i = 0; i < bounds->n; i++)
		format_scaled(exposition->le[i], (double)bounds->values[i], series->unit);
	format_scaled(exposition->le[bounds->n], INFINITY, series->unit);
}

static int write_part(struct exposition *exposition, const char *name, const struct series *series,
		      enum part part, struct evbuffer *out)
{
	const char *labels, *value = series->value;
	char count[NUMBER_SIZE];
	int r = 0;

	if ((part == PART_VALUE) == (series->type == PROM_HISTOGRAM))
		return 0;
	labels = final_labels(exposition->scratch, series);
	if (!labels)
		return -ENOMEM;
	if (part == PART_BUCKET) {
		format_bounds(exposition, series);
		for (size_t i = 0; i <= series->bounds->n && r >= 0; i++)
			r = evbuffer_add_printf(out, "%s_bucket{%s%sle=\"%s\"} %" PRIu64 "\n", name,
						labels, *labels ? "," : "", exposition->le[i],
						series->counts[i]);
		return r < 0 ? -ENOMEM : 0;
	}
	if (part == PART_COUNT) {
		snprintf(count, sizeof(count), "%" PRIu64, series->counts[series->bounds->n]);
		value = count;
	}
	r = evbuffer_add_printf(out, "%s%s%s%s%s %s\n", name, part_suffixes[part],
				*labels ? "{" : "", labels, *labels ? "}" : "", value);
	return r < 0 ? -ENOMEM : 0;
}

/* A mixed family is gone through once for each part, any other just once. */
static int write_next_series(struct exposition *exposition, struct evbuffer *out)
{
	struct family *family = STAILQ_FIRST(&exposition->families);
	enum part end = family->mixed ? exposition->part + 1 : PARTS;
	struct series *series = exposition->next;
	int r = 0;

	if (!series) {
		series = STAILQ_FIRST(&family->series);
		r = write_heading(family, exposition->part, out);
	}
	for (enum part part = exposition->part; part < end && r == 0; part++)
		r = write_part(exposition, family->name, series, part, out);
	exposition->next = STAILQ_NEXT(series, link);
	if (!exposition->next) {
		exposition->part = end % PARTS;
		if (end == PARTS)
			STAILQ_REMOVE_HEAD(&exposition->families, link);
	}
	return r;
}

int exposition_write(struct exposition *exposition, struct evbuffer *out, size_t size)
{
	while (!STAILQ_EMPTY(&exposition->families)) {
		int r;

		if (evbuffer_get_length(out) >= size)
			return 1;
		r = write_next_series(exposition, out);
		if (r < 0)
			return r;
	}
	return 0;
}
