/* daemon/core/options.c: parses the command line, and applies it over the settings. */
#include "daemon/core/options.h"

#include "base/suggest.h"
#include "base/units.h"
#include "daemon/core/log.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef SYSCONFDIR
#define SYSCONFDIR "/etc"
#endif

#define SYSTEM_CONFIG SYSCONFDIR "/statd/statd.conf"
#define SYSTEM_STATE_DIR "/var/lib/statd"

enum flag {
	FLAG_DIR,
	FLAG_STATE_DIR,
	FLAG_CONFIG,
	FLAG_HTTP,
	FLAG_SET,
	FLAG_TICK,
	FLAG_QUIET,
	FLAG_CHECK_CONFIG,
	FLAG_SYSTEM,
	FLAG_SETUP,
	FLAG_PRIVATE,
	FLAG_READY_FD,
	FLAG_EXIT_FD,
	FLAG_HELP,
	FLAG_VERSION,
	FLAGS
};

static const struct {
	const char *name, *argument, *help;
} flags[FLAGS] = {
	[FLAG_DIR] = { "dir", "DIR", "meet clients and statctl in DIR (or $STATD_DIR)" },
	[FLAG_STATE_DIR] = { "state-dir", "DIR", "keep history here (with --dir: DIR/state)" },
	[FLAG_CONFIG] = { "config", "FILE", "read settings from FILE (with --dir: none)" },
	[FLAG_HTTP] = { "http", "ADDR:PORT", "serve /metrics and a live report" },
	[FLAG_SET] = { "set", "SECTION.KEY=VALUE", "override a setting; may be repeated" },
	[FLAG_TICK] = { "tick", "TIME", "harvest this often; 0 is as fast as possible" },
	[FLAG_QUIET] = { "quiet", NULL, "log only errors" },
	[FLAG_CHECK_CONFIG] = { "check-config", NULL, "check the settings and exit" },
	[FLAG_SYSTEM] = { "system", NULL, "be the system service, in " SHM_SYSTEM_DIR },
	[FLAG_SETUP] = { "setup", NULL, "make the system service's directory and exit" },
	[FLAG_PRIVATE] = { "private", NULL, "serve one run: quiet, no store, nothing expires" },
	[FLAG_READY_FD] = { "ready-fd", "N", "write a newline to N once the socket answers" },
	[FLAG_EXIT_FD] = { "exit-fd", "N", "exit when the pipe N is closed" },
	[FLAG_HELP] = { "help", NULL, "show this and exit" },
	[FLAG_VERSION] = { "version", NULL, "show the version and exit" },
};

/* Pairs of options of which one would have no effect. */
static const enum flag conflicts[][2] = {
	{ FLAG_SYSTEM, FLAG_DIR },
	{ FLAG_CHECK_CONFIG, FLAG_STATE_DIR },
	{ FLAG_CHECK_CONFIG, FLAG_READY_FD },
	{ FLAG_CHECK_CONFIG, FLAG_EXIT_FD },
};

void options_print_help(void)
{
	puts("Usage: statd [OPTION]...\n"
	     "Harvest what programs measure with libstatclient, and answer statctl.\n"
	     "It stays in the foreground. SIGHUP reloads the settings; SIGTERM ends it.\n");
	for (size_t i = 0; i < FLAGS; i++) {
		char usage[32];

		(void)snprintf(usage, sizeof(usage), "%s %s", flags[i].name,
			       flags[i].argument ? flags[i].argument : "");
		printf("  --%-23s%s\n", usage, flags[i].help);
	}
	puts("\nSee statd(1), statd.conf(5) and statctl(1).");
}

static int refuse_flag(const char *typed)
{
	char name[32];
	struct suggestion suggestion = { .typed = name };

	(void)snprintf(name, sizeof(name), "%s", typed + strspn(typed, "-"));
	name[strcspn(name, "=")] = '\0';
	for (size_t i = 0; i < FLAGS; i++)
		suggestion_offer(&suggestion, flags[i].name);
	if (suggestion.best)
		return log_error(-EINVAL, "unknown option %s; did you mean --%s?", typed,
				 suggestion.best);
	return log_error(-EINVAL, "unknown option %s; see statd --help", typed);
}

/* Gives each flag's value in `given`: "" for one that takes none. */
static int scan(struct options *options, int argc, char **argv, const char *given[FLAGS])
{
	struct option table[FLAGS + 1] = { 0 };
	int flag;

	for (int i = 0; i < FLAGS; i++)
		table[i] = (struct option){ flags[i].name, flags[i].argument != NULL, NULL, i };
	while ((flag = getopt_long(argc, argv, ":hV", table, NULL)) != -1) {
		if (flag == '?' && optopt > 0 && optopt < FLAGS)
			return log_error(-EINVAL, "--%s takes no value", flags[optopt].name);
		if (flag == '?' && optopt > 0)
			return log_error(-EINVAL, "unknown option -%c; see statd --help", optopt);
		if (flag == '?')
			return refuse_flag(argv[optind - 1]);
		if (flag == ':')
			return log_error(-EINVAL, "%s needs a value", argv[optind - 1]);
		flag = flag == 'h' ? FLAG_HELP : flag == 'V' ? FLAG_VERSION : flag;
		if (given[flag] && flag != FLAG_SET)
			return log_error(-EINVAL, "--%s is given twice", flags[flag].name);
		given[flag] = flags[flag].argument ? optarg : "";
		if (flags[flag].argument && *optarg == '\0')
			return log_error(-EINVAL, "--%s needs a value", flags[flag].name);
		if (flag == FLAG_SET)
			options->settings[options->n_settings++] = optarg;
	}
	if (optind < argc && given[FLAG_CHECK_CONFIG] && !given[FLAG_CONFIG])
		given[FLAG_CONFIG] = argv[optind++];
	if (optind < argc)
		return log_error(-EINVAL,
				 "unexpected \"%s\": queries go to statctl; see statd --help",
				 argv[optind]);
	return 0;
}

