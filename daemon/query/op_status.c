/* The op `status`. */
#include <config.h>

#include "daemon/core/drops.h"
#include "daemon/model/app.h"
#include "daemon/query/identity.h"
#include "daemon/query/op.h"

#include <unistd.h>

static void emit_apps(const struct model *model, const struct caller *caller, struct emit *out)
{
	uint64_t processes = 0, series = 0, bytes = 0;
	const struct user *user;

	emit_list(out, "apps");
	for (const struct app *app = app_seek(model, ""); app; app = app_next(app)) {
		struct row_owner owner = row_owner_of(&app->owner);

		if (!caller_sees_unit(caller, app->user->uid, app->systemd_unit))
			continue;
		processes += app->n_processes;
		series += app->n_series;
		emit_object(out, NULL);
		row_owner_emit(&owner, out);
		emit_uint(out, "processes", app->n_processes);
		emit_uint(out, "series", app->n_series);
		drops_emit_app(model->drops, app->user->uid, app->owner.name, out);
		emit_end(out);
	}
	emit_end(out);
	LIST_FOREACH(user, &model->all_users, sibling)
		bytes += caller_sees(caller, user->uid) ? user->bytes : 0;
	emit_uint(out, "clients", processes);
	emit_uint(out, "series", series);
	emit_uint(out, "reserved_bytes", bytes);
}

static void tail(struct op_call *call, struct emit *out)
{
	struct core *core = call->backend->core;
	uint64_t uptime_ms = (call->now - core->started) / 1000000;

	emit_string(out, "version", PACKAGE_VERSION);
	emit_real(out, "uptime", (double)uptime_ms / 1000);
	emit_int(out, "pid", getpid());
	emit_string(out, "dir", core->dir.path);
	emit_string(out, "state_dir", core->state_dir);
	emit_uint(out, "tick_ns", core->config.daemon.tick);
	emit_bool(out, "sees_all", call->caller.sees_all);
	emit_string(out, "admin_group", core->config.daemon.admin_group);
	emit_apps(call->backend->model, &call->caller, out);
	core_emit_status(core, &call->caller, out);
	config_emit_limits(&core->config, out);
	drops_emit(core->drops, &call->caller, out);
}

const struct op op_status = { .name = "status", .keys = "", .tail = tail };
