/* daemon/main.c: the program statd: does what its options say. */
#include <config.h>

#include "daemon/core/options.h"
#include "daemon/run.h"
#include "daemon/source/system_dir.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define EXIT_USAGE 2

static int check_config(const struct options *options)
{
	struct config config;
	bool is_useless;

	if (options_load_config(options, &config) < 0)
		return EXIT_FAILURE;
	is_useless = *config.useless;
	config_done(&config);
	if (is_useless)
		return EXIT_FAILURE;
	if (options->is_quiet)
		return EXIT_SUCCESS;
	if (options_has_config_file(options))
		printf("%s: ok\n", options->config_path);
	else if (options->config_path)
		printf("%s: no such file, so the defaults hold; name another with --config\n",
		       options->config_path);
	else
		puts("no file would be read, so the defaults hold; name one with --config");
	return EXIT_SUCCESS;
}

static int act(const struct options *options)
{
	switch (options->action) {
	case OPTIONS_HELP:
		options_print_help();
		return EXIT_SUCCESS;
	case OPTIONS_VERSION:
		puts("statd " PACKAGE_VERSION);
		return EXIT_SUCCESS;
	case OPTIONS_CHECK_CONFIG:
		return check_config(options);
	case OPTIONS_SET_UP:
		return system_dir_set_up() < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
	default:
		return daemon_run(options);
	}
}

int main(int argc, char **argv)
{
	struct options options;
	int r = options_parse(&options, argc, argv);
	int status = r == 0 ? act(&options) : r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;

	options_done(&options);
	return fflush(stdout) == 0 ? status : EXIT_FAILURE;
}
