/* The ops `list`, `reset` and `forget`, whose rows are series. */
#include "daemon/query/op_list.h"

#include "daemon/model/expiry.h"
#include "daemon/model/reset.h"
#include "daemon/model/series.h"
#include "daemon/query/walk.h"
#include "daemon/source/harvest.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define COMMAND_VERSION 1
#define COMMAND_KEYS "match exclude app user"

struct list_cursor {
	struct selection selection;
	uint64_t command; /* If not 0, lists what that has matched. */
	bool forgets;
};

static void emit_fields(const char *declaration, struct emit *out)
{
	struct shm_field fields[SHM_FIELDS_MAX];
	const char *why;
	int n = shm_fields_parse(declaration, fields, &why);

	emit_list(out, "fields");
	for (int i = 0; i < n; i++) {
		emit_object(out, NULL);
		emit_json(out, "name", json_stringn(fields[i].name, fields[i].name_length));
		emit_string(out, "type", shm_field_type_name(fields[i].type));
		emit_end(out);
	}
	emit_end(out);
}

void list_row_emit_members(const struct list_row *row, struct emit *out)
{
	row_owner_emit(&row->owner, out);
	row_series_emit(&row->series, out);
	if (row->event_fields)
		emit_fields(row->event_fields, out);
}

static void emit_row(const void *row, struct emit *out)
{
	emit_object(out, NULL);
	list_row_emit_members(row, out);
	emit_end(out);
}

static void yield_series(struct op_call *call, const struct selection *selection,
			 const struct series *series)
{
	struct list_row row;

	row.owner = selection_owner(selection, &selection->app->owner);
	row_series_of(series, series, UINT64_MAX, &row.series);
	row.series.enabled = series_is_enabled(call, series, call->request->pid);
	row.event_fields = series->key.kind == SHM_EVENT ? series->key.fields : NULL;
	op_yield(call, &row);
}

static bool is_in_selected_owner(const struct selection *selection, const struct series *series)
{
	bool by_threads = kind_rules[series->key.kind].by_thread;
	const struct cell *cell;

	if (selection->source == TIER_APP)
		return true;
	TAILQ_FOREACH(cell, &series->cells[by_threads ? selection->source : TIER_PROCESS],
		      of_series)
		if (selection_admits(selection, cell->owner))
			return true;
	return false;
}

static int is_selected_side(void *selection, struct series *series)
{
	return !series->forgotten && is_in_selected_owner(selection, series);
}

static bool is_listed(const struct list_cursor *listing, const struct series *series)
{
	if (series->key.automatic ? series_is_overruled(series) : !series_is_declared(series))
		return false;
	if (listing->command)
		return series->command >= listing->command;
	if (series->key.automatic)
		return series_each_of_side(series->app, series->key.denominator, is_selected_side,
					   (void *)&listing->selection);
	return is_in_selected_owner(&listing->selection, series);
}

static bool is_listed_already(const struct list_cursor *listing, const struct series *series)
{
	while ((series = selection_earlier_twin(&listing->selection, series)))
		if (is_listed(listing, series))
			return true;
	return false;
}

static int list_rows(struct op_call *call)
{
	struct list_cursor *listing = call->cursor;
	int budget = SELECTION_BUDGET;
	const struct series *series;

	while ((series = selection_next(&listing->selection, &budget)))
		if (is_listed(listing, series) && !is_listed_already(listing, series)) {
			yield_series(call, &listing->selection, series);
			budget -= SELECTION_ROW_COST / 4;
		}
	return listing->selection.app != NULL;
}

static int list_open(struct op_call *call)
{
	struct list_cursor *listing = calloc(1, sizeof(*listing));

	if (!listing)
		return op_fail(call, -ENOMEM, "out of memory");
	selection_init(&listing->selection, call->backend->model, call->request, call->caller,
		       TIER_APP);
	call->cursor = listing;
	return 0;
}

static void list_close(struct op_call *call)
{
	struct list_cursor *listing = call->cursor;

	selection_done(&listing->selection);
	if (listing->forgets)
		expiry_purge(call->backend->model);
	free(listing);
}

