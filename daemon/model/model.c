/* The model's clock, and its life as a module. */
#include "daemon/core/drops.h"
#include "daemon/core/log.h"
#include "daemon/model/app.h"
#include "daemon/model/client.h"
#include "daemon/model/expiry.h"
#include "daemon/model/feed.h"
#include "daemon/model/process.h"
#include "daemon/model/series.h"
#include "daemon/model/value.h"

#include <errno.h>
#include <stdlib.h>

/* A segment is read a little after the time that the tick is given. */
#define AHEAD_NS NS_PER_S

static void each_table(struct model *model, void (*call)(struct table *table))
{
	struct table *tables[] = { &model->users,   &model->processes, &model->thread_groups,
				   &model->threads, &model->cells,     &model->clients };

	for (size_t i = 0; i < sizeof(tables) / sizeof(tables[0]); i++)
		call(tables[i]);
}

void model_configure(struct model *model)
{
	if (mmu_configure(model) < 0)
		drops_warn(model->drops, "mmu.windows",
			   "mmu.windows: at most %d can be kept, the usual ones among them",
			   MMU_KEPT_MAX);
	else
		drops_warn_clear(model->drops, "mmu.windows");
}

int model_new(const struct config *config, struct drops *drops, struct model **ret)
{
	struct model *model = calloc(1, sizeof(*model));

	if (!model)
		return -ENOMEM;
	model->config = config;
	model->drops = drops;
	each_table(model, table_init);
	TAILQ_INIT(&model->feed.all);
	for (enum model_drop drop = 0; drop < MODEL_DROPS; drop++)
		drops_declare(drops, model_drop_name(drop));
	model_configure(model);
	*ret = model;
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

static void free_app(struct model *model, struct app *app)
{
	struct process *process;
	struct series *series;

	while ((series = series_seek(app, "")))
		series_free(model, series);
	while ((process = first_process(app)))
		process_free(model, process);
	for (struct owner *app_group = LIST_FIRST(&app->owner.children), *next; app_group;
	     app_group = next) {
		next = LIST_NEXT(app_group, sibling);
		app_group_tidy(model, app_group);
	}
	app_tidy(model, app);
}

static void free_model(struct model *model)
{
	for (struct table_link *link = table_walk(&model->clients, NULL), *next; link;
	     link = next) {
		next = table_walk(&model->clients, link);
		client_free(model, CONTAINER_OF(link, struct client, link));
	}
	for (struct app *app = app_seek(model, ""), *next; app; app = next) {
		next = app_next(app);
		free_app(model, app);
	}
	each_table(model, table_done);
	recent_done(&model->recent);
}

void model_free(struct model *model)
{
	if (!model)
		return;
	model->history = NULL; /* It may have been freed. */
	free_model(model);
	free(model);
}

void model_set_history(struct model *model, struct history *history)
{
	model->history = history;
}

void model_clear(struct model *model)
{
	free_model(model);
	if (model->history)
		(void)history_load(model->history, NULL);
	model->feed.until = 0;
	memset(&model->timeline, 0, sizeof(model->timeline));
	memset(&model->mmu, 0, sizeof(model->mmu));
	model->mono = model->wall = model->booted = model->last_reset = 0;
	model->offset = 0;
	model->counted_since = 0;
	model->wall_clock = (struct wall_clock){ 0 };
	model_configure(model);
}

uint64_t model_time(const struct model *model)
{
	return model->mono;
}

uint64_t model_reserved_bytes(const struct model *model)
{
	const struct user *user;
	uint64_t bytes = 0;

	LIST_FOREACH(user, &model->all_users, sibling)
		bytes += user->bytes;
	return bytes;
}

uint64_t model_at(const struct model *model, uint64_t mono)
{
	uint64_t first = model->booted + 1;
	int64_t time = (int64_t)(mono < model->mono + AHEAD_NS ? mono : model->mono + AHEAD_NS);

	time += model->offset;
	return time > (int64_t)first ? (uint64_t)time : first;
}

uint64_t model_mono(const struct model *model, uint64_t time)
{
	int64_t mono = (int64_t)time - model->offset;

	return time > model->booted && mono > 0 ? (uint64_t)mono : 0;
}

uint64_t model_wall_at(const struct model *model, uint64_t time)
{
	return wall_clock_at(&model->wall_clock, time);
}

uint64_t model_mono_of_wall(const struct model *model, uint64_t wall)
{
	uint64_t time = wall_clock_find(&model->wall_clock, wall);

	return time ? model_mono(model, time) : 0;
}

void model_count_afresh(struct model *model)
{
	model->counted_since = model->last_reset = timeline_cut(&model->timeline);
}

/* The machine was off for as long as the wall clock says, less the time that it has been up. */
static void resume(struct model *model, uint64_t time, uint64_t wall)
{
	uint64_t gap = wall > model->wall ? wall - model->wall : time;
	uint64_t up = time < gap ? time : gap;

	timeline_skip(&model->timeline, gap - up);
	mmu_skip(&model->mmu, gap - up);
	/* The state may come from another machine, and be younger than this one's boot. */
	model->mmu.boot -= (int64_t)(time - up);
	model->offset = (int64_t)(model->timeline.now + up - time);
}

void model_tick_unfinished(struct model *model)
{
	model->is_tick_unfinished = true;
}

void model_tick(struct model *model, uint64_t time, uint64_t wall)
{
	bool is_first = model->mono == 0, goes_on = model->is_tick_unfinished && !is_first;

	model->is_tick_unfinished = false;
	values_settle(model);
	if (!goes_on)
		feed_before_tick(model);
	if (is_first && model->timeline.now != 0)
		resume(model, time, wall);
	if (time > model->mono)
		model->mono = time;
	model->wall = wall;
	(goes_on ? timeline_extend : timeline_tick)(&model->timeline, model_at(model, time),
						    model->config->daemon.tick);
	wall_clock_note(&model->wall_clock, model->timeline.before, model->timeline.now, wall);
	recent_advance(model);
	mmu_tick(model, goes_on);
	if (is_first)
		feed_first_tick(model);
	if (goes_on)
		return;
	clients_tick(model);
	expiry_run(model);
	room_reclaim(model);
	bindings_retry(model);
}

void model_settle(struct model *model)
{
	clients_settle(model);
	values_settle(model);
	/* What came after a cut lies after the tick's time, and would show only at the next. */
	if (model->is_cut_in_harvest)
		timeline_extend(&model->timeline, model->timeline.now + 1,
				model->config->daemon.tick);
	model->is_cut_in_harvest = false;
}

void model_rebooted(struct model *model)
{
	struct process *process;

	clients_end_all(model);
	values_settle(model);
	feed_before_reboot(model);
	for (struct app *app = app_seek(model, ""), *next; app; app = next) {
		next = app_next(app);
		while ((process = first_process(app)))
			process_free(model, process);
		app_tidy(model, app);
	}
	model->mmu.boot = model->mmu.clock.now;
	model->booted = model->timeline.now;
	model->mono = 0;
}

static void module_reload(void *self)
{
	struct model *model = self;

	model_configure(model);
}

static void module_maintain(void *self)
{
	room_trim(self);
}

static void module_destroy(void *self)
{
	struct model *model = self;

	model_free(model);
}

static const struct module module = {
	.reload = module_reload,
	.maintain = module_maintain,
	.destroy = module_destroy,
};

int model_add(struct core *core, struct model **ret)
{
	int r = model_new(&core->config, core->drops, ret);

	if (r < 0)
		return log_error(r, "cannot start the model: %s", strerror(-r));
	core_add(core, &module, *ret);
	return 0;
}