static int check_conflicts(const char *const given[FLAGS])
{
	for (size_t i = 0; i < sizeof(conflicts) / sizeof(*conflicts); i++)
		if (given[conflicts[i][0]] && given[conflicts[i][1]])
			return log_error(-EINVAL, "--%s cannot go with --%s",
					 flags[conflicts[i][1]].name, flags[conflicts[i][0]].name);
	for (enum flag flag = 0; given[FLAG_SETUP] && flag < FLAGS; flag++)
		if (given[flag] && flag != FLAG_SETUP && flag != FLAG_SYSTEM)
			return log_error(-EINVAL, "--%s cannot go with --setup", flags[flag].name);
	return 0;
}

static int read_fd(const char *const given[FLAGS], enum flag flag, int *ret)
{
	int64_t fd;

	if (!given[flag])
		return 0;
	if (units_parse_integer(given[flag], &fd) < 0 || fd < 0 || fd > INT_MAX ||
	    fcntl((int)fd, F_GETFD) < 0)
		return log_error(-EINVAL, "--%s: %s is not an open descriptor", flags[flag].name,
				 given[flag]);
	*ret = (int)fd;
	return 0;
}

static int join(char **ret, const char *a, const char *b, const char *c)
{
	char *path;

	if (asprintf(&path, "%s%s%s", a, b, c) < 0)
		return log_error(-ENOMEM, "out of memory");
	free(*ret);
	*ret = path;
	return 0;
}

/* A path under an XDG base directory. *ret stays as it is if the user has no home. */
static int join_xdg(char **ret, const char *variable, const char *in_home, const char *path)
{
	const char *base = getenv(variable), *home = getenv("HOME");

	if (base && *base == '/')
		return join(ret, base, "", path);
	return home && *home == '/' ? join(ret, home, in_home, path) : 0;
}

static int find_state_dir(struct options *options, const char *given)
{
	if (given)
		return join(&options->state_dir, given, "", "");
	if (options->is_private)
		return 0;
	if (options->dir.source == SHM_DIR_SYSTEM)
		return join(&options->state_dir, SYSTEM_STATE_DIR, "", "");
	if (join(&options->state_dir, options->dir.path, "/state", "") < 0)
		return -ENOMEM;
	if (options->dir.source == SHM_DIR_USER)
		return join_xdg(&options->state_dir, "XDG_STATE_HOME", "/.local/state", "/statd");
	return 0;
}

/* A daemon in a directory of the caller's choice reads no file that the caller did not name. */
static int find_config(struct options *options, const char *given)
{
	int r;

	options->config_is_given = given != NULL;
	if (given)
		return join(&options->config_path, given, "", "");
	if (options->is_private || options->dir.source == SHM_DIR_GIVEN)
		return 0;
	if (options->dir.source == SHM_DIR_SYSTEM)
		return join(&options->config_path, SYSTEM_CONFIG, "", "");
	r = join_xdg(&options->config_path, "XDG_CONFIG_HOME", "/.config", "/statd/statd.conf");
	/* The system's file may be checked before its service has ever been started. */
	if (r == 0 && options->action == OPTIONS_CHECK_CONFIG &&
	    !options_has_config_file(options) && access(SYSTEM_CONFIG, F_OK) == 0)
		return join(&options->config_path, SYSTEM_CONFIG, "", "");
	return r;
}

static int find_dir(struct options *options, const char *given)
{
	char *cwd = NULL, *absolute = NULL;
	struct shm_dir *dir = &options->dir;
	int r;

	if (options->is_system) {
		*dir = (struct shm_dir){ SHM_DIR_SYSTEM, SHM_SYSTEM_DIR };
		return 0;
	}
	r = shm_dir_find(given, dir);
	/* So that `status` and the log name a place that means the same to everyone. */
	if (r == 0 && dir->path[0] != '/' && (cwd = get_current_dir_name()) &&
	    join(&absolute, cwd, "/", dir->path) == 0 && strlen(absolute) < sizeof(dir->path))
		r = shm_dir_find(absolute, dir);
	free(absolute);
	free(cwd);
	if (r < 0)
		return log_error(r, "the directory's path is longer than %zu bytes",
				 sizeof(dir->path) - 1);
	return 0;
}

