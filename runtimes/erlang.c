/*
 * runtimes/erlang.c: records an Erlang node's microstates, by thread.
 *
 * It takes the differences of the node's counters, and never resets them: others may be reading
 * too.
 */
#include "runtimes/erlang.h"

#include "base/memory.h"
#include "base/units.h"
#include "libclient/statclient.h"
#include "runtimes/thread_states.h"

#include <config.h>
#include <stdio.h>
#include <stdlib.h>

bool erlang_is_emulator(const struct target *target)
{
	char *name = target_program(target);
	bool is_emulator = strncmp(name, "beam", 4) == 0;

	free(name);
	return is_emulator;
}

#if HAVE_EI

#include "runtimes/erlang_node.h"

#define STATES_MAX 32
#define WORD_SIZE 32

/*
 * Gives the ticks in a second, 0 if the node is another process, or -1 if it has a reader already.
 * A process is left there to put the flag back, which it does even if we are killed.
 */
static const char start_text[] =
	"case {os:getpid(), whereis(statctl_attach)} of"
	"  {\"%d\", undefined} ->"
	"    Was = erlang:system_flag(microstate_accounting, true),"
	"    register(statctl_attach, spawn(fun() ->"
	"      catch monitor_node('%s', true),"
	"      receive _ -> Was orelse erlang:system_flag(microstate_accounting, false) end"
	"    end)),"
	"    erlang:convert_time_unit(1, second, perf_counter);"
	"  {\"%d\", _} -> -1;"
	"  _ -> 0 "
	"end.";
static const char stop_text[] = "Monitor = monitor(process, statctl_attach), statctl_attach ! stop,"
				"receive {'DOWN', Monitor, _, _, _} -> ok end.";

/* What the kernel calls each type of thread: up to OTP 25, and from 26. */
static const struct {
	const char *type, *suffix, *prefix;
} thread_names[] = {
	{ "scheduler", "scheduler", "erts_sched" },
	{ "dirty_cpu_scheduler", "dirty_cpu_scheduler", "erts_dcpus" },
	{ "dirty_io_scheduler", "dirty_io_scheduler", "erts_dios" },
	{ "aux", "aux", "erts_aux" },
	{ "poll", "poller", "erts_poll" },
	{ "async", NULL, "erts_async" },
};

struct erlang_thread {
	char type[WORD_SIZE];
	long id;
	pid_t tid;
	char name[TASK_NAME_SIZE];
	unsigned long long ticks[STATES_MAX];
};

struct erlang {
	struct erlang_node node;
	long long ticks_per_second;
	bool has_first_reading;
	struct buffer threads;
	struct {
		char name[WORD_SIZE];
		statd_state handle;
	} states[STATES_MAX];
	size_t n_states;
};

static void find_in_kernel(const struct erlang *erlang, struct erlang_thread *thread)
{
	char old_name[TASK_NAME_SIZE] = "", new_name[TASK_NAME_SIZE] = "";
	struct task_stat stat;

	for (size_t i = 0; i < sizeof(thread_names) / sizeof(*thread_names); i++) {
		if (strcmp(thread->type, thread_names[i].type) != 0)
			continue;
		if (thread_names[i].suffix)
			(void)snprintf(old_name, sizeof(old_name), "%ld_%s", thread->id,
				       thread_names[i].suffix);
		else
			(void)snprintf(old_name, sizeof(old_name), "async_%ld", thread->id + 1);
		(void)snprintf(new_name, sizeof(new_name), "%s_%ld", thread_names[i].prefix,
			       thread->id + !thread_names[i].suffix);
	}
	old_name[15] = new_name[15] = '\0'; /* The kernel keeps no more. */
	thread->tid = target_thread_named(erlang->node.target,
					  (const char *const[]){ old_name, new_name, NULL });
	if (thread->tid && target_thread_stat(erlang->node.target, thread->tid, &stat)) {
		memcpy(thread->name, stat.name, sizeof(stat.name));
	} else {
		thread->tid = TID_FIRST_INVENTED +
			      (pid_t)BUFFER_COUNT(&erlang->threads, struct erlang_thread);
		(void)snprintf(thread->name, sizeof(thread->name), "%s_%ld", thread->type,
			       thread->id);
	}
}

static struct erlang_thread *find_thread(struct erlang *erlang, const char *type, long id)
{
	size_t n = BUFFER_COUNT(&erlang->threads, struct erlang_thread);
	struct erlang_thread *threads = BUFFER_ITEMS(&erlang->threads, struct erlang_thread),
			     thread = { .id = id };

	for (size_t i = 0; i < n; i++)
		if (threads[i].id == id && strcmp(threads[i].type, type) == 0)
			return &threads[i];
	(void)snprintf(thread.type, sizeof(thread.type), "%.*s", WORD_SIZE - 1, type);
	find_in_kernel(erlang, &thread);
	(void)statd_bridge_thread(thread.tid, thread.name);
	statd_thread_set(thread.type, (int)id, NULL);
	buffer_add(&erlang->threads, &thread, sizeof(thread));
	return BUFFER_ITEMS(&erlang->threads, struct erlang_thread) + n;
}

