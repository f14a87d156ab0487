/* Ties a client's handles to series. */
#include "daemon/model/app.h"
#include "daemon/model/cell.h"
#include "daemon/model/client.h"
#include "daemon/model/feed.h"
#include "daemon/model/saved.h"
#include "daemon/model/series.h"
#include "daemon/model/value.h"

#include <stdlib.h>
#include <sys/param.h>

#define RETRIES_PER_TICK 1024
#define MISSES_PER_TICK 16

static struct app *app_of_client(const struct client *client)
{
	return app_of(&client->process->owner);
}

struct binding *binding_new(struct client *client, uint32_t handle, struct cell *process_cell,
			    const char *tag)
{
	size_t length = strlen(tag) + 1;
	struct binding *binding = calloc(1, sizeof(*binding) + length);
	struct app *app = app_of_client(client);

	if (!binding || handle_map_set(&client->bindings, handle, binding, &app->bytes) < 0) {
		free(binding);
		return NULL;
	}
	binding->handle = handle;
	binding->released = true;
	binding->client = client;
	binding->process_cell = process_cell;
	memcpy(binding->tag, tag, length);
	room_charge(app, sizeof(*binding) + length);
	if (process_cell)
		LIST_INSERT_HEAD(&process_cell->series->bindings, binding, sibling);
	return binding;
}

void binding_set_released(struct model *model, struct binding *binding, bool released)
{
	if (binding->process_cell && released != binding->released) {
		binding->process_cell->holders += released ? (uint32_t)-1 : 1;
		if (released)
			series_let_go(model, binding->process_cell->series);
		else
			series_hold(binding->process_cell->series);
	}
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

	if (binding->disabled == disabled)
		return;
	binding->disabled = disabled;
	if (!series)
		return;
	series->n_disabled += disabled ? 1 : (uint32_t)-1;
	feed_note(model, series);
	/* The library may go on to drop writes until the next tick has been harvested. */
	if (!disabled)
		series->last_disabled = model->timeline.now + 1;
	process->n_disabled += disabled ? 1 : (uint32_t)-1;
	if (!disabled)
		process->last_disabled = series->last_disabled;
	if (!stands_still(series))
		return;
	process->n_off[series->key.phase_kind == SHM_STALL] += disabled ? 1 : (uint32_t)-1;
	mmu_process_switch(process, process->n_off[0] > 0, process->n_off[1] > 0);
}

void binding_wait(struct binding *binding, const void *wanted, size_t size)
{
	struct waiting_binding *waiting = malloc(sizeof(*waiting) + size);
	struct app *app = app_of_client(binding->client);

	if (!waiting)
		return;
	waiting->binding = binding;
	waiting->size = size;
	memcpy(waiting->wanted, wanted, size);
	TAILQ_INSERT_TAIL(&app->user->waiting, waiting, link);
	binding->waiting = waiting;
	room_charge(app, sizeof(*waiting) + size);
}

void binding_free(struct model *model, struct binding *binding)
{
	struct app *app = app_of_client(binding->client);

	if (binding->waiting) {
		TAILQ_REMOVE(&app->user->waiting, binding->waiting, link);
		room_charge(app, -(sizeof(*binding->waiting) + binding->waiting->size));
		free(binding->waiting);
	}
	binding_set_disabled(model, binding, false);
	binding_set_released(model, binding, true);
	if (binding->process_cell)
		LIST_REMOVE(binding, sibling);
	handle_map_clear(&binding->client->bindings, binding->handle);
	room_charge(app, -(sizeof(*binding) + strlen(binding->tag) + 1));
	free(binding);
}

static struct binding *bind_series(struct model *model, struct client *client, uint32_t handle,
				   struct series *series)
{
	struct process *process = client->process;
	struct birth birth = { process->owner.birth.start, model->timeline.now };
	struct cell *process_cell;

