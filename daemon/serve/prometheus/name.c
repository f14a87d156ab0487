/* Spells names, units and the keys of labels for Prometheus. */
#include "daemon/serve/prometheus/name.h"

#include "base/utf8.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* As Prometheus itself renames a label that it needs. */
#define RESERVED_PREFIX "exported_"

static const struct prom_unit units[] = {
	{ " ns nanoseconds ", "seconds", 1, 1e9 },
	{ " us \u00b5s microseconds ", "seconds", 1, 1e6 },
	{ " ms milliseconds ", "seconds", 1, 1e3 },
	{ " s sec seconds ", "seconds", 1, 1 },
	{ " B bytes ", "bytes", 1, 1 },
	{ " KiB kib ", "bytes", 0x1p10, 1 },
	{ " MiB mib ", "bytes", 0x1p20, 1 },
	{ " GiB gib ", "bytes", 0x1p30, 1 },
	{ " % percent ", "ratio", 1, 100 },
};

static const struct prom_unit no_unit = { "", NULL, 1, 1 };

/* What Prometheus adds to each scrape, and writes for its alerts. */
static const char reserved_names[] = " up scrape_duration_seconds scrape_samples_scraped "
				     "scrape_samples_post_metric_relabeling scrape_series_added "
				     "scrape_timeout_seconds scrape_sample_limit "
				     "scrape_body_size_bytes ";
static const char reserved_keys[] = " app user le quantile job instance ";
static const char reserved_suffixes[] = " total count sum bucket ";

static bool among(const char *words, const char *word)
{
	size_t length = strlen(word);

	if (length == 0 || strchr(word, ' '))
		return false;
	for (const char *at = strstr(words, word); at; at = strstr(at + 1, word))
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	return false;
}

const struct prom_unit *prom_unit(const char *unit)
{
	for (size_t i = 0; unit && i < sizeof(units) / sizeof(units[0]); i++)
		if (among(units[i].spellings, unit))
			return &units[i];
	return &no_unit;
}

struct number prom_scale(struct number value, const struct prom_unit *unit)
{
	if (value.type == NUMBER_NONE || unit->multiplier == unit->divisor)
		return value;
	return (struct number){ .real = number_to_double(value) * unit->multiplier / unit->divisor,
				.type = NUMBER_REAL };
}

static void append_word(char name[PROM_NAME_SIZE], const char *word)
{
	size_t length = strlen(name);

	snprintf(name + length, PROM_NAME_SIZE - length, "%s%s", length ? "_" : "", word);
}

static void prepend(char name[PROM_NAME_SIZE], const char *prefix)
{
	size_t length = strlen(prefix);

	memmove(name + length, name, strlen(name) + 1);
	memcpy(name, prefix, length); /* NOLINT(bugprone-not-null-terminated-result) */
}

static const char *last_word(const char *name)
{
	const char *gap = strrchr(name, '_');

	return gap ? gap + 1 : name;
}

/* Keeps the name's only word. */
static void drop_last_word(char *name)
{
	char *gap = strrchr(name, '_');

	if (gap)
		*gap = '\0';
}

static unsigned code_point(const unsigned char *text, size_t length)
{
	unsigned point = text[0] & (0x7fu >> length);

	for (size_t i = 1; i < length; i++)
		point = point << 6 | (text[i] & 0x3fu);
	return point;
}

/* Lower-case words joined by single underscores; a character outside ASCII is the word uXXXX. */
static void snake_case(char out[PROM_NAME_SIZE], const char *name)
{
	const unsigned char *text = (const unsigned char *)name;
	size_t size = strnlen(name, SHM_NAME_MAX + FIELD_NAME_SIZE), n = 0;
	bool gap = false;

	for (size_t i = 0; i < size; i++) {
		size_t length = utf8_length(name + i, size - i);

		if (length > 1) {
			n += (size_t)sprintf(out + n, "%su%x", n ? "_" : "",
					     code_point(text + i, length));
			i += length - 1;
			gap = true;
		} else if (length == 1 && isalnum(text[i])) {
			if (n && (gap || (isupper(text[i]) && islower(text[i - 1]))))
				out[n++] = '_';
			out[n++] = (char)tolower(text[i]);
			gap = false;
		} else {
			gap = true;
		}
	}
	out[n] = '\0';
	if (n == 0)
		append_word(out, "unnamed");
	if (isdigit((unsigned char)out[0]))
		prepend(out, "_");
}

