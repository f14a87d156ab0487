/*
 * daemon/source/cycle.c: one harvest after another.
 *
 *     begin: look for new segments, see who has died, flip the rest
 *     (the barrier, while the event loop goes on)
 *     drain: tick, take the banks, end the dead, publish, answer those who wait
 *
 * A slot that is held in mid-write is left. While a request waits for it, it is looked at again.
 * Where many new clients have much to tell, some are put off to the harvests that follow at once.
 */
#include "base/sys.h"
#include "daemon/source/internal.h"
#include "daemon/store/fault.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/param.h>
#include <time.h>

/* inotify tells of a death at once, so asking is only a safeguard; unless the file has no name. */
#define LIFE_CHECK_EVERY (UINT64_C(1) << 34) /* 17 s */
#define LIFE_CHECK_UNNAMED (UINT64_C(1) << 29)
#define LIFE_CHECKS_ON_REQUEST 256
#define LOOK_AGAIN_FIRST NS_PER_MS
#define LOOK_AGAIN_MOST (8 * NS_PER_MS)
#define LATE (20 * NS_PER_MS)
#define LAST_HARVESTS_MOST 256
/* Series and cells that one harvest sets up, in some 20 ms, before it puts new clients off. */
#define SETUP_AT_ONCE 8192

/* A timer that is always due would starve the socket if it came first. */
static void schedule(struct harvest *harvest, uint64_t delay)
{
	struct event *begin = harvest->cycle.begin;

	(void)event_del(begin);
	(void)event_priority_set(begin,
				 delay >= NS_PER_MS ? DAEMON_PRIORITY_TICK : DAEMON_PRIORITY_USUAL);
	daemon_set_timer(begin, delay);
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

	if (segment_dir_has_backlog(harvest->segment_dir) || harvest->cycle.put_off_in ||
	    fresh_demand(harvest).harvest)
		cycle_hurry(harvest);
	else if (!harvest->cycle.is_hurried)
		schedule(harvest, next > now ? next - now : 0);
}

/* Lets the model, the clients and the observers know where things stand, and answers requests. */
static void conclude(struct harvest *harvest)
{
	uint64_t behind_in = UINT64_MAX, overdue_at = UINT64_MAX, now = daemon_now();
	bool has_carried = false;
	struct open_segment *client;

	harvest->held = 0;
	TAILQ_FOREACH(client, &harvest->open.all, link) {
		harvest->held += client->held;
		has_carried |= client->has_carried;
		if (client->behind_in == 0)
			continue;
		behind_in = MIN(behind_in, client->behind_in);
		overdue_at = MIN(overdue_at, client->behind_since + HOLD_PATIENCE);
	}
	TELL_OBSERVERS(harvest, harvested, harvest->cycle.time,
		       harvest->held + (harvest->cycle.put_off_in != 0));
	if (harvest->cycle.is_stopping)
		return;
	fresh_answer(harvest,
		     harvest->cycle.put_off_in ? MIN(behind_in, harvest->cycle.put_off_in)
					       : behind_in,
		     has_carried);
	if (behind_in != UINT64_MAX && harvest->cycle.waits)
		daemon_set_timer(harvest->cycle.again,
				 MIN(harvest->cycle.patience, overdue_at - MIN(overdue_at, now)));
}

static void settle(struct harvest *harvest)
{
	struct open_segment *client;
	size_t all_eager = 0;

	journal_settle(&harvest->journal);
	TAILQ_FOREACH(client, &harvest->open.all, link)
		all_eager += client->record->eager;
	TAILQ_FOREACH(client, &harvest->open.all, link)
		if (client->is_announced)
			readings_publish(&client->readings, &harvest->journal, client->record,
					 &all_eager, harvest->cycle.time);
}

static void on_again(evutil_socket_t fd, short what, void *context)
{
	struct harvest *harvest = context;
	uint64_t now = daemon_now();
	struct open_segment *client, *next;

	(void)fd;
	(void)what;
	for (client = TAILQ_FIRST(&harvest->open.all); client; client = next) {
		next = TAILQ_NEXT(client, link);
		if (client->behind_in == 0)
			continue;
		client_check_life(client, now);
		(void)client_drain(client, now);
	}
	settle(harvest);
	harvest->cycle.patience = MIN(2 * harvest->cycle.patience, LOOK_AGAIN_MOST);
	conclude(harvest);
	schedule_next(harvest);
	harvest->health.busy_ns += daemon_now() - now;
}

static void put_off(struct harvest *harvest, struct open_segment *client)
{
	if (!client->put_off_in)
		client->put_off_in = harvest->cycle.number;
	if (!harvest->cycle.put_off_in || client->put_off_in < harvest->cycle.put_off_in)
		harvest->cycle.put_off_in = client->put_off_in;
}

/* Oldest first, so that a process that has called exec() has ended before its successor appears. */
static void drain_clients(struct harvest *harvest, uint64_t now)
{
	struct open_segment *client, *next;

	harvest->cycle.setup = 0;
	harvest->cycle.put_off_in = 0;
	for (client = TAILQ_FIRST(&harvest->open.all); client; client = next) {
		next = TAILQ_NEXT(client, link);
		if (client->harvest_number != harvest->cycle.number ||
		    !(client->has_news || client->is_dead || client->held > 0))
			continue;
		if (harvest->cycle.setup >= SETUP_AT_ONCE && !harvest->cycle.is_stopping &&
		    client_can_wait(client, now))
			put_off(harvest, client);
		else
			(void)client_drain(client, now);
	}
}

