/* daemon/source/harvest.c: the harvest as a module: its start, its upkeep, its status and its stop.
 */
#include "daemon/source/harvest.h"

#include "base/sys.h"
#include "daemon/core/drops.h"
#include "daemon/core/log.h"
#include "daemon/source/internal.h"

#include <assert.h>
#include <errno.h>
#include <event2/event.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAINTAIN_EVERY NS_PER_S
/* Whoever is removing the directory gets this long to finish, before it is made again. */
#define RESTORE_AFTER (200 * NS_PER_MS)

void harvest_keep(struct harvest *harvest, enum part_id id, const struct saved_part *part)
{
	harvest->journal.parts[id] = *part;
}

void harvest_observe(struct harvest *harvest, const struct harvest_observer *observer)
{
	assert(harvest->n_observers < HARVEST_OBSERVERS);
	harvest->observers[harvest->n_observers++] = *observer;
}

uint64_t harvest_record(struct harvest *harvest, enum part_id id, const struct buffer *command)
{
	uint64_t now = daemon_now();
	struct open_segment *segment;

	journal_command(&harvest->journal, id, now, command);
	if (id == PART_MODEL)
		TAILQ_FOREACH(segment, &harvest->open.all, link)
			readings_refresh(&segment->readings, now);
	return now;
}

void harvest_set_rules_serial(struct harvest *harvest, uint64_t serial)
{
	struct open_segment *segment;

	harvest->rules_serial = serial;
	TAILQ_FOREACH(segment, &harvest->open.all, link)
		shm_reader_set_rules_serial(segment->reader, serial);
}

static void check_clock(struct harvest *harvest)
{
	int is_counter = sys_clock_is_counter();
	struct open_segment *segment;

	if (is_counter < 0 || is_counter == harvest->clock_is_counter)
		return;
	harvest->clock_is_counter = is_counter;
	TAILQ_FOREACH(segment, &harvest->open.all, link)
		shm_reader_set_clock_trusted(segment->reader, is_counter);
}

/* Two daemons must never drain one segment, so this one steps back. */
static void give_up_run_dir(struct harvest *harvest)
{
	harvest->is_run_dir_lost = true;
	(void)event_del(harvest->cycle.timer);
	core_quit(harvest->core, EXIT_FAILURE);
	log_line(LOG_LEVEL_ERROR, "%s was wiped, and another statd has taken it since",
		 harvest->core->dir.path);
}

static void restore_run_dir(struct harvest *harvest)
{
	struct core *core = harvest->core;
	bool was_held = run_dir_is_held(&harvest->run_dir);
	int r = run_dir_take(&harvest->run_dir);

	if (r == -EBUSY) {
		give_up_run_dir(harvest);
		return;
	}
	if (r < 0) {
		drops_warn(core->drops, "directory", "%s", harvest->run_dir.why);
		return;
	}
	if (!was_held)
		log_warning("%s was wiped, and has been made again", core->dir.path);
	checkpointer_maintain(harvest->checkpointer);
	r = segment_dir_open(harvest->segment_dir);
	if (r < 0)
		drops_warn(core->drops, "directory",
			   "cannot open %s/" SHM_CLIENTS ": %s; no new client can be found",
			   core->dir.path, strerror(-r));
	else
		drops_warn_clear(core->drops, "directory");
	core_maintain(core);
}

static void on_maintain(evutil_socket_t fd, short what, void *context)
{
	struct harvest *harvest = context;
	bool was_missing = harvest->is_run_dir_missing;

	(void)fd;
	(void)what;
	harvest->is_run_dir_missing = false;
	if (run_dir_is_held(&harvest->run_dir) && segment_dir_open(harvest->segment_dir) == 0) {
		drops_warn_clear(harvest->core->drops, "directory");
		core_maintain(harvest->core);
		checkpointer_maintain(harvest->checkpointer);
		/* A long tick must not hold up the checkpoints. */
		checkpointer_step(harvest->checkpointer, 0);
	} else if (was_missing) {
		restore_run_dir(harvest);
	} else {
		harvest->is_run_dir_missing = true;
	}
	check_clock(harvest);
	open_segments_set_limit(harvest);
	segment_dir_maintain(harvest->segment_dir, daemon_now());
	daemon_set_timer(harvest->maintain,
			 harvest->is_run_dir_missing ? RESTORE_AFTER : MAINTAIN_EVERY);
}