static bool is_ours(const char *name)
{
	return strncmp(name, "statd_", strlen("statd_")) == 0;
}

void prom_name(char out[PROM_NAME_SIZE], const char *name, const struct prom_unit *unit,
	       enum metric_type type, bool own)
{
	snake_case(out, name);
	if (type == METRIC_COUNTER && strcmp(last_word(out), "total") == 0)
		drop_last_word(out);
	if (unit->base) {
		if (among(unit->spellings, last_word(out)))
			drop_last_word(out);
		if (strcmp(last_word(out), unit->base) != 0)
			append_word(out, unit->base);
	}
	if (type == METRIC_COUNTER)
		append_word(out, "total");
	else if (among(reserved_suffixes, last_word(out)))
		append_word(out, "value");
	if (!own && (is_ours(out) || strcmp(out, "statd") == 0 || among(reserved_names, out)))
		prepend(out, RESERVED_PREFIX);
}

static int compare_given(const void *a, const void *b, void *context)
{
	const struct prom_keys *keys = context;

	return strcmp(keys->given[*(const unsigned char *)a],
		      keys->given[*(const unsigned char *)b]);
}

static int compare_mapped(const void *a, const void *b, void *context)
{
	const struct prom_keys *keys = context;

	return strcmp(keys->mapped[*(const unsigned char *)a],
		      keys->mapped[*(const unsigned char *)b]);
}

static bool is_taken(const struct prom_keys *keys, size_t n, const char *mapped)
{
	for (size_t i = 0; i < n; i++)
		if (strcmp(keys->mapped[keys->order[i]], mapped) == 0)
			return true;
	return false;
}

/* Gives the nth key a new one that none before it has. */
static void map_key(struct prom_keys *keys, size_t n)
{
	char *mapped = keys->mapped[keys->order[n]];
	size_t length;

	snake_case(mapped, keys->given[keys->order[n]]);
	if (is_ours(mapped) || among(reserved_keys, mapped) ||
	    (keys->has_service && strcmp(mapped, "systemd_unit") == 0))
		prepend(mapped, RESERVED_PREFIX);
	length = strlen(mapped);
	for (unsigned copy = 2; is_taken(keys, n, mapped); copy++)
		snprintf(mapped + length, PROM_NAME_SIZE - length, "_%u", copy);
}

static void map_keys(struct prom_keys *keys, const struct shm_label *const *labels, size_t n,
		     bool has_service)
{
	bool is_same = keys->n == n && keys->has_service == has_service;

	for (size_t i = 0; i < n && is_same; i++)
		is_same = strcmp(keys->given[i], labels[i]->key) == 0;
	if (is_same)
		return;
	keys->n = n;
	keys->has_service = has_service;
	for (size_t i = 0; i < n; i++) {
		keys->order[i] = (unsigned char)i;
		snprintf(keys->given[i], sizeof(keys->given[i]), "%s", labels[i]->key);
	}
	qsort_r(keys->order, n, 1, compare_given, keys);
	for (size_t i = 0; i < n; i++)
		map_key(keys, i);
	qsort_r(keys->order, n, 1, compare_mapped, keys);
}

static void put_label(struct buffer *out, const char *key, const char *value)
{
	if (!value || !*value)
		return;
	buffer_add(out, key, strlen(key) + 1);
	buffer_add(out, value, strlen(value) + 1);
}

void prom_put_labels(struct buffer *out, struct prom_keys *keys, const struct metric *metric)
{
	const struct row_owner *owner = metric->owner;
	const struct shm_label *labels[SHM_LABELS_MAX];
	size_t n = 0;

	if (owner) {
		put_label(out, "app", owner->app);
		put_label(out, "user", owner->user);
		put_label(out, "systemd_unit", owner->service);
	}
	for (size_t i = 0; i < metric->n_labels; i++)
		if (metric->labels[i].value[0])
			labels[n++] = &metric->labels[i];
	map_keys(keys, labels, n, owner && owner->service);
	for (size_t i = 0; i < n; i++)
		put_label(out, keys->mapped[keys->order[i]], labels[keys->order[i]]->value);
}
