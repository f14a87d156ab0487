#include "daemon/drops.h"
#include "daemon/log.h"
#include "daemon/mmu/mmu.h"
#include "daemon/tally/app.h"
#include "daemon/tally/client.h"
#include "daemon/tally/expiry.h"
#include "daemon/tally/owner.h"
#include "daemon/tally/process.h"
#include "daemon/tally/series.h"

#include <errno.h>
#include <stdlib.h>

/* A segment is flipped a little after the time that the tick is given. */
#define AHEAD_NS NS_PER_S

static void each_table(struct tally *tally, void (*call)(struct table *table))
{
	struct table *tables[] = { &tally->users,   &tally->processes, &tally->teams,
				   &tally->threads, &tally->cells,     &tally->clients };

	for (size_t i = 0; i < sizeof(tables) / sizeof(tables[0]); i++)
		call(tables[i]);
}

void tally_configure(struct tally *tally)
{
	const struct config *config = tally->config;

	if (mmu_keep(tally->mmu, config->mmu.windows.items, config->mmu.windows.n) < 0)
		drops_warn(tally->drops, "mmu.windows",
			   "mmu.windows: at most %d can be kept, the usual ones among them",
			   MMU_KEPT_MAX);
	else
		drops_warn_clear(tally->drops, "mmu.windows");
	mmu_limit(tally->mmu, config->mmu.pauses, config->limits.memory_per_user / 4);
}

int tally_new(const struct config *config, struct drops *drops, struct tally **ret)
{
	struct tally *tally = calloc(1, sizeof(*tally));

	if (!tally || mmu_new(&tally->mmu) < 0) {
		free(tally);
		return -ENOMEM;
	}
	tally->config = config;
	tally->drops = drops;
	each_table(tally, table_init);
	for (enum tally_drop drop = 0; drop < TALLY_DROPS; drop++)
		drops_declare(drops, tally_drop_name(drop));
	tally_configure(tally);
	*ret = tally;
	return 0;
}

static struct process *first_process(const struct app *app)
{
	struct owner *child;

	LIST_FOREACH(child, &app->owner.children, sibling)
		if (child->tier == TIER_PROCESS)
			return (struct process *)child;
	return NULL;
}

static void free_app(struct tally *tally, struct app *app)
{
	struct process *process;
	struct series *series;

	while ((series = series_seek(app, "")))
		series_free(tally, series);
	while ((process = first_process(app)))
		process_free(tally, process);
	for (struct owner *kin = LIST_FIRST(&app->owner.children), *next; kin; kin = next) {
		next = LIST_NEXT(kin, sibling);
		kin_tidy(tally, kin);
	}
	app_tidy(tally, app);
}

static void free_model(struct tally *tally)
{
	for (struct table_link *link = table_walk(&tally->clients, NULL), *next; link;
	     link = next) {
		next = table_walk(&tally->clients, link);
		client_free(tally, CONTAINER_OF(link, struct client, link));
	}
	for (struct app *app = app_seek(tally, ""), *next; app; app = next) {
		next = app_next(app);
		free_app(tally, app);
	}
	each_table(tally, table_done);
	stage_done(&tally->stage);
}

void tally_free(struct tally *tally)
{
	if (!tally)
		return;
	free_model(tally);
	mmu_free(tally->mmu);
	free(tally);
}

int tally_clear(struct tally *tally)
{
	struct mmu *mmu;

	free_model(tally);
	memset(&tally->timeline, 0, sizeof(tally->timeline));
	tally->mono = tally->wall = tally->booted = tally->last_reset = 0;
	tally->offset = 0;
	if (mmu_new(&mmu) < 0)
		return -ENOMEM;
	mmu_free(tally->mmu);
	tally->mmu = mmu;
	tally_configure(tally);
	return 0;
}

struct mmu *tally_mmu(const struct tally *tally)
{
	return tally->mmu;
}

