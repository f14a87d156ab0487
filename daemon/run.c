/* daemon/run.c: makes the event loop and the modules, and handles signals. */
#include <config.h>

#include "daemon/run.h"

#include "daemon/core/drops.h"
#include "daemon/core/fdstore.h"
#include "daemon/core/log.h"
#include "daemon/core/options.h"
#include "daemon/core/scheduler.h"
#include "daemon/core/systemd.h"
#include "daemon/history/history.h"
#include "daemon/model/model.h"
#include "daemon/query/op_profile.h"
#include "daemon/serve/http/http.h"
#include "daemon/serve/notify.h"
#include "daemon/serve/ops.h"
#include "daemon/serve/otlp/otlp.h"
#include "daemon/serve/server.h"
#include "daemon/serve/summary.h"
#include "daemon/source/harvest.h"
#include "daemon/source/system_dir.h"
#include "daemon/trace/trace.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* SIGTERM, SIGINT, SIGHUP and --exit-fd. */
#define N_TRIGGERS 4

struct daemon {
	const struct options *options;
	struct core core;
	struct backend backend;
};

static int add_modules(struct daemon *daemon)
{
	struct backend *backend = &daemon->backend;
	struct core *core = backend->core = &daemon->core;
	struct history *history = NULL;
	int r = system_dir_add(core, daemon->options->is_system);

	backend->ops = served_ops;
	r = r < 0 ? r : history_new(core, &history);
	r = r < 0 ? r : model_add(core, &backend->model);
	if (r == 0)
		model_set_history(backend->model, history);
	r = r < 0 ? r : harvest_add(core, backend->model, &backend->harvest);
	if (r < 0) {
		history_free(history);
		return r;
	}
	/* It starts once the harvest has loaded the state. */
	core_add(core, &history_module, history);
	r = trace_add(core, backend->harvest, &backend->trace);
	r = r < 0 ? r : profiles_add(core, &backend->profiles);
	r = r < 0 ? r : server_add(backend);
	r = r < 0 ? r : http_add(backend);
	r = r < 0 ? r : otlp_add(backend);
	r = r < 0 ? r : summary_add(backend);
	return r < 0 ? r : notify_add(backend);
}

static void on_quit(evutil_socket_t number, short what, void *core)
{
	(void)number, (void)what;
	core_quit(core, EXIT_SUCCESS);
}

static void on_exit_fd(evutil_socket_t fd, short what, void *core)
{
	char ignored[256];
	ssize_t size = read(fd, ignored, sizeof(ignored));

	(void)what;
	if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
		core_quit(core, EXIT_SUCCESS);
}

static void apply_config(struct core *core)
{
	log_set_level((enum log_level)core->config.daemon.log_level);
	if (*core->config.useless)
		drops_warn(core->drops, "config",
			   "a setting has no effect; see statd --check-config");
	else
		drops_warn_clear(core->drops, "config");
}

static void on_reload(evutil_socket_t number, short what, void *context)
{
	struct daemon *daemon = context;
	struct config config;

	(void)number, (void)what;
	systemd_tell(-1, "RELOADING=1");
	if (options_load_config(daemon->options, &config) < 0) {
		drops_warn(
			daemon->core.drops, "config",
			"%s was not reloaded, and the old settings hold; see statd --check-config",
			daemon->options->config_path);
	} else {
		config_done(&daemon->core.config);
		daemon->core.config = config;
		apply_config(&daemon->core);
		core_reload(&daemon->core);
		log_info("reloaded the settings");
	}
	systemd_tell(-1, "READY=1");
}

static int watch_triggers(struct daemon *daemon, struct event *triggers[N_TRIGGERS])
{
	int exit_fd = daemon->options->exit_fd;
	size_t n = 0;
	sigset_t none;

	triggers[n++] = evsignal_new(daemon->core.base, SIGTERM, on_quit, &daemon->core);
	triggers[n++] = evsignal_new(daemon->core.base, SIGINT, on_quit, &daemon->core);
	triggers[n++] = evsignal_new(daemon->core.base, SIGHUP, on_reload, daemon);
	if (exit_fd >= 0)
		triggers[n++] = event_new(daemon->core.base, exit_fd, EV_READ | EV_PERSIST,
					  on_exit_fd, &daemon->core);
	for (size_t i = 0; i < n; i++)
		if (!triggers[i] || event_add(triggers[i], NULL) < 0)
			return log_error(-EINVAL, "cannot watch %s",
					 i == N_TRIGGERS - 1 ? "--exit-fd: is it a pipe?"
							     : "signals");
	(void)sigemptyset(&none);
	(void)pthread_sigmask(SIG_SETMASK, &none, NULL);
	return 0;
}

