/* daemon/core/config_keys.c: the table of settings, with their defaults and ranges. */
#include "base/emit.h"
#include "base/suggest.h"
#include "base/units.h"
#include "daemon/core/config_value.h"
#include "daemon/core/log.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MS ((uint64_t)NS_PER_MS)
#define SECOND ((uint64_t)NS_PER_SECOND)
#define HOUR (3600 * SECOND)
#define YEAR (366 * 24 * HOUR)
#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define MANY 1000000000

#define NAME_SIZE 64

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a member cannot be in parentheses. */
#define KEY(s, n, t) .section = #s, .name = #n, .offset = offsetof(struct config, s.n), .type = &(t)

static const struct config_key keys[] = {
	{ KEY(daemon, tick, config_duration), .fallback = "100ms", MS, 10 * SECOND },
	{ KEY(daemon, checkpoint, config_duration), .fallback = "60s", 100 * MS, 24 * HOUR },
	{ KEY(daemon, log_level, config_log_level), .fallback = "info" },
	{ KEY(daemon, admin_group, config_word), .fallback = "_statd" },

	{ KEY(limits, processes, config_count), .fallback = "16384", 1, MANY },
	{ KEY(limits, processes_per_user, config_count), .fallback = "8192", 1, MANY },
	{ KEY(limits, series, config_count), .fallback = "1000000", 1, MANY },
	{ KEY(limits, series_per_user, config_count), .fallback = "500000", 1, MANY },
	{ KEY(limits, memory_per_user, config_size), .fallback = "2GiB", 64 * KIB, 4096 * GIB },
	{ KEY(limits, connections, config_count), .fallback = "8192", 1, MANY },
	{ KEY(limits, connections_per_user, config_count), .fallback = "2048", 1, MANY },
	{ KEY(limits, queries_per_user, config_count), .fallback = "256", 1, MANY },
	{ KEY(limits, request_size, config_size), .fallback = "256KiB", KIB, 16 * MIB },

	{ KEY(retention, ended, config_duration), .fallback = "60s", 0, YEAR,
	  .infinity = "forever" },
	{ KEY(retention, series, config_duration), .fallback = "10h", 0, YEAR,
	  .infinity = "forever" },

	{ KEY(history, seconds, config_duration), .fallback = "24h", SECOND, 100 * YEAR },
	{ KEY(history, minutes, config_duration), .fallback = "30d", SECOND, 100 * YEAR },
	{ KEY(history, hours, config_duration), .fallback = "2y", SECOND, 100 * YEAR },
	{ KEY(history, size, config_size), .fallback = "1GiB", MIB, 1024 * GIB },

	{ KEY(mmu, windows, config_windows), .fallback = "", 1, HOUR },
	{ KEY(mmu, pauses, config_count), .fallback = "65536", 16, 1 << 24 },

	{ KEY(metrics, disable, config_patterns), .fallback = "" },
	{ KEY(metrics, enable, config_patterns), .fallback = "" },
	{ KEY(metrics, os, config_bool), .fallback = "yes" },

	{ KEY(trace, record, config_patterns), .fallback = "" },
	{ KEY(trace, record_size, config_size), .fallback = "16MiB", 4 * KIB, GIB },
	{ KEY(trace, reader_buffer, config_size), .fallback = "64MiB", 4 * KIB, GIB },
	{ KEY(trace, log_pauses_over, config_duration), .fallback = "off", 1, HOUR, .zero = "off" },

	{ KEY(http, listen, config_address), .fallback = "off" },
	{ KEY(http, users, config_users), .fallback = "" },
	{ KEY(http, buckets, config_bucket_rules), .fallback = "" },
	{ KEY(http, connections, config_count), .fallback = "64", 1, MANY },
	{ KEY(http, timeout, config_duration), .fallback = "30s", 100 * MS, HOUR },

	{ KEY(otlp, endpoint, config_endpoint), .fallback = "off" },
	{ KEY(otlp, interval, config_duration), .fallback = "60s", 100 * MS, HOUR },
	{ KEY(otlp, headers_file, config_path), .fallback = "off" },
	{ KEY(otlp, ca_file, config_path), .fallback = "off" },
	{ KEY(otlp, users, config_users), .fallback = "" },

	{ KEY(summary, interval, config_duration), .fallback = "off", 100 * MS, YEAR,
	  .zero = "off" },
	{ KEY(summary, match, config_patterns), .fallback = "" },
};

#define N_KEYS (sizeof(keys) / sizeof(*keys))
_Static_assert(N_KEYS <= 64, "config.given has a bit for each key");

static void *value_of(struct config *config, const struct config_key *key)
{
	return (char *)config + key->offset;
}

/* Lower case, with no blanks around it, and '_' between words. */
static void normalize(char out[NAME_SIZE], const char *name)
{
	size_t length = 0;

	for (name += strspn(name, " \t"); *name && length < NAME_SIZE - 1; name++)
		out[length++] = (char)(strchr("- \t", *name) ? '_' : tolower((unsigned char)*name));
	while (length > 0 && out[length - 1] == '_')
		length--;
	out[length] = '\0';
}

