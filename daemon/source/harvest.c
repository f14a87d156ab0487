#include "daemon/source/harvest.h"

#include "base/sys.h"
#include "daemon/core/drops.h"
#include "daemon/core/log.h"
#include "daemon/source/internal.h"

#include <assert.h>
#include <errno.h>
#include <event2/event.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#define TEND_EVERY NS_PER_S
/* Whoever is removing the directory gets this long to finish, before it is made again. */
#define RESTORE_AFTER (200 * NS_PER_MS)

void harvest_keep(struct harvest *harvest, enum harvest_part_id id, const struct harvest_part *part)
{
	harvest->ledger.parts[id] = *part;
}

void harvest_observe(struct harvest *harvest, const struct harvest_observer *observer)
{
	assert(harvest->n_observers < HARVEST_OBSERVERS);
	harvest->observers[harvest->n_observers++] = *observer;
}

uint64_t harvest_record(struct harvest *harvest, enum harvest_part_id id,
			const struct encoder *command)
{
	uint64_t now = daemon_now();
	struct client *client;

	ledger_command(&harvest->ledger, id, now, command);
	if (id == HARVEST_PART_MODEL)
		TAILQ_FOREACH(client, &harvest->roster.all, link)
			readings_stir(&client->readings, now);
	return now;
}

void harvest_set_rules_serial(struct harvest *harvest, uint64_t serial)
{
	struct client *client;

	harvest->rules_serial = serial;
	TAILQ_FOREACH(client, &harvest->roster.all, link)
		shm_reader_set_rules_serial(client->account->reader, serial);
}

static void tend_clock(struct harvest *harvest)
{
	int is_counter = sys_clock_is_counter();
	struct client *client;

	if (is_counter < 0 || is_counter == harvest->clock_is_counter)
		return;
	harvest->clock_is_counter = is_counter;
	TAILQ_FOREACH(client, &harvest->roster.all, link)
		shm_reader_set_clock_trusted(client->account->reader, is_counter);
}

/* Two daemons must never drain one segment, so this one steps back. */
static void yield_place(struct harvest *harvest)
{
	harvest->is_place_lost = true;
	(void)event_del(harvest->cycle.begin);
	core_quit(harvest->core, EXIT_FAILURE);
	log_line(LOG_LEVEL_ERROR, "%s was wiped, and another statd has taken it since",
		 harvest->core->dir.path);
}

static void restore_place(struct harvest *harvest)
{
	struct core *core = harvest->core;
	bool was_held = place_is_held(&harvest->place);
	int r = place_take(&harvest->place);

	if (r == -EBUSY) {
		yield_place(harvest);
		return;
	}
	if (r < 0) {
		drops_warn(core->drops, "directory", "%s", harvest->place.why);
		return;
	}
	if (!was_held)
		log_warning("%s was wiped, and has been made again", core->dir.path);
	if (!was_held && harvest->archive)
		archive_moved(harvest->archive);
	r = inbox_open(harvest->inbox);
	if (r < 0)
		drops_warn(core->drops, "directory",
			   "cannot open %s/" SHM_CLIENTS ": %s; no new client can be found",
			   core->dir.path, strerror(-r));
	else
		drops_warn_clear(core->drops, "directory");
	core_maintain(core);
}

static void on_tend(evutil_socket_t fd, short what, void *context)
{
	struct harvest *harvest = context;
	bool was_in_doubt = harvest->is_place_in_doubt;

	(void)fd;
	(void)what;
	harvest->is_place_in_doubt = false;
	if (place_is_held(&harvest->place) && inbox_open(harvest->inbox) == 0) {
		drops_warn_clear(harvest->core->drops, "directory");
		core_maintain(harvest->core);
		if (harvest->archive)
			archive_tend(harvest->archive);
		/* A long tick must not hold up the checkpoints. */
		if (harvest->archive && !harvest->cycle.is_running)
			archive_step(harvest->archive, daemon_now(), 0);
	} else if (was_in_doubt) {
		restore_place(harvest);
	} else {
		harvest->is_place_in_doubt = true;
	}
	tend_clock(harvest);
	roster_tend(harvest);
	inbox_tend(harvest->inbox, daemon_now());
	daemon_set_timer(harvest->tend, harvest->is_place_in_doubt ? RESTORE_AFTER : TEND_EVERY);
}

