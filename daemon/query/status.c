#include <config.h>

#include "daemon/query/status.h"

#include "daemon/core/drops.h"
#include "daemon/query/op.h"

#include <unistd.h>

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
	core_emit_status(core, &call->caller, out);
	config_emit_limits(&core->config, out);
	drops_emit(core->drops, &call->caller, out);
}

const struct op op_status = { .name = "status", .keys = "", .tail = tail };