static void drain(void *context)
{
	struct harvest *harvest = context;
	uint64_t now = daemon_now(), work;
	size_t counted = harvest->open.n_counted;

	fault_point("barrier-passed");
	journal_tick(&harvest->journal, harvest->cycle.time, harvest->cycle.wall);
	open_segments_end_orphans(harvest);
	drain_clients(harvest, now);
	threads_read(harvest, fresh_demand(harvest).threads);
	settle(harvest);
	if (harvest->open.n_counted < counted)
		segment_dir_retry(harvest->segment_dir);
	harvest->cycle.is_running = false;
	harvest->cycle.patience = LOOK_AGAIN_FIRST;
	harvest->health.harvests++;
	work = daemon_now() - now;
	harvest->health.busy_ns += work;
	conclude(harvest);
	if (harvest->cycle.is_stopping)
		return;
	checkpointer_step(harvest->checkpointer, work);
	schedule_next(harvest);
}

static void note_tick(struct harvest *harvest, uint64_t now)
{
	uint64_t tick = harvest->core->config.daemon.tick, due = harvest->cycle.next_tick;

	/* One that a request has brought forward does the tick's work, and so puts it off. */
	if (harvest->cycle.is_hurried && now < due) {
		harvest->cycle.next_tick = now + tick;
		return;
	}
	harvest->health.ticks++;
	if (tick > 0 && now > due && harvest->cycle.number > 1) {
		harvest->health.late_max_ns = MAX(harvest->health.late_max_ns, now - due);
		harvest->health.ticks_late += now - due > LATE;
	}
	harvest->cycle.next_tick = due + tick > now ? due + tick : now + tick;
}

static bool life_is_in_doubt(const struct open_segment *client, uint64_t now)
{
	/* The clients are spread over the interval, so that no tick has them all. */
	uint64_t every = client->entry ? LIFE_CHECK_EVERY : LIFE_CHECK_UNNAMED;
	uint64_t shift = client->shown.id % 64 * (every / 64);

	return client->closed_at || !client->is_announced || client->held > 0 ||
	       ((now + shift) ^ (client->alive_at + shift)) >= every;
}

static void begin(struct harvest *harvest)
{
	bool is_asked = harvest->cycle.waits || harvest->cycle.is_stopping, check_all;
	uint64_t now = daemon_now();
	struct open_segment *client;

	/* Read before looking for segments: one that is missed has nothing from before this. */
	harvest->cycle.time = now;
	harvest->cycle.wall = sys_clock(CLOCK_REALTIME);
	harvest->cycle.number++;
	harvest->cycle.is_running = true;
	(void)event_del(harvest->cycle.again);
	if (is_asked && run_dir_is_held(&harvest->run_dir))
		(void)segment_dir_open(harvest->segment_dir);
	fresh_begin(harvest, segment_dir_look(harvest->segment_dir));
	/* Only now, so that client_closed() can tell how late this harvest is. */
	note_tick(harvest, now);
	harvest->cycle.is_hurried = false;
	harvest->cycle.admitted = segment_dir_admit(harvest->segment_dir);
	harvest->open.n_new = 0;
	check_all = harvest->open.may_have_missed ||
		    (is_asked && harvest->open.n <= LIFE_CHECKS_ON_REQUEST);
	harvest->open.may_have_missed = false;
	TAILQ_FOREACH(client, &harvest->open.all, link) {
		client->harvest_number = harvest->cycle.number;
		if (check_all || life_is_in_doubt(client, now))
			client_check_life(client, now);
		else if (client->entry)
			client->quiet_at = now;
		barrier_flip(harvest->barrier, client);
	}
	fault_point("flipped");
	harvest->health.busy_ns += daemon_now() - now;
	if (!barrier_begin(harvest->barrier))
		drain(harvest);
}

static void on_begin(evutil_socket_t fd, short what, void *context)
{
	(void)fd;
	(void)what;
	begin(context);
}

int cycle_init(struct harvest *harvest)
{
	harvest->cycle.begin = evtimer_new(harvest->core->base, on_begin, harvest);
	harvest->cycle.again = evtimer_new(harvest->core->base, on_again, harvest);
	if (!harvest->cycle.begin || !harvest->cycle.again)
		return -ENOMEM;
	return barrier_new(harvest, drain, &harvest->barrier);
}

void cycle_done(struct harvest *harvest)
{
	while (harvest->cycle.waits)
		harvest_cancel(harvest->cycle.waits);
	barrier_free(harvest->barrier);
	if (harvest->cycle.begin)
		event_free(harvest->cycle.begin);
	if (harvest->cycle.again)
		event_free(harvest->cycle.again);
}

void cycle_start(struct harvest *harvest)
{
	harvest->cycle.next_tick = daemon_now();
	harvest->cycle.is_hurried = true;
	(void)event_priority_set(harvest->cycle.begin, DAEMON_PRIORITY_TICK);
	event_active(harvest->cycle.begin, EV_TIMEOUT, 0);
}

void cycle_reload(struct harvest *harvest)
{
	uint64_t latest = daemon_now() + harvest->core->config.daemon.tick;

	barrier_configure(harvest->barrier);
	harvest->cycle.next_tick = MIN(harvest->cycle.next_tick, latest);
	segment_dir_retry(harvest->segment_dir);
	cycle_hurry(harvest);
}

void cycle_stop(struct harvest *harvest)
{
	size_t n = 0;

	harvest->cycle.is_stopping = true;
	barrier_finish(harvest->barrier);
	do {
		begin(harvest);
		barrier_finish(harvest->barrier);
	} while (segment_dir_has_backlog(harvest->segment_dir) && ++n < LAST_HARVESTS_MOST);
}
