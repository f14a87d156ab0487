/* daemon/core/scheduler.c: shares the event loop between long tasks. */
#include "daemon/core/scheduler.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>

/* The most that is done before the event loop is given back, but for the last step's overrun. */
#define TURN_NS 400000

struct scheduler {
	struct event *event;
	bool is_running;
	TAILQ_HEAD(, task) line; /* Each user's first task. */
};

static struct task *first_task_of(const struct scheduler *scheduler, uid_t uid)
{
	struct task *task;

	TAILQ_FOREACH(task, &scheduler->line, place)
		if (task->uid == uid)
			break;
	return task;
}

void task_wake(struct scheduler *scheduler, struct task *task)
{
	struct task *first;

	if (task->is_awake)
		return;
	first = first_task_of(scheduler, task->uid);
	task->is_awake = true;
	task->is_first = !first;
	task->next = first ? first : task;
	task->previous = first ? first->previous : task;
	task->next->previous = task->previous->next = task;
	if (!first)
		TAILQ_INSERT_TAIL(&scheduler->line, task, place);
	if (!scheduler->is_running)
		event_active(scheduler->event, EV_TIMEOUT, 0);
}

void task_cancel(struct scheduler *scheduler, struct task *task)
{
	if (!task->is_awake)
		return;
	task->is_awake = false;
	task->previous->next = task->next;
	task->next->previous = task->previous;
	if (!task->is_first)
		return;
	TAILQ_REMOVE(&scheduler->line, task, place);
	if (task->next != task) {
		task->next->is_first = true;
		TAILQ_INSERT_TAIL(&scheduler->line, task->next, place);
	}
}

static void on_turn(evutil_socket_t fd, short what, void *context)
{
	static const struct timeval at_once = { 0 };
	struct scheduler *scheduler = context;
	uint64_t now = daemon_now(), end = now + TURN_NS;

	(void)fd, (void)what;
	scheduler->is_running = true;
	for (; now < end && !TAILQ_EMPTY(&scheduler->line); now = daemon_now()) {
		struct task *task = TAILQ_FIRST(&scheduler->line);

		task_cancel(scheduler, task);
		task->run(task->context, now + TURN_NS);
	}
	scheduler->is_running = false;
	/* A timer, unlike an active event, lets the loop poll its descriptors first. */
	if (!TAILQ_EMPTY(&scheduler->line))
		(void)evtimer_add(scheduler->event, &at_once);
}

struct scheduler *scheduler_new(struct event_base *base)
{
	struct scheduler *scheduler = calloc(1, sizeof(*scheduler));

	if (scheduler)
		scheduler->event = evtimer_new(base, on_turn, scheduler);
	if (!scheduler || !scheduler->event) {
		free(scheduler);
		return NULL;
	}
	TAILQ_INIT(&scheduler->line);
	return scheduler;
}

void scheduler_free(struct scheduler *scheduler)
{
	if (scheduler)
		event_free(scheduler->event);
	free(scheduler);
}
