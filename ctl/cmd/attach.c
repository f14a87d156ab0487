/* ctl/cmd/attach.c: statctl attach, which measures a running process from outside. */
#include "base/units.h"
#include "ctl/cli/text.h"
#include "ctl/cmd/attach_session.h"
#include "ctl/cmd/commands.h"
#include "ctl/profile/profiler.h"
#include "runtimes/attachment.h"
#include "runtimes/erlang.h"
#include "runtimes/hotspot_attach.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define ENDING_MS 500

static int measure(const struct bridge_session *session, struct target *target,
		   struct attachment_options options)
{
	struct attachment *attachment = attachment_new(target, options);
	int status = 0;
	int64_t wait;

	while ((wait = attachment_step(attachment)) >= 0 &&
	       bridge_session_wait(session, target, -1, wait))
		continue;
	/* A process that is ending stops answering a little before it has gone. */
	if (wait < 0)
		(void)poll(&(struct pollfd){ .fd = target->pidfd, .events = POLLIN }, 1, ENDING_MS);
	if (wait < 0 && target_is_alive(target))
		status = fail("process %d: %s", target->pid, target->why);
	if (attachment_end(attachment) < 0 && status == 0 && target_is_alive(target))
		status = fail("process %d: %s", target->pid, target->why);
	return status;
}

static int claim(const struct bridge_session *session, const struct target *target)
{
	int status =
		hotspot_is_loaded(target) ? bridge_session_claim(session, target, "pauses") : 0;

	return status ?: bridge_session_claim(session, target, "states");
}

static int measure_and_profile(const struct bridge_session *session, struct target *target,
			       struct attachment_options options)
{
	const struct invocation *invocation = session->invocation;
	bool profiles = option_given(invocation, "profile"), is_client, adds_nothing;
	struct own_segment_search search = { .dir = session->dir,
					     .app = option_given(invocation, "app") ? session->app
										    : NULL };
	struct profiler *profiler;
	int status = 0;

	options.own_segment = search;
	is_client = own_segment_find(&search, target);
	adds_nothing = is_client && !options.node && !hotspot_is_loaded(target);
	if ((adds_nothing && !profiles) || (is_client && options.node))
		return fail(
			"process %d is a client, and gives its threads' states itself\n"
			"'statctl states --pid %d --by thread' shows them; with --app and a new "
			"name, attach keeps its own apart",
			target->pid, target->pid);
	profiler = profiles ? profiler_start(session->dir, target->pid) : NULL;
	if (adds_nothing)
		while (bridge_session_wait(session, target, -1, NS_PER_SECOND))
			continue;
	else
		status = claim(session, target)
				 ?: bridge_session_write_for(session, target->pid)
				 ?: measure(session, target, options);
	profiler_finish(profiler);
	return status;
}

static int attach(const struct invocation *invocation, struct target *target)
{
	struct attachment_options options = { .node = option_value(invocation, "node"),
					      .no_safepoints =
						      option_given(invocation, "no-safepoints"),
					      .tell = notice };
	char *name = target_name(target);
	struct bridge_session session;
	int status = 0;

	if (!target_is_alive(target))
		status = fail("process %d has ended", target->pid);
	else if (faccessat(target->dir, "schedstat", R_OK, 0) < 0)
		status = fail(
			"cannot read /proc/%d/schedstat: %m; the kernel needs CONFIG_SCHED_INFO",
			target->pid);
	else if (options.no_safepoints && strcmp(name, "java") != 0 && !hotspot_is_loaded(target))
		status = fail_usage(invocation, "--no-safepoints is for a JVM, and %s is none",
				    name);
	else if (!options.node && erlang_is_emulator(target))
		notice("this is an Erlang node; --node NAME would give its microstates");
	if (status == 0) {
		status = bridge_session_start(&session, invocation, name);
		status = bridge_session_end(
			&session, status ?: measure_and_profile(&session, target, options));
	}
	free(name);
	return status;
}

static int run_attach(const struct invocation *invocation)
{
	struct target target;
	int64_t pid;
	int status;

	if (units_parse_integer(invocation->args[0], &pid) < 0 || pid < 1 || pid > INT32_MAX)
		return fail_usage(invocation, "expected the number of a process, not '%s'",
				  invocation->args[0]);
	status = target_open(&target, (pid_t)pid) < 0 ? fail("%s", target.why)
						      : attach(invocation, &target);
	target_close(&target);
	return status;
}

static const struct command_option options[] = {
	{ "for", 0, "TIME", "Stop after this long (default: when the process ends)" },
	{ "app", 0, "NAME", "The app's name in the figures (default: the program's)" },
	{ "node", 0, "NAME", "The name of the Erlang node that the process is" },
	{ "no-safepoints", 0, NULL, "Leave out a JVM's safepoints" },
	{ "profile", 0, NULL, PROFILE_HELP },
	{ 0 },
};

static const struct option_rule rules[] = { RULE_ONLY_ONE("node no-safepoints"), { 0 } };

const struct command command_attach = {
	.name = "attach",
	.usage = "PID",
	.summary = "Measure a running JVM, Erlang node or any process",
	.description = "Measures a program that does not use libstatclient, until it ends or "
		       "Ctrl-C. Any process "
		       "gives its threads' time running, runnable and sleeping. A HotSpot JVM, 11 "
		       "or later, also "
		       "gives its pauses, safepoints, stalls and heap, and an Erlang node its "
		       "microstates.\n"
		       "The figures go to the running daemon, under the program's name and pid. "
		       "With no daemon, "
		       "there is a report at the end. For the pauses of Go and Node, see 'statctl "
		       "follow'.\n",
	.examples = "statctl attach 4711 --for 30s\n"
		    "statctl attach 4712 --node rabbit --app rabbitmq\n",
	.options = options,
	.rules = rules,
	.min_args = 1,
	.max_args = 1,
	.run = run_attach,
};
