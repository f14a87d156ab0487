/*
 * daemon/source/cycle.c: one harvest after another.
 *
 * A harvest is one tick of the model. It visits each segment that had arrived when it began, oldest
 * first. After an outage that can take seconds, so it works in slices, with requests in between.
 */
#include "base/sys.h"
#include "daemon/source/internal.h"
#include "daemon/store/fault.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/param.h>
#include <time.h>

#define SLICE (100 * NS_PER_MS)
#define BETWEEN_SLICES (5 * NS_PER_MS)
#define LATE (20 * NS_PER_MS)
#define CLOCKS_APART 20000 /* ns */
#define CLOCK_TRIES 4
/* A request checks every client's life, and does not rely on inotify, if they are this few. */
#define LIFE_CHECKS_ON_REQUEST 256

/* A timer that is always due would starve the socket if it came first. */
static void schedule(struct harvest *harvest, uint64_t delay)
{
	struct event *timer = harvest->cycle.timer;

	(void)event_del(timer);
	(void)event_priority_set(timer,
				 delay >= NS_PER_MS ? DAEMON_PRIORITY_TICK : DAEMON_PRIORITY_USUAL);
	daemon_set_timer(timer, delay);
}

void cycle_hurry(struct harvest *harvest)
{
	if (harvest->cycle.is_running || harvest->cycle.is_hurried)
		return;
	harvest->cycle.is_hurried = true;
	schedule(harvest, 0);
}

static void schedule_next(struct harvest *harvest)
{
	uint64_t now = daemon_now(), next = harvest->cycle.next_tick;

	if (harvest->cycle.waits || !open_segments_has_room(harvest))
		cycle_hurry(harvest);
	else if (!harvest->cycle.is_hurried)
		schedule(harvest, next > now ? next - now : 0);
}

static void count_tick(struct harvest *harvest, uint64_t now, uint64_t wall)
{
	uint64_t tick = harvest->core->config.daemon.tick, due = harvest->cycle.next_tick;
	uint64_t next = now + tick, next_second = now + NS_PER_S - wall % NS_PER_S;

	/* A harvest that a request has brought forward does the tick's work, and so puts it off. */
	if (!harvest->cycle.is_hurried || now >= due) {
		uint64_t late = now > due && harvest->cycle.number > 1 ? now - due : 0;

		harvest->health.ticks++;
		harvest->health.ticks_late += late > LATE;
		harvest->health.late_max_ns = MAX(harvest->health.late_max_ns, late);
		next = due + tick > now ? due + tick : next;
	}
	/* History is kept by the wall clock's seconds, so a tick ends each of them. */
	if (tick <= NS_PER_S && next_second < next + tick / 2)
		next = next_second;
	harvest->cycle.next_tick = next;
	harvest->cycle.is_hurried = false;
}

/* The model dates everything by the difference of the two, so no preemption may come between. */
static uint64_t read_clocks(uint64_t *ret_wall)
{
	for (int tries = 1;; tries++) {
		uint64_t now = daemon_now();

		*ret_wall = sys_clock(CLOCK_REALTIME);
		if (daemon_now() - now < CLOCKS_APART || tries == CLOCK_TRIES)
			return now;
	}
}

static void begin_harvest(struct harvest *harvest)
{
	/* Read before looking for segments: one that is missed has nothing from before this. */
	uint64_t wall, now = read_clocks(&wall);
	bool is_asked = harvest->cycle.waits || harvest->cycle.is_stopping;

	if (is_asked && run_dir_is_held(&harvest->run_dir))
		(void)segment_dir_open(harvest->segment_dir);
	harvest->cycle.last_arrival = segment_dir_look(harvest->segment_dir);
	harvest->cycle.number++;
	harvest->cycle.time = now;
	harvest->cycle.next = TAILQ_FIRST(&harvest->open.all);
	harvest->cycle.held = 0;
	harvest->cycle.is_running = true;
	harvest->cycle.is_asked = is_asked;
	harvest->cycle.checks_all_lives = harvest->open.may_have_missed ||
					  (is_asked && harvest->open.n <= LIFE_CHECKS_ON_REQUEST);
	harvest->open.may_have_missed = false;
	/* Only after the look, so that segment_closed() could tell how late this harvest is. */
	count_tick(harvest, now, wall);
	os_round_begin(harvest, wall);
	journal_tick(&harvest->journal, now, wall);
	fault_point("harvest-begun");
}