uint64_t tally_time(const struct tally *tally)
{
	return tally->mono;
}

uint64_t tally_at(const struct tally *tally, uint64_t mono)
{
	uint64_t first = tally->booted + 1;
	int64_t time = (int64_t)(mono < tally->mono + AHEAD_NS ? mono : tally->mono + AHEAD_NS);

	time += tally->offset;
	return time > (int64_t)first ? (uint64_t)time : first;
}

uint64_t tally_mono(const struct tally *tally, uint64_t time)
{
	int64_t mono = (int64_t)time - tally->offset;

	return time > tally->booted && mono > 0 ? (uint64_t)mono : 0;
}

/* The machine was off for as long as the wall clock says, less the time that it has been up. */
static void resume(struct tally *tally, uint64_t time, uint64_t wall)
{
	uint64_t gap = wall > tally->wall ? wall - tally->wall : time;
	uint64_t up = time < gap ? time : gap;

	timeline_skip(&tally->timeline, gap - up);
	tally->offset = (int64_t)(tally->timeline.now + up - time);
}

void tally_tick(struct tally *tally, uint64_t time, uint64_t wall)
{
	series_settle_all(tally);
	if (tally->mono == 0 && tally->timeline.now != 0)
		resume(tally, time, wall);
	if (time > tally->mono)
		tally->mono = time;
	tally->wall = wall;
	timeline_tick(&tally->timeline, tally_at(tally, time), tally->config->daemon.tick);
	stage_advance(tally);
	mmu_tick(tally->mmu, tally->mono);
	clients_tick(tally);
	expiry_run(tally);
}

void tally_settle(struct tally *tally)
{
	clients_settle(tally);
	series_settle_all(tally);
}

static void end_client(void *tally, uint64_t client)
{
	tally_client_end(tally, client, 0);
}

void tally_rebooted(struct tally *tally)
{
	struct process *process;

	tally_each_client(tally, end_client, tally);
	series_settle_all(tally);
	for (struct app *app = app_seek(tally, ""), *next; app; app = next) {
		next = app_next(app);
		while ((process = first_process(app)))
			process_free(tally, process);
		app_tidy(tally, app);
	}
	mmu_rebooted(tally->mmu);
	tally->booted = tally->timeline.now;
	tally->mono = 0;
}

static int module_create(struct daemon *daemon)
{
	int r = tally_new(&daemon->config, daemon->drops, &daemon->tally);

	return r < 0 ? log_error(r, "cannot start the tally: %s", strerror(-r)) : 0;
}

static void module_reload(struct daemon *daemon)
{
	tally_configure(daemon->tally);
}

static void module_status(struct daemon *daemon, const struct caller *caller, struct emit *out)
{
	uint64_t processes = 0, series = 0, bytes = 0;
	const struct user *user;

	emit_list(out, "apps");
	for (const struct app *app = app_seek(daemon->tally, ""); app; app = app_next(app)) {
		if (!caller_sees_unit(caller, app->user->uid, app->systemd_unit))
			continue;
		processes += app->n_processes;
		series += app->n_series;
		emit_object(out, NULL);
		owner_emit(&app->owner, out);
		emit_uint(out, "processes", app->n_processes);
		emit_uint(out, "series", app->n_series);
		drops_emit_app(daemon->drops, app->user->uid, app->owner.name, out);
		emit_end(out);
	}
	emit_end(out);
	LIST_FOREACH(user, &daemon->tally->all_users, sibling)
		bytes += caller_sees(caller, user->uid) ? user->bytes : 0;
	emit_uint(out, "clients", processes);
	emit_uint(out, "series", series);
	emit_uint(out, "reserved_bytes", bytes);
}

static void module_destroy(struct daemon *daemon)
{
	tally_free(daemon->tally);
}

const struct module tally_module = {
	.create = module_create,
	.reload = module_reload,
	.status = module_status,
	.destroy = module_destroy,
};
