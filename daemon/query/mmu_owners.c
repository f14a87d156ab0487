/* Lists an app's owners at one level, and lists them again when some have been freed. */
#include "daemon/query/mmu_owners.h"

#include "daemon/model/process.h"

#include <errno.h>
#include <stdlib.h>

void owner_walk_init(struct owner_walk *walk, const struct op_call *call, enum tier tier)
{
	selection_init(&walk->selection, call->backend->model, call->request, call->caller, tier);
	walk->selection.by = tier;
}

static void release_apps(struct owner_walk *walk)
{
	while (walk->n_apps > 0) {
		struct app *app = walk->apps[--walk->n_apps];

		app->readers--;
		app_tidy(walk->selection.model, app);
	}
}

static bool next_apps(struct owner_walk *walk)
{
	release_apps(walk);
	for (struct app *app = selection_next_app(&walk->selection);
	     app && walk->n_apps <= APPS_OF_A_NAME_MAX;
	     app = selection_sibling(&walk->selection, app)) {
		app->readers++;
		walk->apps[walk->n_apps++] = app;
	}
	return walk->n_apps > 0;
}

const struct owner *owner_walk_part(const struct owner_walk *walk, const struct owner *owner,
				    size_t i)
{
	const struct owner *app = &walk->apps[i]->owner;

	if (process_of(owner))
		return owner->in[TIER_APP] == app ? owner : NULL;
	return owner->tier == TIER_APP
		       ? app
		       : thread_group_find(walk->selection.model, app, owner->tier, owner->name);
}

void owner_walk_done(struct owner_walk *walk)
{
	release_apps(walk);
	selection_done(&walk->selection);
	free(walk->owners);
}

static int consider(struct owner_walk *walk, const struct owner *owner)
{
	const struct owner *row = selection_row_of(&walk->selection, owner);

	/* A sibling that is newer than the walk may stand first. */
	for (size_t i = 0; row && !process_of(row) && i < walk->n_apps; i++)
		if (owner_walk_part(walk, row, i)) {
			row = owner_walk_part(walk, row, i);
			break;
		}
	if (!row || row->tier != walk->selection.by ||
	    position_compare(position_of(row), walk->position) < 0 ||
	    (walk->n > 0 && walk->owners[walk->n - 1] == row))
		return 0;
	if (walk->n == walk->capacity) {
		void *grown = reallocarray(walk->owners, 2 * walk->n + 16, sizeof(void *));

		if (!grown)
			return -ENOMEM;
		walk->owners = grown;
		walk->capacity = 2 * walk->n + 16;
	}
	walk->owners[walk->n++] = row;
	return 0;
}

static int compare(const void *a, const void *b)
{
	return position_compare(position_of(*(const struct owner *const *)a),
				position_of(*(const struct owner *const *)b));
}

static int consider_app(struct owner_walk *walk, const struct owner *app)
{
	const struct owner *child, *grandchild;
	int r = consider(walk, app);

	LIST_FOREACH(child, &app->children, sibling) {
		r = r < 0 ? r : consider(walk, child);
		LIST_FOREACH(grandchild, &child->children, sibling)
			if (r == 0 && grandchild->tier == walk->selection.by)
				r = consider(walk, grandchild);
	}
	return r;
}

/* Lists the owners from the current one on, some of them more than once. */
static int gather(struct owner_walk *walk)
{
	int r = 0;

	walk->n = walk->next = 0;
	walk->cells_freed = walk->selection.model->cells_freed;
	for (size_t i = 0; r == 0 && i < walk->n_apps; i++)
		r = consider_app(walk, &walk->apps[i]->owner);
	if (walk->n > 1)
		qsort(walk->owners, walk->n, sizeof(void *), compare);
	return r;
}

static int refresh(struct owner_walk *walk)
{
	return walk->selection.app && walk->cells_freed != walk->selection.model->cells_freed
		       ? gather(walk)
		       : 0;
}

int owner_walk_next(struct owner_walk *walk, const struct owner **ret)
{
	int r = refresh(walk);

	while (r == 0) {
		for (; walk->next < walk->n; walk->next++)
			if (position_compare(position_of(walk->owners[walk->next]),
					     walk->position) > 0) {
				*ret = walk->owners[walk->next];
				walk->position = position_of(*ret);
				return 1;
			}
		if (!next_apps(walk))
			return 0;
		walk->position = (struct position){ .pid = INT32_MIN };
		r = gather(walk);
	}
	return r;
}

int owner_walk_again(struct owner_walk *walk, const struct owner **ret)
{
	int r = refresh(walk);

	if (r < 0 || walk->next == walk->n)
		return r;
	*ret = walk->owners[walk->next];
	return (*ret)->id == walk->position.id;
}
