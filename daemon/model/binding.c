/* Ties a client's handles to series. */
#include "daemon/model/app.h"
#include "daemon/model/cell.h"
#include "daemon/model/client.h"
#include "daemon/model/series.h"

#include <stdlib.h>

static struct user *user_of(const struct client *client)
{
	return app_of(&client->process->owner)->user;
}

struct binding *binding_new(struct client *client, uint32_t handle, struct cell *process_cell,
			    const char *tag)
{
	size_t length = strlen(tag) + 1;
	struct binding *binding = calloc(1, sizeof(*binding) + length);
	struct user *user = user_of(client);

	if (!binding || handle_map_set(&client->bindings, handle, binding, &user->bytes) < 0) {
		free(binding);
		return NULL;
	}
	binding->handle = handle;
	binding->released = true;
	binding->client = client;
	binding->process_cell = process_cell;
	memcpy(binding->tag, tag, length);
	user->bytes += sizeof(*binding) + length;
	if (process_cell)
		LIST_INSERT_HEAD(&process_cell->series->bindings, binding, sibling);
	return binding;
}

void binding_set_released(struct model *model, struct binding *binding, bool released)
{
	if (binding->process_cell && released && !binding->released)
		series_let_go(model, binding->process_cell->series);
	if (binding->process_cell && !released && binding->released)
		series_hold(binding->process_cell->series);
	binding->released = released;
}

static bool stands_still(const struct series *series)
{
	return series->key.kind == SHM_PHASE && series->key.phase_kind != SHM_CONCURRENT;
}

void binding_set_disabled(struct model *model, struct binding *binding, bool disabled)
{
	struct process *process = binding->client->process;
	struct series *series = binding->process_cell ? binding->process_cell->series : NULL;

	if (!series || binding->disabled == disabled)
		return;
	binding->disabled = disabled;
	series->n_disabled += disabled ? 1 : (uint32_t)-1;
	/* The library may go on to drop writes until the next tick has been harvested. */
	if (!disabled)
		series->last_disabled = model->timeline.now + 1;
	if (!stands_still(series))
		return;
	process->n_off[series->key.phase_kind == SHM_STALL] += disabled ? 1 : (uint32_t)-1;
	mmu_process_switch(process, process->n_off[0] > 0, process->n_off[1] > 0);
}

void binding_free(struct model *model, struct binding *binding)
{
	binding_set_disabled(model, binding, false);
	binding_set_released(model, binding, true);
	if (binding->process_cell)
		LIST_REMOVE(binding, sibling);
	handle_map_clear(&binding->client->bindings, binding->handle);
	user_of(binding->client)->bytes -= sizeof(*binding) + strlen(binding->tag) + 1;
	free(binding);
}

static struct binding *bind_series(struct model *model, struct client *client, uint32_t handle,
				   struct series *series)
{
	struct process *process = client->process;
	struct birth birth = { process->owner.birth.start, model->timeline.now };
	struct cell *process_cell;

	if (client->first_ticks == 0 && model->timeline.before > birth.start)
		birth.start = model->timeline.before;
	process_cell = cell_of_process(model, process, series, birth);
	if (!process_cell)
		return NULL;
	series->forgotten = false;
	if (stands_still(series))
		mmu_process_declare(model, process, client->identity.clock_unsure);
	return binding_new(client, handle, process_cell, "");
}

void binding_add_other(struct model *model, struct client *client)
{
	struct app *app = app_of(&client->process->owner);
	struct series *series = series_find(app, &series_other);
	struct binding *binding;

	if (!series)
		series = series_new(model, app, &series_other);
	binding = series ? bind_series(model, client, 0, series) : NULL;
	if (binding)
		binding_set_released(model, binding, false);
}

/* The index is about to stand for another series. */
static void unbind(struct model *model, struct binding *binding)
{
	struct cell *cell;

	if (binding->process_cell)
		TAILQ_FOREACH(cell, &binding->process_cell->series->cells[TIER_THREAD], of_series)
			if (cell->handle == binding->handle &&
			    ((struct thread *)cell->owner)->client == binding->client)
				cell_uncache(cell);
	binding_free(model, binding);
}

static struct binding *bind(struct model *model, struct client *client,
			    const struct shm_series *announced)
{
	struct binding *old = handle_map_get(&client->bindings, announced->handle);
	struct app *app = app_of(&client->process->owner);
	struct series_key key = series_key_of(announced);
	struct series *series;

	if (old)
		unbind(model, old);
	if (user_is_full(model, app->user)) {
		app_drop(model, app, DROP_SERIES_REFUSED, 1);
		return NULL;
	}
	if (announced->kind == SHM_TAG)
		return binding_new(client, announced->handle, NULL, announced->name);
	series = series_admit(model, app, &key);
	if (series && announced->help[0])
		user_set_text(app->user, &series->help, announced->help);
	return series ? bind_series(model, client, announced->handle, series) : NULL;
}

/* The last process to choose a mode decides; one that has not chosen any leaves it as it is. */
static void set_merge(struct model *model, struct binding *binding, enum shm_merge merge)
{
	struct series *series = binding->process_cell->series;

	if (merge != series->merge && (merge != binding->merge || series->holders == 0)) {
		series->merge = merge;
		series_unsettle(model, series);
	}
	binding->merge = merge;
}

void binding_announce(struct model *model, struct client *client,
		      const struct shm_series *announced)
{
	struct binding *binding = binding_find(client, announced->handle);

	if (shm_index(announced->handle) == 0)
		return;
	if (!binding)
		binding = bind(model, client, announced);
	if (!binding)
		return;
	if (binding->process_cell && binding->process_cell->kind == SHM_GAUGE)
		set_merge(model, binding, announced->merge);
	binding_set_released(model, binding, announced->released);
}

void binding_describe(const struct binding *binding, struct shm_series *ret)
{
	const struct series *series = binding->process_cell ? binding->process_cell->series : NULL;
	const struct series_key *key = series ? &series->key : &series_other;

	*ret = (struct shm_series){
		.handle = binding->handle,
		.kind = series ? key->kind : SHM_TAG,
		.phase_kind = key->phase_kind,
		.merge = binding->merge,
		.released = binding->released,
		.name = series ? key->name : binding->tag,
		.unit = key->unit,
		.help = series && series->help ? series->help : "",
		.numerator = key->numerator,
		.denominator = key->denominator,
		.fields = key->fields,
		.n_labels = key->n_labels,
	};
	for (size_t i = 0; i < key->n_labels; i++)
		ret->labels[i] = key->labels[i];
}
