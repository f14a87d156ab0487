/* daemon/core/config.h: the settings. statd.conf(5) describes each; config_keys.c has the defaults.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CONFIG_WHY_SIZE 1024

struct emit;

struct config_strings {
	char **items;
	size_t n;
};

struct config_numbers {
	uint64_t *items; /* Ascending and distinct. */
	size_t n;
};

/* A line "buckets = PATTERN BOUND...". Bounds are in the metric's own unit: ns for "5ms". */
struct config_buckets {
	char *pattern;
	struct config_numbers bounds;
};

struct config_bucket_rules {
	struct config_buckets *items;
	size_t n;
};

/* Each member is section.key of the file. Durations are ns, sizes bytes, and no string is NULL. */
struct config {
	struct {
		uint64_t tick; /* 0, only by --tick: harvest as fast as possible. */
		uint64_t checkpoint;
		uint64_t log_level; /* enum log_level */
		char *admin_group;
	} daemon;
	struct {
		uint64_t processes, processes_per_user;
		uint64_t series, series_per_user;
		uint64_t memory_per_user;
		uint64_t connections, connections_per_user;
		uint64_t queries_per_user;
		uint64_t request_size;
	} limits;
	struct {
		uint64_t ended, series; /* UINT64_MAX for "forever". */
	} retention;
	struct {
		uint64_t seconds, minutes, hours; /* How long each resolution is kept. */
		uint64_t size;
	} history;
	struct {
		struct config_numbers windows;
		uint64_t pauses;
	} mmu;
	struct {
		struct config_strings disable, enable;
		bool os;
	} metrics;
	struct {
		struct config_strings record;
		uint64_t record_size;
		uint64_t reader_buffer;
		uint64_t log_pauses_over; /* 0 for "off". */
	} trace;
	struct {
		char *listen;		     /* "ADDR:PORT", or "" for "off". */
		bool listen_is_option;	     /* It is from --http. */
		struct config_strings users; /* "all" is "*". */
		struct config_bucket_rules buckets;
		uint64_t connections;
		uint64_t timeout;
	} http;
	struct {
		char *endpoint; /* A whole URL, or "" for "off". */
		uint64_t interval;
		char *headers_file, *ca_file; /* "" for "off". */
		struct config_strings users;
	} otlp;
	struct {
		uint64_t interval; /* 0 for "off". */
		struct config_strings match;
	} summary;

	uint64_t given; /* A bit for each key that has been set since this was last cleared. */
	char useless[CONFIG_WHY_SIZE]; /* The last setting that was found to have no effect, or "".
					*/
};

/* Sets the defaults. Returns 0 or -ENOMEM. */
int config_init(struct config *config);
void config_done(struct config *config);

/* Sets one key, as a line of the file would. Returns 0; 1 if that replaces a value that was given
 * before; or a negative errno with the cause. */
int config_set(struct config *config, const char *section, const char *key, const char *value,
	       char why[CONFIG_WHY_SIZE]);

/* As units_parse_duration(), but "100" could be meant as ms or as seconds, and is refused. */
int config_parse_time(const char *text, int64_t *ret);

/* Reads a file into a config that config_init() has set. Logs each fault as "FILE:LINE: cause",
 * and then returns a negative errno. */
int config_read(struct config *config, const char *path);

/* Logs a setting that has no effect, and keeps the text in config->useless. */
void config_warn_useless(struct config *config, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Does so for those that another setting, or the lack of one, makes useless. */
void config_find_useless(struct config *config);

/* Writes the member "limits" of the reply to `status`. */
void config_emit_limits(const struct config *config, struct emit *out);
