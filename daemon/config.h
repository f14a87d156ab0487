/* daemon/config.h: the settings. statd.conf(5) describes each; config_keys.c has the defaults. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
		uint64_t tick; /* 100 ms. 0 (only by --tick 0): harvest as fast as possible. */
		uint64_t checkpoint; /* 60 s */
		bool membarrier;     /* yes. If not, writers fence. */
		uint64_t log_level;  /* enum log_level */
		char *admin_group;   /* _statd. Its members see every user's series. */
	} daemon;
	struct {
		uint64_t processes;	       /* 16,384 live ones */
		uint64_t processes_per_user;   /* 8,192 */
		uint64_t series;	       /* 1,000,000 */
		uint64_t series_per_user;      /* 500,000 */
		uint64_t memory_per_user;      /* 2 GiB */
		uint64_t connections;	       /* 8,192 */
		uint64_t connections_per_user; /* 2,048 */
		uint64_t queries_per_user;     /* 256 being answered at once */
		uint64_t request_size;	       /* 256 KiB */
	} limits;
	struct {
		uint64_t ended;	 /* 60 s: the row of an ended thread or process. */
		uint64_t series; /* 10 h: a series that no live process holds. */
	} retention;
	struct {
		struct config_numbers windows; /* Kept beside the seven that always are. */
		uint64_t pauses;	       /* 65,536 remembered for each process */
	} mmu;
	struct {
		/* Patterns. Those in disable are off, unless they are in enable too. */
		struct config_strings disable;
		struct config_strings enable;
	} metrics;
	struct {
		struct config_strings record; /* Patterns that the flight recorder keeps. */
		uint64_t record_size;	      /* 16 MiB for each user */
		uint64_t reader_buffer;	      /* 64 MiB unsent for each reader */
		uint64_t log_pauses_over;     /* 0: none is logged. */
	} trace;
	struct {
		char *listen; /* "ADDR:PORT", or "" for off. --http overrides it. */
		struct config_strings
			users; /* Names or numbers, or "*". None: the module's default. */
		struct config_bucket_rules buckets;
		uint64_t connections; /* 64 */
		uint64_t timeout;     /* 30 s */
	} http;
	struct {
		uint64_t interval; /* 0: no summary. */
		struct config_strings match;
	} summary;
};

#define CONFIG_WHY_SIZE 1024

/* Sets the defaults. Returns 0 or -ENOMEM. */
int config_init(struct config *config);
void config_done(struct config *config);

/* Sets one key, as a line of the file would. Returns 0, or a negative errno with the cause. */
int config_set(struct config *config, const char *section, const char *key, const char *value,
	       char why[CONFIG_WHY_SIZE]);

/* Reads a file into a config that config_init() has set. Logs each fault as "FILE:LINE: cause",
 * and then returns a negative errno. */
int config_read(struct config *config, const char *path);

/* Writes the member "limits" of the reply to `status`. */
void config_emit_limits(const struct config *config, struct emit *out);
