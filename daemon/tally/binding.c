#include "daemon/mmu/mmu.h"
#include "daemon/tally/app.h"
#include "daemon/tally/cell.h"
#include "daemon/tally/client.h"
#include "daemon/tally/series.h"

#include <stdlib.h>

static struct user *user_of(const struct client *client)
{
	return app_of(&client->process->owner)->user;
}

struct binding *binding_new(struct client *client, uint32_t handle, struct cell *member,
			    const char *tag)
{
	size_t length = strlen(tag) + 1;
	struct binding *binding = calloc(1, sizeof(*binding) + length);
	struct user *user = user_of(client);

	if (!binding || slots_set(&client->bindings, handle, binding, &user->bytes) < 0) {
		free(binding);
		return NULL;
	}
	binding->handle = handle;
	binding->released = true;
	binding->client = client;
	binding->member = member;
	memcpy(binding->tag, tag, length);
	user->bytes += sizeof(*binding) + length;
	if (member)
		LIST_INSERT_HEAD(&member->series->bindings, binding, sibling);
	return binding;
}

void binding_set_released(struct tally *tally, struct binding *binding, bool released)
{
	if (binding->member && released && !binding->released)
		series_let_go(tally, binding->member->series);
	if (binding->member && !released && binding->released)
		series_hold(binding->member->series);
	binding->released = released;
}

static bool stands_still(const struct series *series)
{
	return series->key.kind == SHM_PHASE && series->key.phase_kind != SHM_CONCURRENT;
}

void binding_set_disabled(struct tally *tally, struct binding *binding, bool disabled)
{
	struct process *process = binding->client->process;

	if (!binding->member || !stands_still(binding->member->series) ||
	    binding->disabled == disabled)
		return;
	binding->disabled = disabled;
	process->n_off[binding->member->series->key.phase_kind == SHM_STALL] +=
		disabled ? 1 : (uint32_t)-1;
	if (process->owner.end == 0)
		mmu_process_switch(tally->mmu, process->owner.id, process->n_off[0] > 0,
				   process->n_off[1] > 0, tally->mono);
}

void binding_free(struct tally *tally, struct binding *binding)
{
	binding_set_disabled(tally, binding, false);
	binding_set_released(tally, binding, true);
	if (binding->member)
		LIST_REMOVE(binding, sibling);
	slots_clear(&binding->client->bindings, binding->handle);
	user_of(binding->client)->bytes -= sizeof(*binding) + strlen(binding->tag) + 1;
	free(binding);
}

static struct binding *bind_series(struct tally *tally, struct client *client, uint32_t handle,
				   struct series *series)
{
	struct process *process = client->process;
	struct birth birth = { process->owner.birth.start, tally->timeline.now };
	struct cell *member;

	if (client->first_ticks == 0 && tally->timeline.before > birth.start)
		birth.start = tally->timeline.before;
	member = cell_of_process(tally, process, series, birth);
	if (!member)
		return NULL;
	series->forgotten = false;
	if (stands_still(series))
		mmu_process_declare(tally->mmu, process->owner.id);
	return binding_new(client, handle, member, "");
}

void binding_add_other(struct tally *tally, struct client *client)
{
	struct app *app = app_of(&client->process->owner);
	struct series *series = series_find(app, &series_other);
	struct binding *binding;

	if (!series)
		series = series_new(tally, app, &series_other);
	binding = series ? bind_series(tally, client, 0, series) : NULL;
	if (binding)
		binding_set_released(tally, binding, false);
}

/* The index is about to stand for another series. */
static void unbind(struct tally *tally, struct binding *binding)
{
	struct cell *cell;

	if (binding->member)
		TAILQ_FOREACH(cell, &binding->member->series->cells[TIER_THREAD], of_series)
			if (cell->handle == binding->handle &&
			    ((struct thread *)cell->owner)->client == binding->client)
				cell_uncache(cell);
	binding_free(tally, binding);
}

static struct binding *bind(struct tally *tally, struct client *client,
			    const struct shm_series *announced)
{
	struct binding *old = slots_get(&client->bindings, announced->handle);
	struct app *app = app_of(&client->process->owner);
	struct series_key key = series_key_of(announced);
	struct series *series;

	if (old)
		unbind(tally, old);
	if (user_is_full(tally, app->user)) {
		app_drop(tally, app, DROP_SERIES_REFUSED, 1);
		return NULL;
	}
	if (announced->kind == SHM_TAG)
		return binding_new(client, announced->handle, NULL, announced->name);
	series = series_admit(tally, app, &key);
	if (series && announced->help[0])
		user_set_text(app->user, &series->help, announced->help);
	return series ? bind_series(tally, client, announced->handle, series) : NULL;
}

/* The last process to choose a mode decides; one that has not chosen any leaves it as it is. */
static void set_merge(struct tally *tally, struct binding *binding, enum shm_merge merge)
{
	struct series *series = binding->member->series;

	if (merge != series->merge && (merge != binding->merge || series->holders == 0)) {
		series->merge = merge;
		series_unsettle(tally, series);
	}
	binding->merge = merge;
}

void binding_announce(struct tally *tally, struct client *client,
		      const struct shm_series *announced)
{
	struct binding *binding = binding_find(client, announced->handle);

	if (shm_index(announced->handle) == 0)
		return;
	if (!binding)
		binding = bind(tally, client, announced);
	if (!binding)
		return;
	if (binding->member && binding->member->kind == SHM_GAUGE)
		set_merge(tally, binding, announced->merge);
	binding_set_released(tally, binding, announced->released);
}

void binding_describe(const struct binding *binding, struct shm_series *ret)
{
	const struct series *series = binding->member ? binding->member->series : NULL;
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