static enum options_action action_of(const char *const given[FLAGS])
{
	return given[FLAG_HELP]		  ? OPTIONS_HELP
	       : given[FLAG_VERSION]	  ? OPTIONS_VERSION
	       : given[FLAG_CHECK_CONFIG] ? OPTIONS_CHECK_CONFIG
	       : given[FLAG_SETUP]	  ? OPTIONS_SET_UP
					  : OPTIONS_RUN;
}

/* `setting` is SECTION.KEY=VALUE, of which `value`, if it is given, is the last part. */
static int apply(struct config *config, const char *option, const char *setting, const char *value)
{
	char name[128], why[CONFIG_WHY_SIZE] = "expected SECTION.KEY=VALUE", *dot;
	size_t length = strcspn(setting, "=");
	const char *shown = value ? value : setting;
	int r = -EINVAL;

	(void)snprintf(name, sizeof(name), "%.*s", (int)length, setting);
	dot = strchr(name, '.');
	if (dot)
		*dot = '\0';
	if (setting[length] == '=')
		r = config_set(config, dot ? name : "", dot ? dot + 1 : name,
			       value ? value : setting + length + 1, why);
	if (r > 0)
		return log_error(-EINVAL, "--%s: another option sets %.*s too", option, (int)length,
				 setting);
	return r < 0 ? log_error(-EINVAL, "--%s %s: %s", option, shown, why) : 0;
}

static int override(const struct options *options, struct config *config)
{
	int64_t tick;
	int r = 0;

	config->given = 0; /* An option may replace what the file says, but not another option. */
	if (options->is_private) {
		config->retention.ended = config->retention.series = UINT64_MAX;
		config->daemon.log_level = LOG_LEVEL_ERROR;
	}
	for (size_t i = 0; i < options->n_settings && r == 0; i++)
		r = apply(config, "set", options->settings[i], NULL);
	if (r == 0 && options->is_quiet)
		r = apply(config, "quiet", "daemon.log_level=", "error");
	if (r == 0 && options->http)
		r = apply(config, "http", "http.listen=", options->http);
	config->http.listen_is_option = options->http != NULL;
	if (r < 0 || !options->tick)
		return r;
	if (config_parse_time(options->tick, &tick) < 0)
		return log_error(-EINVAL, "--tick: expected a time such as 100ms, or 0");
	/* --tick is not held to the key's range, so the key is only claimed. */
	r = apply(config, "tick", "daemon.tick=", "1s");
	config->daemon.tick = (uint64_t)tick;
	return r;
}

/* So that a bad value is wrong usage, whatever the file holds. */
static int check_overrides(const struct options *options)
{
	struct config config;
	int r = config_init(&config);

	r = r < 0 ? log_error(r, "out of memory") : override(options, &config);
	config_done(&config);
	return r;
}

int options_parse(struct options *options, int argc, char **argv)
{
	const char *given[FLAGS] = { 0 };
	int r;

	*options = (struct options){ .ready_fd = -1, .exit_fd = -1 };
	options->settings = calloc((size_t)argc + 1, sizeof(*options->settings));
	if (!options->settings)
		return log_error(-ENOMEM, "out of memory");
	r = scan(options, argc, argv, given);
	options->action = action_of(given);
	if (r < 0 || options->action == OPTIONS_HELP || options->action == OPTIONS_VERSION)
		return r;
	options->is_system = given[FLAG_SYSTEM] || given[FLAG_SETUP];
	options->is_private = given[FLAG_PRIVATE];
	options->is_quiet = given[FLAG_QUIET];
	options->http = given[FLAG_HTTP];
	options->tick = given[FLAG_TICK];

	r = check_conflicts(given);
	if (r == 0)
		r = read_fd(given, FLAG_READY_FD, &options->ready_fd);
	if (r == 0)
		r = read_fd(given, FLAG_EXIT_FD, &options->exit_fd);
	if (r == 0)
		r = find_dir(options, given[FLAG_DIR]);
	if (r == 0)
		r = find_state_dir(options, given[FLAG_STATE_DIR]);
	if (r == 0)
		r = find_config(options, given[FLAG_CONFIG]);
	return r < 0 ? r : check_overrides(options);
}

void options_done(struct options *options)
{
	free(options->state_dir);
	free(options->config_path);
	free(options->settings);
}

bool options_has_config_file(const struct options *options)
{
	return options->config_is_given ||
	       (options->config_path &&
		(access(options->config_path, F_OK) == 0 || errno != ENOENT));
}

int options_load_config(const struct options *options, struct config *ret)
{
	struct config config;
	int r = config_init(&config);

	if (r < 0)
		r = log_error(r, "out of memory");
	else if (options_has_config_file(options))
		r = config_read(&config, options->config_path);
	if (r == 0)
		r = override(options, &config);
	if (r == 0 && (config.history.seconds > config.history.minutes ||
		       config.history.minutes > config.history.hours))
		r = log_error(-EINVAL, "[history]: seconds may not be longer than minutes, nor "
				       "minutes than hours (the defaults are 24h, 30d and 2y)");
	if (r < 0) {
		config_done(&config);
		return r;
	}
	config_find_useless(&config);
	*ret = config;
	return 0;
}
