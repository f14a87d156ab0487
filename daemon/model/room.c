/* Charges apps for memory, says what they may still make, and takes memory back. */
#include "daemon/model/room.h"

#include "daemon/model/app.h"
#include "daemon/model/cell.h"
#include "daemon/model/share.h"

#include <malloc.h>

/* Limits are in these parts of memory_per_user. */
#define PARTS 32
#define RECLAIM_FROM 26
#define TIGHT_FROM 28
#define CELLS_PER_TICK 20000
#define TRIM_BYTES_MIN (4u << 20)

static bool is_below(const struct model *model, const struct user *user, unsigned parts)
{
	return user->bytes < model->config->limits.memory_per_user / PARTS * parts;
}

void room_charge(struct app *app, size_t change)
{
	struct user *user = app->user;

	app->bytes += change;
	user->bytes += app->bytes - app->bytes_charged;
	app->bytes_charged = app->bytes;
	if (!user->largest || app->bytes > user->largest->bytes)
		user->largest = app;
}

bool room_is_left(const struct model *model, struct app *app, enum room_use use)
{
	static const unsigned for_largest[ROOM_USES] = { 24, TIGHT_FROM, 30 };
	static const unsigned for_others[ROOM_USES] = { 31, 31, PARTS };

	room_charge(app, 0);
	return is_below(model, app->user,
			(app == app->user->largest ? for_largest : for_others)[use]);
}

bool room_is_tight(const struct model *model, const struct user *user)
{
	return !is_below(model, user, TIGHT_FROM);
}

/* Nothing is gained from a cell that has the process's only writer, since that borrows its window.
 * States and levels stay: a later cell could not go on from where they stand. */
static bool is_spare(const struct cell *cell)
{
	return cell->kind != SHM_STATE && !kind_rules[cell->kind].is_value &&
	       cell->ties[TIER_PROCESS - 1]->lender != cell;
}

static void free_spare_cells(struct model *model, struct owner *thread)
{
	struct app *app = app_of(thread);
	uint64_t n = 0;

	for (struct cell *cell = LIST_FIRST(&thread->cells), *next; cell; cell = next) {
		next = LIST_NEXT(cell, of_owner);
		if (is_spare(cell) && share_merge_up(model, cell, TIER_TYPE) == 0) {
			cell_free(model, cell);
			n++;
		}
	}
	((struct thread *)thread)->has_new_cells = false;
	app_drop(model, app, DROP_THREAD_ROWS, n);
}

static void reclaim_from(struct model *model, struct app *app)
{
	uint64_t enough = model->cells_freed + CELLS_PER_TICK;
	struct owner *process, *child;

	LIST_FOREACH(process, &app->owner.children, sibling)
		LIST_FOREACH(child, &process->children, sibling) {
			if (model->cells_freed >= enough ||
			    is_below(model, app->user, RECLAIM_FROM))
				return;
			if (child->tier == TIER_THREAD && ((struct thread *)child)->has_new_cells)
				free_spare_cells(model, child);
		}
	app->has_new_cells = false;
}

void room_reclaim(struct model *model)
{
	struct user *user;
	struct app *app;

	LIST_FOREACH(user, &model->all_users, sibling) {
		if (is_below(model, user, RECLAIM_FROM))
			continue;
		LIST_FOREACH(app, &user->apps, of_user)
			room_charge(app, 0);
		if (user->largest->has_new_cells)
			reclaim_from(model, user->largest);
	}
}

void room_trim(struct model *model)
{
	uint64_t bytes = model_reserved_bytes(model), before = model->bytes_at_last_trim_check;

	model->bytes_at_last_trim_check = bytes;
	if (bytes > model->most_bytes_since_trim)
		model->most_bytes_since_trim = bytes;
	/* While it is still falling fast, more is about to be freed. */
	if (bytes + TRIM_BYTES_MIN > model->most_bytes_since_trim / 4 * 3 ||
	    bytes + TRIM_BYTES_MIN < before)
		return;
	model->most_bytes_since_trim = bytes;
	table_shrink(&model->cells);
#ifdef __GLIBC__
	(void)malloc_trim(0);
#endif
}
