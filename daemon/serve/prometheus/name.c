#include "daemon/serve/prometheus/name.h"

#include <ctype.h>
#include <errno.h>
#include <event2/buffer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* As Prometheus itself renames a label that it needs. */
#define RESERVED_PREFIX "exported_"

/* A client's own labels, and as many again from STATD_LABELS. */
#define LABELS_MAX (2 * SHM_LABELS_MAX)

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
	size_t size = strnlen(name, SHM_NAME_MAX), n = 0;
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
	       enum prom_type type, bool own)
{
	snake_case(out, name);
	if (type == PROM_COUNTER && strcmp(last_word(out), "total") == 0)
		drop_last_word(out);
	if (unit->base) {
		if (among(unit->spellings, last_word(out)))
			drop_last_word(out);
		if (strcmp(last_word(out), unit->base) != 0)
			append_word(out, unit->base);
	}
	if (type == PROM_COUNTER)
		append_word(out, "total");
	else if (among(reserved_suffixes, last_word(out)))
		append_word(out, "value");
	if (!own && (is_ours(out) || strcmp(out, "statd") == 0 || among(reserved_names, out)))
		prepend(out, RESERVED_PREFIX);
}

/* Appends text, with a backslash before each character of `special`, and a newline as \n. */
static int put_escaped(struct evbuffer *out, const char *text, const char *special)
{
	for (;;) {
		size_t plain = strcspn(text, special);
		char escape[2] = { '\\', text[plain] };

		if (evbuffer_add(out, text, plain) < 0)
			return -ENOMEM;
		if (text[plain] == '\0')
			return 0;
		if (text[plain] == '\n')
			escape[1] = 'n';
		if (evbuffer_add(out, escape, sizeof(escape)) < 0)
			return -ENOMEM;
		text += plain + 1;
	}
}

int prom_put_help(struct evbuffer *out, const char *help)
{
	return put_escaped(out, help, "\\\n");
}

int prom_put_label(struct evbuffer *out, const char *key, const char *value)
{
	if (!value || !*value)
		return 0;
	if (evbuffer_add_printf(out, "%s%s=\"", evbuffer_get_length(out) ? "," : "", key) < 0 ||
	    put_escaped(out, value, "\\\n\"") < 0 || evbuffer_add(out, "\"", 1) < 0)
		return -ENOMEM;
	return 0;
}

struct label {
	const char *key;
	const char *value;
	char *mapped;
};

static int compare_keys(const void *a, const void *b)
{
	return strcmp(((const struct label *)a)->key, ((const struct label *)b)->key);
}

static int compare_mapped(const void *a, const void *b)
{
	return strcmp(((const struct label *)a)->mapped, ((const struct label *)b)->mapped);
}

static bool is_taken(const struct label *labels, size_t n, const char *mapped)
{
	for (size_t i = 0; i < n; i++)
		if (strcmp(labels[i].mapped, mapped) == 0)
			return true;
	return false;
}

/* Gives labels[n] a key that none before it has. */
static void map_key(struct label *labels, size_t n)
{
	char *mapped = labels[n].mapped;
	size_t length;

	snake_case(mapped, labels[n].key);
	if (is_ours(mapped) || among(reserved_keys, mapped))
		prepend(mapped, RESERVED_PREFIX);
	length = strlen(mapped);
	for (unsigned copy = 2; is_taken(labels, n, mapped); copy++)
		snprintf(mapped + length, PROM_NAME_SIZE - length, "_%u", copy);
}

int prom_put_labels(struct evbuffer *out, json_t *object)
{
	char keys[LABELS_MAX][PROM_NAME_SIZE];
	struct label labels[LABELS_MAX];
	const char *key;
	json_t *value;
	size_t n = 0;
	int r = 0;

	json_object_foreach(object, key, value) {
		if (n < LABELS_MAX && json_string_length(value) > 0) {
			labels[n] = (struct label){ key, json_string_value(value), keys[n] };
			n++;
		}
	}
	qsort(labels, n, sizeof(labels[0]), compare_keys);
	for (size_t i = 0; i < n; i++)
		map_key(labels, i);
	qsort(labels, n, sizeof(labels[0]), compare_mapped);
	for (size_t i = 0; i < n && r == 0; i++)
		r = prom_put_label(out, labels[i].mapped, labels[i].value);
	return r;
}
