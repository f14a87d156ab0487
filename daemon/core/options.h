/* daemon/core/options.h: the command line of statd, and the places and settings that follow from
 * it. */
#pragma once

#include "daemon/core/config.h"
#include "proto/dir.h"

enum options_action {
	OPTIONS_RUN,
	OPTIONS_CHECK_CONFIG,
	OPTIONS_SET_UP,
	OPTIONS_HELP,
	OPTIONS_VERSION,
};

struct options {
	enum options_action action;
	struct shm_dir dir;
	char *state_dir;      /* NULL: keep no store. */
	char *config_path;    /* NULL: read none. */
	bool config_is_given; /* So it is an error if it is missing. */
	bool is_system;
	bool is_private;
	bool is_quiet;
	int ready_fd; /* Or -1. */
	int exit_fd;

	/* Borrowed from argv. */
	const char *http;
	const char *tick;
	const char **settings; /* "section.key=value" */
	size_t n_settings;
};

/* Logs the cause of a failure, and returns a negative errno: -EINVAL for wrong usage. Call
 * options_done() either way. */
int options_parse(struct options *options, int argc, char **argv);
void options_done(struct options *options);
void options_print_help(void);

/* Whether there is a file to read: one was named, or the usual one exists. */
bool options_has_config_file(const struct options *options);
/* The defaults, then the file, then the command line. Logs the cause of a failure. */
int options_load_config(const struct options *options, struct config *ret);
