/* runtimes/attachment.c: finds out what a process is, and reads each of its sources in turn. */
#include "runtimes/attachment.h"

#include "base/memory.h"
#include "base/units.h"
#include "runtimes/erlang.h"
#include "runtimes/hotspot_attach.h"
#include "runtimes/thread_states.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define STEP (100 * NS_PER_MS)
/* A program that has just started changes quickly, and may soon end. */
#define FIRST_STEP (10 * NS_PER_MS)
/* Each reading wakes every thread of the node. */
#define ERLANG_STEP (500 * NS_PER_MS)
/* Threads are read less often if that would take more than this share of a CPU. */
#define THREADS_CPU_SHARE 0.005
#define THREADS_STEP_MAX (10 * NS_PER_SECOND)
/* A JVM's thread has its name before the JVM can take a command. */
#define JVM_LOOKS_MAX 200
#define JVM_SEARCH_STEP NS_PER_SECOND

struct attachment {
	struct target *target;
	struct attachment_options options;
	struct thread_states *threads; /* NULL for a node, and for a client. */
	bool is_client;
	struct hotspot *hotspot;
	struct erlang *erlang;
	int jvm_looks_left;
	int64_t step, threads_cost, threads_due, erlang_due;
};

/* A thread's time is told in one set of states, so ours end where the program's own begin. */
static void yield_to_client(struct attachment *attachment)
{
	if (attachment->is_client ||
	    !own_segment_find(&attachment->options.own_segment, attachment->target))
		return;
	attachment->is_client = true;
	thread_states_free(attachment->threads);
	attachment->threads = NULL;
	if (!attachment->options.is_new)
		attachment->options.tell(
			"process %d is a client, so its threads have its own states",
			attachment->target->pid);
}

/* A node's child runs the emulator too, until its exec(). */
static bool may_be_node(const struct target *target)
{
	struct task_stat stat;
	struct target parent;
	bool is_child;

	if (!erlang_is_emulator(target) || !task_stat_read(target->dir, "stat", &stat))
		return false;
	is_child = target_open(&parent, stat.parent) == 0 && erlang_is_emulator(&parent);
	target_close(&parent);
	return !is_child;
}

struct attachment *attachment_new(struct target *target, struct attachment_options options)
{
	struct attachment *attachment = must(malloc(sizeof(*attachment)));

	*attachment = (struct attachment){ .target = target,
					   .options = options,
					   .hotspot = options.hotspot,
					   .jvm_looks_left = JVM_LOOKS_MAX,
					   .step = options.is_new ? FIRST_STEP : STEP };
	/* A program that becomes the node gets another attachment. */
	if (options.is_new && options.node && !may_be_node(target))
		attachment->options.node = NULL;
	if (!attachment->options.node)
		yield_to_client(attachment);
	if (!attachment->options.node && !attachment->is_client)
		attachment->threads = thread_states_new(target, options.counts_past);
	return attachment;
}

static void tell_warnings(const struct attachment *attachment)
{
	for (const char *text; (text = log_reader_next_warning(
					log_bridge_reader(hotspot_bridge(attachment->hotspot))));)
		attachment->options.tell("process %d: %s", attachment->target->pid, text);
}

static int try_jvm(struct attachment *attachment)
{
	struct target *target = attachment->target;
	enum hotspot_readiness readiness = hotspot_readiness(target);
	int r = HOTSPOT_TOO_OLD;

	if (readiness == HOTSPOT_ABSENT && --attachment->jvm_looks_left)
		return 0;
	attachment->jvm_looks_left = 0;
	/* It has the option, unless a later -Xlog:disable undid that. */
	if (attachment->hotspot && (hotspot_record(attachment->hotspot) < 0 ||
				    log_bridge_has_begun(hotspot_bridge(attachment->hotspot))))
		return 0;
	hotspot_free(attachment->hotspot);
	attachment->hotspot = NULL;
	if (readiness == HOTSPOT_ABSENT)
		(void)target_fail(target, "it has a JVM's threads, but is not certainly a HotSpot "
					  "that allows attaching");
	if (readiness == HOTSPOT_READY)
		r = hotspot_start(target,
				  (struct hotspot_options){ attachment->options.no_safepoints,
							    attachment->options.is_new },
				  &attachment->hotspot);
	if (r != HOTSPOT_TOO_OLD)
		return r;
	attachment->options.tell("process %d gives its threads' states, but no pauses: %s",
				 target->pid, target->why);
	return 0;
}

/* Asking after the threads are listed leaves out any that it started as a client. */
static void record_round(struct attachment *attachment)
{
	thread_states_list(attachment->threads);
	yield_to_client(attachment);
	if (attachment->threads)
		thread_states_record(attachment->threads);
}

static void record_threads(struct attachment *attachment, int64_t now)
{
	int64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID), cost, wait;

	record_round(attachment);
	cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
	/* A round that meets new threads costs more than the next will. */
	wait = (int64_t)((double)(cost < attachment->threads_cost ? cost
								  : attachment->threads_cost) /
			 THREADS_CPU_SHARE);
	attachment->threads_cost = cost;
	attachment->threads_due =
		attachment->step < STEP ? now
					: now + (wait < THREADS_STEP_MAX ? wait : THREADS_STEP_MAX);
}

static int record_erlang(struct attachment *attachment, int64_t now)
{
	struct target *target = attachment->target;

	if (attachment->erlang) {
		attachment->erlang_due = now + ERLANG_STEP;
		return erlang_record(attachment->erlang);
	}
	if (!erlang_is_emulator(target))
		return target_fail(target, "it is no Erlang node");
	if (erlang_start(target, attachment->options.node, &attachment->erlang) == 0)
		return 0;
	return attachment->options.is_new ? 0 : -1;
}

static bool has_jvm_thread(struct attachment *attachment, int64_t now)
{
	if (attachment->threads)
		return thread_states_has_name(attachment->threads, HOTSPOT_THREAD);
	if (!attachment->is_client || now < attachment->threads_due)
		return false;
	attachment->threads_due = now + JVM_SEARCH_STEP;
	return hotspot_is_loaded(attachment->target) &&
	       target_thread_named(attachment->target,
				   (const char *const[]){ HOTSPOT_THREAD, NULL });
}

int64_t attachment_step(struct attachment *attachment)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC), step = attachment->step;
	int r = 0;

	if (attachment->threads && now >= attachment->threads_due)
		record_threads(attachment, now);
	if (attachment->jvm_looks_left && has_jvm_thread(attachment, now))
		r = try_jvm(attachment);
	if (r == 0 && attachment->hotspot) {
		r = hotspot_record(attachment->hotspot);
		tell_warnings(attachment);
	}
	if (r == 0 && attachment->options.node && now >= attachment->erlang_due)
		r = record_erlang(attachment, now);
	attachment->step = step + step / 4 < STEP ? step + step / 4 : STEP;
	return r < 0 ? r : step;
}

int attachment_end(struct attachment *attachment)
{
	int r = 0;

	if (attachment->threads)
		record_round(attachment);
	thread_states_free(attachment->threads);
	if (attachment->hotspot) {
		r = hotspot_stop(attachment->hotspot);
		tell_warnings(attachment);
	}
	hotspot_free(attachment->hotspot);
	/* It was tried, and never reached. */
	if (attachment->options.node && !attachment->erlang)
		r = -1;
	r = erlang_stop(attachment->erlang) ?: r;
	free(attachment);
	return r;
}
