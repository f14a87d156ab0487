#include "daemon/modules.h"

#include "daemon/core/scheduler.h"
#include "daemon/model/model.h"
#include "daemon/serve/http/http.h"
#include "daemon/serve/notify.h"
#include "daemon/serve/server.h"
#include "daemon/serve/summary.h"
#include "daemon/source/harvest.h"
#include "daemon/source/system_dir.h"
#include "daemon/trace/trace.h"

/* The harvest is the first whose start() does anything. */
static const struct module *const modules[] = {
	&system_dir_module, &scheduler_module, &model_module,	&harvest_module, &trace_module,
	&server_module,	    &http_module,      &summary_module, &notify_module,
};

#define N_MODULES (sizeof(modules) / sizeof(modules[0]))

int modules_start(struct daemon *daemon)
{
	for (; daemon->n_created < N_MODULES; daemon->n_created++) {
		const struct module *module = modules[daemon->n_created];
		int r = module->create ? module->create(daemon) : 0;

		if (r < 0)
			return r;
	}
	for (; daemon->n_started < N_MODULES; daemon->n_started++) {
		const struct module *module = modules[daemon->n_started];
		int r = module->start ? module->start(daemon) : 0;

		if (r < 0)
			return r;
	}
	return 0;
}

void modules_stop(struct daemon *daemon)
{
	while (daemon->n_started > 0) {
		const struct module *module = modules[--daemon->n_started];

		if (module->stop)
			module->stop(daemon);
	}
	while (daemon->n_created > 0) {
		const struct module *module = modules[--daemon->n_created];

		if (module->destroy)
			module->destroy(daemon);
	}
}

void modules_reload(struct daemon *daemon)
{
	for (size_t i = 0; i < daemon->n_started; i++)
		if (modules[i]->reload)
			modules[i]->reload(daemon);
}

void daemon_tend(struct daemon *daemon)
{
	for (size_t i = 0; i < daemon->n_started; i++)
		if (modules[i]->tend)
			modules[i]->tend(daemon);
}

void daemon_emit_status(struct daemon *daemon, const struct caller *caller, struct emit *out)
{
	for (size_t i = 0; i < daemon->n_started; i++)
		if (modules[i]->status)
			modules[i]->status(daemon, caller, out);
}