static void destroy(void *self)
{
	struct harvest *harvest = self;

	cycle_done(harvest);
	archive_free(harvest->archive);
	inbox_free(harvest->inbox);
	roster_done(harvest);
	ledger_done(&harvest->ledger);
	proc_close(&harvest->proc);
	place_done(&harvest->place);
	if (harvest->tend)
		event_free(harvest->tend);
	free(harvest);
}

static void declare_drops(struct drops *drops)
{
	drops_declare(drops, CAUSE_BAD_FILE);
	drops_declare(drops, CAUSE_PROCESSES);
	drops_declare(drops, CAUSE_STRAY);
	for (enum shm_drop cause = 0; cause < SHM_DROPS; cause++)
		drops_declare(drops, shm_drop_name(cause));
}

static int start(void *self)
{
	struct harvest *harvest = self;
	int r = place_take(&harvest->place);

	if (r < 0)
		return log_error(r, "%s", harvest->place.why);
	r = inbox_open(harvest->inbox);
	if (r < 0)
		return log_error(r, "cannot open %s/" SHM_CLIENTS ": %s", harvest->core->dir.path,
				 strerror(-r));
	declare_drops(harvest->core->drops);
	if (!harvest->core->is_private)
		r = archive_open(harvest->core, &harvest->ledger, &harvest->place,
				 &harvest->archive);
	if (r < 0)
		return r;
#ifdef __GLIBC__
	(void)malloc_trim(0); /* Loading needed far more than it kept. */
#endif
	harvest->resumed_from = model_time(harvest->model);
	shm_reader_catch_sigbus();
	barrier_configure(harvest->barrier);
	tend_clock(harvest);
	roster_tend(harvest);
	roster_adopt_kept(harvest);
	cycle_start(harvest);
	daemon_set_timer(harvest->tend, TEND_EVERY);
	return 0;
}

static void reload(void *self)
{
	struct harvest *harvest = self;

	cycle_reload(harvest);
}

struct harvest_health harvest_health(const struct harvest *harvest)
{
	struct harvest_health health = harvest->health;

	health.checkpoint_age_ns = archive_checkpoint_age(harvest->archive);
	return health;
}

static void status(void *self, const struct caller *caller, struct emit *out)
{
	struct harvest *harvest = self;

	(void)caller;
	emit_object(out, "harvest");
	emit_uint(out, "count", harvest->health.harvests);
	emit_uint(out, "busy_ns", harvest->health.busy_ns);
	emit_uint(out, "ticks", harvest->health.ticks);
	emit_uint(out, "ticks_late", harvest->health.ticks_late);
	emit_uint(out, "late_max_ns", harvest->health.late_max_ns);
	emit_bool(out, "fencing", harvest->fencing);
	archive_status(harvest->archive, out);
	emit_end(out);
}

static void stop(void *self)
{
	struct harvest *harvest = self;
	struct client *client;

	if (!harvest->is_place_lost)
		cycle_stop(harvest);
	TAILQ_FOREACH(client, &harvest->roster.all, link)
		if (client->is_announced)
			TELL_OBSERVERS(harvest, gone, &client->shown, false);
	if (harvest->archive && !harvest->is_place_lost)
		archive_finish(harvest->archive);
}

static const struct module module = {
	.start = start,
	.reload = reload,
	.status = status,
	.stop = stop,
	.destroy = destroy,
};

int harvest_add(struct core *core, struct model *model, struct harvest **ret)
{
	struct harvest *harvest = calloc(1, sizeof(*harvest));
	int r;

	if (!harvest)
		return log_error(-ENOMEM, "cannot set up the harvest: %m");
	harvest->model = model;
	harvest->core = core;
	harvest->clock_is_counter = -1;
	place_init(&harvest->place, &core->dir, !core->is_private);
	proc_open(&harvest->proc);
	roster_init(harvest);
	r = ledger_init(&harvest->ledger, model, core->drops);
	if (r == 0)
		r = cycle_init(harvest);
	if (r == 0)
		r = inbox_new(harvest, &harvest->inbox);
	harvest->tend = evtimer_new(core->base, on_tend, harvest);
	if (r == 0 && harvest->tend) {
		core_add(core, &module, harvest);
		*ret = harvest;
		return 0;
	}
	destroy(harvest);
	r = r < 0 ? r : -ENOMEM;
	return log_error(r, "cannot set up the harvest: %s", strerror(-r));
}