static void prepare_process(void)
{
	struct rlimit files;

	/* Else the journal could become descriptor 2, and be overwritten by the log. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			(void)open("/dev/null", O_RDWR);
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	(void)signal(SIGCHLD, SIG_DFL);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		(void)setrlimit(RLIMIT_NOFILE, &files);
	}
}

static void log_libevent(int severity, const char *message)
{
	log_line(severity >= EVENT_LOG_ERR ? LOG_LEVEL_ERROR : LOG_LEVEL_DEBUG, "%s", message);
}

static struct event_base *new_base(void)
{
	/* However many callers are ready, look this often for a tick that is due. */
	static const struct timeval timer_check = { .tv_usec = 2000 };
	struct event_config *config = event_config_new();
	struct event_base *base;

	if (!config)
		return NULL;
	event_set_log_callback(log_libevent);
	(void)event_config_require_features(config, EV_FEATURE_ET);
	(void)event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV |
						    EVENT_BASE_FLAG_PRECISE_TIMER |
						    EVENT_BASE_FLAG_NO_CACHE_TIME);
	(void)event_config_set_max_dispatch_interval(config, &timer_check, -1,
						     DAEMON_PRIORITY_USUAL);
	base = event_base_new_with_config(config);
	event_config_free(config);
	if (base && event_base_priority_init(base, DAEMON_PRIORITIES) < 0) {
		event_base_free(base);
		return NULL;
	}
	return base;
}

static void announce(const struct daemon *daemon)
{
	int ready_fd = daemon->options->ready_fd;

	log_info("version %s is serving %s", PACKAGE_VERSION, daemon->core.dir.path);
	systemd_tell(-1, "READY=1");
	if (ready_fd < 0)
		return;
	if (write(ready_fd, "\n", 1) < 0)
		log_warning("--ready-fd: %m");
	if (ready_fd > STDERR_FILENO && ready_fd != daemon->options->exit_fd)
		(void)close(ready_fd);
}

static int serve(struct daemon *daemon)
{
	struct event *triggers[N_TRIGGERS] = { 0 };
	int r = watch_triggers(daemon, triggers);

	apply_config(&daemon->core);
	if (r == 0)
		r = add_modules(daemon);
	if (r == 0)
		r = core_start(&daemon->core);
	if (r == 0) {
		announce(daemon);
		if (daemon->core.exit_status == EXIT_SUCCESS &&
		    event_base_dispatch(daemon->core.base) < 0)
			r = log_error(-EIO, "the event loop has failed");
		systemd_tell(-1, "STOPPING=1");
	}
	/* The signals stay caught, so that a second one cannot cut the last checkpoint short. */
	if (triggers[N_TRIGGERS - 1])
		(void)event_del(triggers[N_TRIGGERS - 1]);
	core_stop(&daemon->core);
	for (size_t i = 0; i < N_TRIGGERS; i++)
		if (triggers[i])
			event_free(triggers[i]);
	return r;
}

int daemon_run(const struct options *options)
{
	struct daemon daemon = {
		.options = options,
		.core = { .dir = options->dir,
			  .state_dir = options->state_dir,
			  .is_private = options->is_private,
			  .started = daemon_now() },
	};
	int r;

	prepare_process();
	if (options_load_config(options, &daemon.core.config) < 0)
		return EXIT_FAILURE;
	if (fdstore_new(&daemon.core.fdstore) < 0 || drops_new(&daemon.core.drops) < 0 ||
	    !(daemon.core.base = new_base()) ||
	    !(daemon.core.scheduler = scheduler_new(daemon.core.base)))
		r = log_error(-ENOMEM, "cannot start: %m");
	else
		r = serve(&daemon);
	scheduler_free(daemon.core.scheduler);
	if (daemon.core.base)
		event_base_free(daemon.core.base);
	drops_free(daemon.core.drops);
	fdstore_free(daemon.core.fdstore);
	config_done(&daemon.core.config);
	return r < 0 ? EXIT_FAILURE : daemon.core.exit_status;
}