static void carry_out(struct model *model, const struct request *request, struct caller caller,
		      bool forgets)
{
	struct selection selection;
	struct series *series;

	model->commands++;
	selection_init(&selection, model, request, caller, TIER_APP);
	do {
		series = selection_next(&selection, &(int){ INT_MAX });
		if (series)
			series->command = model->commands;
		if (series && forgets)
			series_forget(model, series);
		else if (series)
			series_reset(model, series);
	} while (selection.app);
	selection_done(&selection);
}

/* These numbers are stored. */
enum command {
	COMMAND_RESET,
	COMMAND_FORGET,
	COMMAND_KEEP_EXPIRED,
};

void keep_expired_series(const struct op_call *call)
{
	struct user *user;

	LIST_FOREACH(user, &call->backend->model->all_users, sibling) {
		struct buffer command = { 0 };

		if (user->keeps_expired || !caller_sees(&call->caller, user->uid) ||
		    !request_admits_uid(call->request, user->uid))
			continue;
		user->keeps_expired = true;
		encode_uint(&command, COMMAND_VERSION);
		encode_uint(&command, COMMAND_KEEP_EXPIRED);
		encode_uint(&command, user->uid);
		if (call->backend->harvest && !command.failed)
			(void)harvest_record(call->backend->harvest, PART_MODEL, &command);
		buffer_done(&command);
	}
}

static int journal(const struct op_call *call, bool forgets)
{
	char *request = json_dumps(call->request->json, JSON_COMPACT);
	struct buffer command = { .failed = !request };
	int r;

	encode_uint(&command, COMMAND_VERSION);
	encode_uint(&command, forgets ? COMMAND_FORGET : COMMAND_RESET);
	encode_uint(&command, call->caller.uid);
	encode_bool(&command, call->caller.sees_all);
	encode_string(&command, call->caller.systemd_unit);
	encode_string(&command, request);
	r = command.failed ? -ENOMEM : 0;
	if (r == 0 && call->backend->harvest)
		(void)harvest_record(call->backend->harvest, PART_MODEL, &command);
	buffer_done(&command);
	free(request);
	return r;
}

void model_replay(struct model *model, struct decoder *command)
{
	char why[REQUEST_WHY_SIZE];
	struct request request;
	struct caller caller;
	const char *text;
	struct user *user;
	uint64_t what;

	(void)decode_version(command, COMMAND_VERSION);
	what = decode_uint(command);
	caller.uid = decode_u32(command);
	if (what == COMMAND_KEEP_EXPIRED) {
		LIST_FOREACH(user, &model->all_users, sibling)
			user->keeps_expired |= user->uid == caller.uid;
		return;
	}
	caller.sees_all = decode_bool(command);
	(void)snprintf(caller.systemd_unit, sizeof(caller.systemd_unit), "%s",
		       decode_string(command));
	text = decode_string(command);
	if (command->error || request_parse(text, strlen(text), &request, why) < 0)
		return;
	carry_out(model, &request, caller, what == COMMAND_FORGET);
	expiry_purge(model);
	request_done(&request);
}

static int command_open(struct op_call *call, bool forgets)
{
	struct model *model = call->backend->model;
	struct list_cursor *listing;
	int r = list_open(call);

	if (r < 0)
		return r;
	listing = call->cursor;
	if (journal(call, forgets) < 0) {
		list_close(call);
		return op_fail(call, -ENOMEM, "out of memory");
	}
	carry_out(model, call->request, call->caller, forgets);
	listing->command = model->commands;
	listing->forgets = listing->selection.passes_forgotten = forgets;
	return 0;
}

static int reset_open(struct op_call *call)
{
	return command_open(call, false);
}

static int forget_open(struct op_call *call)
{
	return command_open(call, true);
}

const struct op op_list = {
	.name = "list",
	.keys = OP_SELECT_KEYS,
	.open = list_open,
	.rows = list_rows,
	.emit_row = emit_row,
	.close = list_close,
};

const struct op op_reset = {
	.name = "reset",
	.keys = COMMAND_KEYS,
	.always_fresh = true,
	.changes = true,
	.open = reset_open,
	.rows = list_rows,
	.emit_row = emit_row,
	.close = list_close,
};

const struct op op_forget = {
	.name = "forget",
	.keys = COMMAND_KEYS,
	.always_fresh = true,
	.changes = true,
	.open = forget_open,
	.rows = list_rows,
	.emit_row = emit_row,
	.close = list_close,
};