static const struct config_key *find_key(const char *section, const char *name)
{
	for (size_t i = 0; i < N_KEYS; i++)
		if ((!section || strcmp(keys[i].section, section) == 0) &&
		    (!name || strcmp(keys[i].name, name) == 0))
			return &keys[i];
	return NULL;
}

/* The key that is nearest to `name`, of a section or of all. */
static const struct config_key *suggest_key(const char *section, const char *name)
{
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < N_KEYS; i++)
		if (!section || strcmp(keys[i].section, section) == 0)
			suggestion_offer(&suggestion, keys[i].name);
	return suggestion.best ? find_key(section, suggestion.best) : NULL;
}

static int refuse_key(const char *section, const char *name, char why[CONFIG_WHY_SIZE])
{
	struct suggestion near = { .typed = section };
	const struct config_key *meant;
	char fault[3 * NAME_SIZE];

	for (size_t i = 0; i < N_KEYS && *section; i++)
		suggestion_offer(&near, keys[i].section);
	meant = near.best ? find_key(near.best, name) : NULL;
	meant = meant ? meant : find_key(NULL, name);
	meant = meant ? meant : suggest_key(near.best, name);
	meant = meant ? meant : suggest_key(NULL, name);

	if (*section == '\0')
		(void)snprintf(fault, sizeof(fault), "\"%s\" is in no section", name);
	else if (!find_key(section, NULL))
		(void)snprintf(fault, sizeof(fault), "unknown section [%s]", section);
	else
		(void)snprintf(fault, sizeof(fault), "unknown key \"%s\" in [%s]", name, section);
	if (!meant)
		return config_refuse(why, "%s; see statd.conf(5)", fault);
	return config_refuse(why, "%s; did you mean \"%s\" in [%s]?", fault, meant->name,
			     meant->section);
}

static int set_value(struct config *config, const struct config_key *key, const char *value,
		     char why[CONFIG_WHY_SIZE])
{
	const char *start = value + strspn(value, " \t");
	size_t length = strlen(start);
	char *text;
	int r;

	while (length > 0 && isspace((unsigned char)start[length - 1]))
		length--;
	if (length == 0 && key->type->is_list) {
		key->type->clear(value_of(config, key));
		return 0;
	}
	text = strndup(start, length);
	r = text ? key->type->parse(key, config_unquote(text), value_of(config, key), why)
		 : -ENOMEM;
	free(text);
	return r;
}

int config_set(struct config *config, const char *section, const char *key, const char *value,
	       char why[CONFIG_WHY_SIZE])
{
	char section_name[NAME_SIZE], name[NAME_SIZE], cause[CONFIG_WHY_SIZE] = "out of memory";
	const struct config_key *found;
	uint64_t bit;
	int r;

	normalize(section_name, section);
	normalize(name, key);
	if (strcmp(section_name, "daemon") == 0 && strcmp(name, "membarrier") == 0) {
		config_warn_useless(config, "membarrier in [daemon] has no effect; remove it");
		return 0;
	}
	found = find_key(section_name, name);
	if (!found)
		return refuse_key(section_name, name, why);
	r = set_value(config, found, value, cause);
	if (r < 0) {
		(void)config_refuse(why, "%s: %s", found->name, cause);
		return r;
	}
	bit = UINT64_C(1) << (found - keys);
	r = config->given & bit && !found->type->is_list;
	config->given |= bit;
	return r;
}

void config_warn_useless(struct config *config, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(config->useless, sizeof(config->useless), format, arguments);
	va_end(arguments);
	log_warning("%s", config->useless);
}

void config_find_useless(struct config *config)
{
	const struct config_bucket_rules *rules = &config->http.buckets;

	if (config->metrics.enable.n > 0 && config->metrics.disable.n == 0)
		config_warn_useless(config, "enable in [metrics] has no effect without disable; to "
					    "allow only those, add disable = *");
	if (config->summary.match.n > 0 && config->summary.interval == 0)
		config_warn_useless(config, "match in [summary] has no effect without interval");
	for (size_t i = 0; i < rules->n; i++)
		for (size_t k = 0; k < i; k++)
			if (strcmp(rules->items[k].pattern, rules->items[i].pattern) == 0)
				config_warn_useless(config,
						    "buckets in [http] is given twice for %s, and "
						    "the second has no effect",
						    rules->items[i].pattern);
}

int config_init(struct config *config)
{
	char why[CONFIG_WHY_SIZE];
	int r = 0;

	*config = (struct config){ 0 };
	for (size_t i = 0; r == 0 && i < N_KEYS; i++)
		r = set_value(config, &keys[i], keys[i].fallback, why);
	return r;
}

void config_done(struct config *config)
{
	for (size_t i = 0; i < N_KEYS; i++)
		if (keys[i].type->clear)
			keys[i].type->clear(value_of(config, &keys[i]));
}

void config_emit_limits(const struct config *config, struct emit *out)
{
	emit_object(out, "limits");
	for (size_t i = 0; i < N_KEYS; i++)
		if (strcmp(keys[i].section, "limits") == 0)
			emit_uint(out, keys[i].name,
				  *(const uint64_t *)((const char *)config + keys[i].offset));
	emit_end(out);
}
