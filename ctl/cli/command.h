/*
 * ctl/cli/command.h: a command of statctl, its options and its help.
 *
 * A command is a `const struct command command_NAME` in ctl/cmd/, listed in main.c. Options may
 * come before or after the command's name.
 *
 * No option is accepted and ignored. The parser refuses one that is given twice, unless its value
 * ends in "...", and any combination that breaks a rule. A command that succeeds without having
 * read an option that was given fails after all: see invocation_check_read().
 */
#pragma once

#include "base/memory.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
#define EXIT_USAGE 2

#define ARGS_ANY INT_MAX

struct invocation;

struct command_option {
	const char *name; /* Without the dashes. NULL ends a list. */
	char letter;	  /* Or 0. */
	/* What the help calls its value, such as "FILE"; NULL if it has none. An option may be
	 * repeated only if this ends in "...", as "PATTERN..." and the list "KEY,..." do. */
	const char *value;
	const char *help; /* A phrase; it is wrapped. */
};

/*
 * Which options go together. Each side is a list of options between spaces: "csv" is --csv,
 * "format=csv" is --format with that value, and "ARGUMENT" is any argument of the command.
 */
struct option_rule {
	const char *options; /* NULL ends a list. */
	enum {
		RULE_NEEDS,    /* Each of `options` needs one of `others`. */
		RULE_EXCLUDES, /* None of `options` goes with any of `others`, but for itself. */
	} relation;
	const char *others;
	const char *why; /* For the message, or NULL. */
};

/* clang-format off */
#define RULE_ONLY_ONE(options) { options, RULE_EXCLUDES, options, NULL }
/* clang-format on */

struct command {
	const char *name;
	const char *usage;	 /* What follows the name and the options: "[PATTERN...]". */
	const char *summary;	 /* For the list of commands: under 60 columns, no full stop. */
	const char *description; /* Paragraphs, each ended by '\n'. They are wrapped, but for lines
				    that start with a space. */
	const char *examples;	 /* Lines, each ended by '\n': "# why" and "statctl ...". */
	const struct command_option *options; /* Or NULL. */
	const struct option_rule *rules;      /* Or NULL. */
	bool no_dir, no_json;		      /* It has no use for that common option. */
	unsigned selection;		      /* Shared options: SELECT_* of ctl/cli/selection.h. */
	int min_args, max_args;
	bool args_are_program; /* The first argument ends the options, as "--" does. */
	int usage_status;      /* The exit status on wrong usage, if not EXIT_USAGE. */
	/* Returns the exit status. The caller flushes stdout and reports a failure to write it. */
	int (*run)(const struct invocation *invocation);
};

struct given_option {
	const struct command_option *option;
	const char *value; /* "" if it takes none. */
	bool was_read;
};

struct invocation {
	const struct command *command;
	const char *dir; /* --dir, or NULL. */
	bool json;
	int n_args;
	char **args; /* Ends with NULL. */
	size_t n_given;
	struct given_option *given; /* In the order typed. */
};

/* The value of the option with this long name, or NULL. */
const char *option_value(const struct invocation *invocation, const char *name);
bool option_given(const struct invocation *invocation, const char *name);
/* Each value of a repeated option in turn, then NULL. *position starts at 0. */
const char *option_next(const struct invocation *invocation, const char *name, size_t *position);

/* These leave *ret as it is if the option was not given. They return 0, or explain what is wrong
 * with the value and return the exit status for wrong usage. A duration is above 0. */
int option_duration(const struct invocation *invocation, const char *name, int64_t *ret_ns);
int option_integer(const struct invocation *invocation, const char *name, int64_t min, int64_t max,
		   int64_t *ret);
/* `choices` ends with NULL; *ret is an index into it. */
int option_choice(const struct invocation *invocation, const char *name, const char *const *choices,
		  int *ret);
/* The same for `text`, which is one item of the option's value. */
int option_match(const struct invocation *invocation, const char *name, const char *text,
		 const char *const *choices, int *ret);

enum output_format {
	FORMAT_TABLE,
	FORMAT_CSV,
	FORMAT_JSON,
	FORMAT_PROMETHEUS
};

/* What --csv, --json and --format agree on, of the formats up to `last`. Returns as above. */
int option_format(const struct invocation *invocation, enum output_format last,
		  enum output_format *ret);

/* Messages go to stderr as "statctl: ...\n", made safe for a terminal; '\n' starts a further line.
 * They know %m. */
void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Returns EXIT_FAILURE. */
int fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Adds the command's usage line. Returns its exit status for wrong usage. */
int fail_usage(const struct invocation *invocation, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
