/* daemon/core/config_value.h: the kinds of value that a setting can have. */
#pragma once

#include "daemon/core/config.h"

struct config_key;

struct config_type {
	/* Sets a single value, or adds to a list. It may change `text`, which has no blanks or
	 * quotes around it. Returns 0, -ENOMEM, or -EINVAL with the cause in why. */
	int (*parse)(const struct config_key *key, char *text, void *value,
		     char why[CONFIG_WHY_SIZE]);
	void (*clear)(void *value); /* Frees and empties it. NULL if it holds no memory. */
	bool is_list;
};

struct config_key {
	const char *section;
	const char *name;
	size_t offset; /* In struct config. */
	const struct config_type *type;
	const char *fallback;
	uint64_t min, max;    /* Of a number, or of each number in a list. */
	const char *zero;     /* A word that means 0, which may then be given in spite of min. */
	const char *infinity; /* And one for UINT64_MAX. */
};

extern const struct config_type config_count, config_size, config_duration; /* uint64_t */
extern const struct config_type config_bool;
extern const struct config_type config_log_level;	       /* uint64_t */
extern const struct config_type config_word, config_address;   /* char * */
extern const struct config_type config_endpoint, config_path;  /* char * */
extern const struct config_type config_users, config_patterns; /* struct config_strings */
extern const struct config_type config_windows;		       /* struct config_numbers */
extern const struct config_type config_bucket_rules;

/* Cuts off the quotes around a text that has no others of their kind. */
char *config_unquote(char *text);

/* Sets why, and returns -EINVAL. */
int config_refuse(char why[CONFIG_WHY_SIZE], const char *format, ...)
	__attribute__((format(printf, 2, 3)));
