/* The op `status`, and the same facts as structures. */
#include "daemon/query/op_status.h"

#include "daemon/core/drops.h"
#include "daemon/model/app.h"
#include "daemon/query/select.h"
#include "daemon/trace/trace.h"

#include <config.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define APPS_AT_ONCE 64

static bool next_app(struct selection *selection, struct app_row *ret)
{
	const struct app *app = selection_next_app(selection);

	if (!app)
		return false;
	*ret = (struct app_row){ .owner = selection_owner(selection, &app->owner) };
	for (; app; app = selection_sibling(selection, app)) {
		ret->processes += app->n_processes;
		ret->series += app->n_series;
	}
	return true;
}

static int apps_open(struct op_call *call)
{
	struct selection *selection = malloc(sizeof(*selection));

	if (!selection)
		return -ENOMEM;
	selection_init(selection, call->backend->model, call->request, call->caller, TIER_APP);
	call->cursor = selection;
	return 0;
}

static int apps_rows(struct op_call *call)
{
	struct app_row row;

	for (int i = 0; i < APPS_AT_ONCE; i++) {
		if (!next_app(call->cursor, &row))
			return 0;
		op_yield(call, &row);
	}
	return 1;
}

static void apps_close(struct op_call *call)
{
	selection_done(call->cursor);
	free(call->cursor);
}

const struct op op_apps = {
	.name = "apps", .open = apps_open, .rows = apps_rows, .close = apps_close
};

static void count_drop(void *dropped, const char *cause, uint64_t count)
{
	(void)cause;
	*(uint64_t *)dropped += count;
}

static double uptime_of(const struct core *core)
{
	uint64_t ms = (daemon_now() - core->started) / NS_PER_MS;

	return (double)ms / 1000;
}

struct health health_of(const struct backend *backend, const struct caller *caller)
{
	const struct drops *drops = backend->core->drops;
	struct health health = {
		.uptime = uptime_of(backend->core),
		.problems = drops_count_problems(drops, caller),
		.warnings = drops_count_warnings(drops),
		.disabling_rules = trace_count_disabling(backend->trace, caller),
		.harvest = harvest_health(backend->harvest),
	};

	for (const struct app *app = app_seek(backend->model, ""); app; app = app_next(app)) {
		if (caller_sees_unit(caller, app->user->uid, app->systemd_unit)) {
			health.clients += app->n_processes;
			health.series += app->n_series;
		}
	}
	drops_each_total(drops, caller, count_drop, &health.dropped);
	return health;
}

static void emit_drop(void *out, const char *cause, uint64_t count)
{
	emit_uint(out, cause, count);
}

static void emit_apps(const struct op_call *call, struct emit *out)
{
	static const struct request everything;
	uint64_t processes = 0, series = 0;
	struct selection selection;
	struct app_row row;

	selection_init(&selection, call->backend->model, &everything, call->caller, TIER_APP);
	emit_list(out, "apps");
	while (next_app(&selection, &row)) {
		processes += row.processes;
		series += row.series;
		emit_object(out, NULL);
		row_owner_emit(&row.owner, out);
		emit_uint(out, "processes", row.processes);
		emit_uint(out, "series", row.series);
		emit_object(out, "dropped");
		drops_each_of_app(call->backend->core->drops, &call->caller, row.owner.uid,
				  row.owner.app, emit_drop, out);
		emit_end(out);
		emit_end(out);
	}
	emit_end(out);
	selection_done(&selection);
	emit_uint(out, "clients", processes);
	emit_uint(out, "series", series);
}

static uint64_t reserved_bytes(const struct op_call *call)
{
	const struct user *user;
	uint64_t bytes = 0;

	LIST_FOREACH(user, &call->backend->model->all_users, sibling)
		bytes += caller_sees(&call->caller, user->uid) ? user->bytes : 0;
	return bytes;
}

static void status_tail(struct op_call *call, struct emit *out)
{
	struct core *core = call->backend->core;

	emit_string(out, "version", PACKAGE_VERSION);
	emit_real(out, "uptime", uptime_of(core));
	emit_int(out, "pid", getpid());
	emit_string(out, "dir", core->dir.path);
	emit_string(out, "state_dir", core->state_dir);
	emit_uint(out, "tick_ns", core->config.daemon.tick);
	emit_bool(out, "sees_all", call->caller.sees_all);
	emit_string(out, "admin_group", core->config.daemon.admin_group);
	emit_apps(call, out);
	emit_uint(out, "reserved_bytes", reserved_bytes(call));
	core_emit_status(core, &call->caller, out);
	config_emit_limits(&core->config, out);
	drops_emit(core->drops, &call->caller, out);
}

const struct op op_status = { .name = "status", .keys = "", .tail = status_tail };