	if (client->is_bridged)
		birth = (struct birth){ MAX(birth.start, model_at(model, client->identity.start)),
					process->owner.birth.seen };
	else if (client->first_ticks == 0 && model->timeline.before > birth.start)
		birth.start = model->timeline.before;
	process_cell = cell_of_process(model, process, series, birth);
	if (!process_cell)
		return NULL;
	series->forgotten = false;
	feed_note(model, series);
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

/* Its writes go to the overflow series, or nowhere, until bindings_retry() finds room. */
static struct binding *bind_to_wait(struct model *model, struct client *client,
				    const struct shm_series *announced)
{
	struct series_key key = series_key_of(announced);
	struct series *overflow = series_admit_overflow(model, app_of_client(client), &key);
	struct binding *binding = overflow ? bind_series(model, client, announced->handle, overflow)
					   : binding_new(client, announced->handle, NULL, "");
	struct buffer wanted = { 0 };

	if (overflow && announced->help[0])
		app_set_text(overflow->app, &overflow->help, announced->help);
	save_key(&wanted, &key);
	encode_string(&wanted, announced->help);
	if (binding && !wanted.failed)
		binding_wait(binding, wanted.data, wanted.size);
	buffer_done(&wanted);
	return binding;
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
	if (!room_is_left(model, app, ROOM_TOTALS)) {
		app_drop(model, app, DROP_SERIES_REFUSED, 1);
		return NULL;
	}
	if (announced->kind == SHM_TAG)
		return binding_new(client, announced->handle, NULL, announced->name);
	series = series_admit(model, app, &key);
	if (!series)
		return bind_to_wait(model, client, announced);
	if (announced->help[0])
		app_set_text(app, &series->help, announced->help);
	return bind_series(model, client, announced->handle, series);
}

static bool is_level(const struct binding *binding)
{
	return binding->process_cell && binding->process_cell->kind == SHM_LEVEL;
}

/* It reads none of the strings. */
static void update(struct model *model, struct binding *binding, const struct shm_series *announced)
{
	struct series *series = binding->process_cell ? binding->process_cell->series : NULL;

	/* The last process to choose a mode decides; one that has not chosen any leaves it as it
	 * is. */
	if (series && series->key.kind == SHM_GAUGE && announced->merge != series->merge &&
	    (announced->merge != binding->merge || series->holders == 0)) {
		series->merge = announced->merge;
		value_unsettle(model, series);
	}
	binding->merge = announced->merge;
	binding_set_released(model, binding, announced->released);
	if (announced->per_thread && !binding->per_thread && is_level(binding))
		value_set_per_thread(model, binding);
	binding->per_thread |= announced->per_thread;
	binding->is_base |= announced->is_base;
	if (series && binding->is_base && !series_is_written(series))
		series->forgotten = true;
}

void binding_announce(struct model *model, struct client *client,
		      const struct shm_series *announced)
{
	struct binding *binding = binding_find(client, announced->handle);

	if (shm_index(announced->handle) == 0)
		return;
	if (!binding)
		binding = bind(model, client, announced);
	if (binding)
		update(model, binding, announced);
}

/* What it was announced as. The strings are borrowed from it and its series. False if the file that
 * it was loaded from made no sense. */
static bool describe(const struct binding *binding, struct shm_series *ret)
{
	const struct series *series = binding->process_cell ? binding->process_cell->series : NULL;
	struct series_key key = series ? series->key : series_other;
	const char *help = series && series->help ? series->help : "";
	struct shm_label labels[SHM_LABELS_MAX];

	if (binding->waiting) {
		struct decoder in = decoder_of(binding->waiting->wanted, binding->waiting->size);

		load_key(&in, &key, labels);
		help = decode_string(&in);
		if (in.error || key.kind == 0)
			return false;
	} else if (!series) {
		key.kind = SHM_TAG;
		key.name = binding->tag;
	}
	*ret = (struct shm_series){
		.handle = binding->handle,
		.kind = key.kind,
		.phase_kind = key.phase_kind,
		.merge = binding->merge,
		.released = binding->released,
		.per_thread = binding->per_thread,
		.is_base = binding->is_base,
		.name = key.name,
		.unit = key.unit,
		.help = help,
		.numerator = key.numerator,
		.denominator = key.denominator,
		.fields = key.fields,
		.n_labels = key.n_labels,
	};
	for (size_t i = 0; i < key.n_labels; i++)
		ret->labels[i] = key.labels[i];
	return true;
}

void binding_copy(struct model *model, const struct binding *binding, struct client *client)
{
	struct shm_series announced;
	struct binding *copy;

	if (!describe(binding, &announced))
		return;
	binding_announce(model, client, &announced);
	copy = binding_find(client, binding->handle);
	if (copy)
		binding_set_disabled(model, copy, binding->disabled);
}

/* Returns whether its own series has found room. The binding is then a new one. */
static bool retry(struct model *model, struct binding *binding)
{
	struct client *client = binding->client;
	struct binding old = *binding;
	struct shm_series announced;
	struct series_key key;
	struct series *series;

	if (binding->released || !describe(binding, &announced))
		return false;
	key = series_key_of(&announced);
	series = series_admit(model, app_of_client(client), &key);
	if (!series)
		return false;
	if (announced.help[0])
		app_set_text(series->app, &series->help, announced.help);
	if (is_level(binding))
		value_set_part(model, binding, wide_of(0));
	unbind(model, binding);
	binding = bind_series(model, client, announced.handle, series);
	if (!binding)
		return true;
	binding->added = old.added;
	update(model, binding, &announced);
	binding_set_disabled(model, binding, old.disabled);
	if (is_level(binding))
		value_set_part(model, binding, old.level);
	return true;
}

void bindings_withdraw_levels(struct model *model, const struct client *client)
{
	struct binding *binding;

	for (uint32_t index = 0; (binding = handle_map_next(&client->bindings, &index));)
		if (is_level(binding) && !binding->per_thread &&
		    wide_to_double(binding->level) != 0)
			value_set_part(model, binding, wide_of(0));
}

void bindings_retry(struct model *model)
{
	struct user *user;

	LIST_FOREACH(user, &model->all_users, sibling) {
		struct waiting_binding *waiting;

		for (unsigned n = 0, misses = 0; n < RETRIES_PER_TICK && misses < MISSES_PER_TICK &&
						 (waiting = TAILQ_FIRST(&user->waiting));
		     n++) {
			/* NOLINTBEGIN(clang-analyzer-unix.Malloc): what is freed has left. */
			struct binding *binding = waiting->binding;

			TAILQ_REMOVE(&user->waiting, waiting, link);
			TAILQ_INSERT_TAIL(&user->waiting, waiting, link);
			misses += !retry(model, binding);
			/* NOLINTEND(clang-analyzer-unix.Malloc) */
		}
	}
}
