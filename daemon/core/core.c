/* daemon/core/core.c: starts, reloads and stops the modules. */
#include "daemon/core/core.h"

#include "base/sys.h"

#include <assert.h>
#include <event2/event.h>
#include <malloc.h>
#include <stdlib.h>
#include <time.h>

void core_add(struct core *core, const struct module *steps, void *self)
{
	assert(core->n_modules < CORE_MODULES_MAX);
	core->modules[core->n_modules].steps = steps;
	core->modules[core->n_modules++].self = self;
}

int core_start(struct core *core)
{
	for (; core->n_started < core->n_modules; core->n_started++) {
		const struct module *steps = core->modules[core->n_started].steps;
		int r = steps->start ? steps->start(core->modules[core->n_started].self) : 0;

		if (r < 0)
			return r;
	}
	return 0;
}

void core_reload(struct core *core)
{
	for (size_t i = 0; i < core->n_started; i++)
		if (core->modules[i].steps->reload)
			core->modules[i].steps->reload(core->modules[i].self);
}

void core_maintain(struct core *core)
{
	for (size_t i = 0; i < core->n_started; i++)
		if (core->modules[i].steps->maintain)
			core->modules[i].steps->maintain(core->modules[i].self);
}

void core_emit_status(struct core *core, const struct caller *caller, struct emit *out)
{
	for (size_t i = 0; i < core->n_started; i++)
		if (core->modules[i].steps->status)
			core->modules[i].steps->status(core->modules[i].self, caller, out);
}

void core_quit(struct core *core, int status)
{
	if (core->exit_status == EXIT_SUCCESS)
		core->exit_status = status;
	(void)event_base_loopbreak(core->base);
}

void core_stop(struct core *core)
{
	while (core->n_started > 0) {
		size_t i = --core->n_started;

		if (core->modules[i].steps->stop)
			core->modules[i].steps->stop(core->modules[i].self);
	}
	while (core->n_modules > 0) {
		size_t i = --core->n_modules;

		if (core->modules[i].steps->destroy)
			core->modules[i].steps->destroy(core->modules[i].self);
	}
}

uint64_t daemon_now(void)
{
	return sys_clock(CLOCK_MONOTONIC);
}

int daemon_set_timer(struct event *timer, uint64_t ns)
{
	uint64_t us = ns / 1000 + (ns % 1000 != 0);

	return event_add(timer,
			 &(struct timeval){ (time_t)(us / 1000000), (suseconds_t)(us % 1000000) });
}

void daemon_trim_heap(void)
{
#ifdef __GLIBC__
	(void)malloc_trim(0);
#endif
}
