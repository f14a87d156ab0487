#include <config.h>

#include "daemon/query/status.h"

#include "daemon/core/drops.h"
#include "daemon/daemon.h"

#include <unistd.h>

static void tail(struct op_call *call, struct emit *out)
{
	struct daemon *daemon = call->daemon;
	uint64_t uptime_ms = (call->now - daemon->started) / 1000000;

	emit_string(out, "version", PACKAGE_VERSION);
	emit_real(out, "uptime", (double)uptime_ms / 1000);
	emit_int(out, "pid", getpid());
	emit_string(out, "dir", daemon->dir.path);
	emit_string(out, "state_dir", daemon->state_dir);
	emit_uint(out, "tick_ns", daemon->config.daemon.tick);
	emit_bool(out, "sees_all", call->caller.sees_all);
	daemon_emit_status(daemon, &call->caller, out);
	config_emit_limits(&daemon->config, out);
	drops_emit(daemon->drops, &call->caller, out);
}

const struct op op_status = { .name = "status", .keys = "", .tail = tail };