static void destroy(void *self)
{
	struct harvest *harvest = self;

	cycle_done(harvest);
	os_done(harvest);
	backup_free(harvest->backup);
	checkpointer_free(harvest->checkpointer);
	segment_dir_free(harvest->segment_dir);
	open_segments_done(harvest);
	journal_done(&harvest->journal);
	proc_close(&harvest->proc);
	run_dir_done(&harvest->run_dir);
	if (harvest->maintain)
		event_free(harvest->maintain);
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
	int r = run_dir_take(&harvest->run_dir);

	if (r < 0)
		return log_error(r, "%s", harvest->run_dir.why);
	r = segment_dir_open(harvest->segment_dir);
	if (r < 0)
		return log_error(r, "cannot open %s/" SHM_CLIENTS ": %s", harvest->core->dir.path,
				 strerror(-r));
	declare_drops(harvest->core->drops);
	if (!harvest->core->is_private)
		r = checkpointer_open(harvest->core, &harvest->journal, harvest->run_dir.journal_fd,
				      &harvest->checkpointer);
	if (r < 0)
		return r;
	if (harvest->core->state_dir)
		r = backup_new(harvest->core, &harvest->journal, &harvest->backup);
	if (r < 0)
		return log_error(r, "cannot set up backups: %s", strerror(-r));
	daemon_trim_heap(); /* Loading needed far more than it kept. */
	harvest->resumed_from = model_time(harvest->model);
	shm_reader_catch_sigbus();
	check_clock(harvest);
	open_segments_set_limit(harvest);
	open_segments_take_from_fdstore(harvest);
	cycle_start(harvest);
	daemon_set_timer(harvest->maintain, MAINTAIN_EVERY);
	return 0;
}

static void reload(void *self)
{
	struct harvest *harvest = self;

	cycle_reload(harvest);
}

struct backup *harvest_backup(const struct harvest *harvest)
{
	return harvest->backup;
}

struct harvest_health harvest_health(const struct harvest *harvest)
{
	struct harvest_health health = harvest->health;

	health.checkpoint_age_ns = checkpointer_age(harvest->checkpointer);
	return health;
}

static void emit_known(struct emit *out, const char *key, uint64_t value)
{
	if (value == UINT64_MAX)
		emit_null(out, key);
	else
		emit_uint(out, key, value);
}

static void emit_loss(struct emit *out, const struct journal *journal)
{
	if (!journal->lost_to) {
		emit_null(out, "lost");
		return;
	}
	emit_object(out, "lost");
	emit_real(out, "from", journal->lost_from ? (double)journal->lost_from / NS_PER_S : NAN);
	emit_real(out, "to", (double)journal->lost_to / NS_PER_S);
	emit_end(out);
}

static void status(void *self, const struct caller *caller, struct emit *out)
{
	struct harvest *harvest = self;
	const struct journal *journal = &harvest->journal;

	(void)caller;
	emit_object(out, "harvest");
	emit_uint(out, "count", harvest->health.harvests);
	emit_uint(out, "busy_ns", harvest->health.busy_ns);
	emit_uint(out, "ticks", harvest->health.ticks);
	emit_uint(out, "ticks_late", harvest->health.ticks_late);
	emit_uint(out, "late_max_ns", harvest->health.late_max_ns);
	emit_bool(out, "fencing", false); /* No write needs a fence. */
	emit_known(out, "journal_bytes",
		   journal->file ? journal_file_size(journal->file) : UINT64_MAX);
	emit_known(out, "checkpoint_age_ns", checkpointer_age(harvest->checkpointer));
	emit_end(out);
	emit_loss(out, journal);
}

static void stop(void *self)
{
	struct harvest *harvest = self;
	struct open_segment *segment;

	if (!harvest->is_run_dir_lost)
		cycle_stop(harvest);
	TAILQ_FOREACH(segment, &harvest->open.all, link)
		if (segment->is_announced)
			TELL_OBSERVERS(harvest, gone, &segment->shown, false);
	if (!harvest->is_run_dir_lost)
		checkpointer_finish(harvest->checkpointer);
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
	run_dir_init(&harvest->run_dir, &core->dir, !core->is_private);
	proc_open(&harvest->proc);
	open_segments_init(harvest);
	table_init(&harvest->os.seen);
	r = journal_init(&harvest->journal, model, core->drops);
	if (r == 0)
		r = cycle_init(harvest);
	if (r == 0)
		r = segment_dir_new(harvest, &harvest->segment_dir);
	harvest->maintain = evtimer_new(core->base, on_maintain, harvest);
	if (r == 0 && harvest->maintain) {
		core_add(core, &module, harvest);
		*ret = harvest;
		return 0;
	}
	destroy(harvest);
	r = r < 0 ? r : -ENOMEM;
	return log_error(r, "cannot set up the harvest: %s", strerror(-r));
}