static void publish_readings(struct harvest *harvest)
{
	struct open_segment *segment;
	size_t all_eager = 0;

	TAILQ_FOREACH(segment, &harvest->open.all, link)
		all_eager += segment->record->eager;
	TAILQ_FOREACH(segment, &harvest->open.all, link)
		if (segment->is_announced)
			readings_publish(&segment->readings, &harvest->journal, &all_eager,
					 harvest->cycle.time);
}

static void end_harvest(struct harvest *harvest)
{
	os_round_end(harvest);
	open_segments_end_orphans(harvest);
	threads_read(harvest, fresh_threads_since(harvest));
	journal_settle(&harvest->journal, true);
	publish_readings(harvest);
	harvest->cycle.is_running = false;
	harvest->health.harvests++;
	TELL_OBSERVERS(harvest, harvested, harvest->cycle.time, harvest->cycle.held);
}

static bool is_in_this_harvest(const struct harvest *harvest, const struct open_segment *segment)
{
	return segment && segment->arrival <= harvest->cycle.last_arrival;
}

/* Returns false if it stops before the last, and has arranged to be called again. */
static bool visit_segments(struct harvest *harvest, uint64_t now)
{
	uint64_t deadline = harvest->cycle.is_stopping ? UINT64_MAX : now + SLICE;

	while (now < deadline) {
		struct open_segment *segment = harvest->cycle.next;

		if (!segment &&
		    segment_dir_admit(harvest->segment_dir, harvest->cycle.last_arrival)) {
			now = daemon_now();
			continue;
		}
		if (!is_in_this_harvest(harvest, segment))
			return true;
		if (segment->needs_pid_lookup) {
			pid_lookup_start(harvest->pid_lookup, segment);
			return false;
		}
		harvest->cycle.next = TAILQ_NEXT(segment, link);
		if (segment_harvest(segment, now))
			now = daemon_now();
	}
	schedule(harvest, BETWEEN_SLICES);
	return false;
}

static void run_slice(void *context)
{
	struct harvest *harvest = context;
	uint64_t began = daemon_now(), work;

	if (!harvest->cycle.is_running)
		begin_harvest(harvest);
	if (visit_segments(harvest, daemon_now()))
		end_harvest(harvest);
	else
		journal_settle(&harvest->journal, false);
	work = daemon_now() - began;
	harvest->health.busy_ns += work;
	if (harvest->cycle.is_stopping)
		return;
	if (!harvest->cycle.is_running) {
		fresh_answer(harvest);
		schedule_next(harvest);
	}
	checkpointer_step(harvest->checkpointer, work);
}

uint32_t harvest_unread(const struct harvest *harvest)
{
	uint32_t n = 0;

	if (!harvest->cycle.is_running)
		return 0;
	for (const struct open_segment *segment = harvest->cycle.next;
	     is_in_this_harvest(harvest, segment); segment = TAILQ_NEXT(segment, link))
		n++;
	return n + segment_dir_queued(harvest->segment_dir, harvest->cycle.last_arrival);
}

static void on_timer(evutil_socket_t fd, short what, void *harvest)
{
	(void)fd, (void)what;
	run_slice(harvest);
}

int cycle_init(struct harvest *harvest)
{
	harvest->cycle.timer = evtimer_new(harvest->core->base, on_timer, harvest);
	return harvest->cycle.timer ? pid_lookup_new(harvest, run_slice, &harvest->pid_lookup)
				    : -ENOMEM;
}

void cycle_done(struct harvest *harvest)
{
	while (harvest->cycle.waits)
		harvest_cancel(harvest->cycle.waits);
	pid_lookup_free(harvest->pid_lookup);
	if (harvest->cycle.timer)
		event_free(harvest->cycle.timer);
}

void cycle_start(struct harvest *harvest)
{
	harvest->cycle.next_tick = daemon_now();
	harvest->cycle.is_hurried = true;
	(void)event_priority_set(harvest->cycle.timer, DAEMON_PRIORITY_TICK);
	event_active(harvest->cycle.timer, EV_TIMEOUT, 0);
}

void cycle_reload(struct harvest *harvest)
{
	segment_dir_retry(harvest->segment_dir);
	harvest->cycle.next_tick =
		MIN(harvest->cycle.next_tick, daemon_now() + harvest->core->config.daemon.tick);
	cycle_hurry(harvest);
}

void cycle_stop(struct harvest *harvest)
{
	uint64_t last = harvest->cycle.number + 1;

	harvest->cycle.is_stopping = true;
	pid_lookup_finish(harvest->pid_lookup);
	while (harvest->cycle.is_running || harvest->cycle.number < last) {
		run_slice(harvest);
		pid_lookup_finish(harvest->pid_lookup);
	}
}