/* STATES_MAX if there is no room for it. A special build of Erlang has 15. */
static size_t find_state(struct erlang *erlang, const char *name)
{
	size_t i = 0;

	while (i < erlang->n_states && strcmp(erlang->states[i].name, name) != 0)
		i++;
	if (i == erlang->n_states && i < STATES_MAX) {
		(void)snprintf(erlang->states[i].name, WORD_SIZE, "%.*s", WORD_SIZE - 1, name);
		erlang->states[erlang->n_states++].handle = statd_state_new(name);
	}
	return i;
}

/* #{State => Ticks}, or in a special build {Ticks, Entries}. */
static bool record_counters(struct erlang *erlang, struct erlang_thread *thread, const char *term,
			    int at)
{
	int n, arity;

	if (ei_decode_map_header(term, &at, &n) < 0)
		return false;
	(void)statd_bridge_thread(thread->tid, thread->name);
	while (n--) {
		unsigned long long ticks, passed;
		char name[MAXATOMLEN];
		size_t state;
		int value;

		if (ei_decode_atom(term, &at, name) < 0)
			return false;
		value = at;
		(void)ei_decode_tuple_header(term, &value, &arity);
		state = find_state(erlang, name);
		if (ei_decode_ulonglong(term, &value, &ticks) < 0 || ei_skip_term(term, &at) < 0 ||
		    state == STATES_MAX)
			return false;
		/* If it has fallen, someone has reset it. */
		passed = ticks >= thread->ticks[state] ? ticks - thread->ticks[state] : ticks;
		thread->ticks[state] = ticks;
		if (erlang->has_first_reading)
			statd_state_add(erlang->states[state].handle,
					(uint64_t)((double)passed * NS_PER_SECOND /
						   (double)erlang->ticks_per_second));
	}
	return true;
}

/* #{type => Type, id => Id, counters => Counters} */
static bool record_thread(struct erlang *erlang, const char *term, int *at)
{
	char key[MAXATOMLEN], type[MAXATOMLEN] = "";
	int n, counters = 0;
	long id = 0;

	if (ei_decode_map_header(term, at, &n) < 0)
		return false;
	while (n--) {
		int value;

		if (ei_decode_atom(term, at, key) < 0)
			return false;
		value = *at;
		if (strcmp(key, "type") == 0)
			(void)ei_decode_atom(term, &value, type);
		else if (strcmp(key, "id") == 0)
			(void)ei_decode_long(term, &value, &id);
		else if (strcmp(key, "counters") == 0)
			counters = value;
		if (ei_skip_term(term, at) < 0)
			return false;
	}
	return *type && counters &&
	       record_counters(erlang, find_thread(erlang, type, id), term, counters);
}

int erlang_record(struct erlang *erlang)
{
	int r = erlang_node_call(&erlang->node, "erlang", "statistics", "microstate_accounting"),
	    at = 0, n;
	const char *term = erlang->node.answer.buff;
	bool is_read;

	if (r < 0)
		return r == ERLANG_LATE ? 0 : r;
	is_read = ei_decode_list_header(term, &at, &n) == 0;
	while (is_read && n--)
		is_read = record_thread(erlang, term, &at);
	(void)statd_bridge_thread(0, NULL);
	erlang->has_first_reading = true;
	return is_read ? 0 : target_fail(erlang->node.target, "the node gave no microstates");
}

static int turn_on(struct erlang *erlang, const char *name)
{
	struct target *target = erlang->node.target;
	struct buffer text = { 0 };
	int r, at;

	buffer_add_format(&text, start_text, target->inner_pid, ei_thisnodename(&erlang->node.self),
			  target->inner_pid);
	r = erlang_node_eval(&erlang->node, text.data, &at);
	buffer_done(&text);
	if (r < 0)
		return r;
	(void)ei_decode_longlong(erlang->node.answer.buff, &at, &erlang->ticks_per_second);
	if (erlang->ticks_per_second < 0)
		return target_fail(target, "another statctl is attached to the node %s", name);
	if (erlang->ticks_per_second == 0)
		return target_fail(target, "the node %s is not process %d", name, target->pid);
	return erlang_record(erlang);
}

static void erlang_free(struct erlang *erlang)
{
	erlang_node_close(&erlang->node);
	buffer_done(&erlang->threads);
	free(erlang);
}

int erlang_start(struct target *target, const char *name, struct erlang **ret)
{
	struct erlang *erlang;

	if (strpbrk(name, "'\\"))
		return target_fail(target, "'%s' is no node's name", name);
	erlang = must(calloc(1, sizeof(*erlang)));
	if (erlang_node_open(&erlang->node, target, name) < 0 || turn_on(erlang, name) < 0) {
		erlang_free(erlang);
		return -1;
	}
	*ret = erlang;
	return 0;
}

int erlang_stop(struct erlang *erlang)
{
	int r = 0, at;

	if (!erlang)
		return 0;
	if (target_is_alive(erlang->node.target))
		r = erlang_record(erlang) ?: erlang_node_eval(&erlang->node, stop_text, &at);
	erlang_free(erlang);
	return r;
}

#else

int erlang_start(struct target *target, const char *name, struct erlang **ret)
{
	(void)name;
	(void)ret;
	return target_fail(target,
			   "this statctl was built without erl_interface, which --node needs");
}

int erlang_record(struct erlang *erlang)
{
	(void)erlang;
	return 0;
}

int erlang_stop(struct erlang *erlang)
{
	(void)erlang;
	return 0;
}

#endif
