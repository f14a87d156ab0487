#include "daemon/model/owner.h"

#include "daemon/model/process.h"
#include "daemon/query/select.h"

#include <errno.h>
#include <stdlib.h>

struct owner_cursor {
	struct selection selection;
	const struct owner **owners; /* The current app's, in order. */
	size_t n, capacity, next;
	uint64_t cells_freed;
	struct position last;
};

struct owner_facts owner_facts(const struct model *model, const struct owner *owner)
{
	struct position position = position_of(owner);
	uint64_t end = end_of(owner);

	return (struct owner_facts){
		.by = (enum request_by)(REQUEST_BY_THREAD + owner->tier),
		.id = owner->app_group ? owner->app_group->id : owner->id,
		.process = position.process,
		.pid = position.pid,
		.tid = position.tid,
		.name = owner->name,
		.start = model_mono(model, owner->birth.start),
		.end = end ? model_mono(model, end) : 0,
	};
}

static void emit_int_if(struct emit *out, const char *key, bool known, int64_t value)
{
	if (known)
		emit_int(out, key, value);
	else
		emit_null(out, key);
}

static void emit_thread(const struct thread *thread, struct emit *out)
{
	const char *type = thread->owner.in[TIER_TYPE]->name;

	emit_int_if(out, "tid", thread->serial != 0, thread->tid);
	emit_string(out, "thread", thread->owner.name);
	emit_string(out, "type", type);
	emit_int_if(out, "id", type && thread->serial != 0, thread->type_id);
	emit_string(out, "group", thread->owner.in[TIER_GROUP]->name);
}

void owner_emit(const struct owner *owner, struct emit *out)
{
	const struct process *process = process_of(owner);
	const struct app *app = app_of(owner);
	const char *unit = process ? process->systemd_unit : app->systemd_unit;

	emit_string(out, "app", app->owner.name);
	emit_string(out, "user", app->user_name);
	emit_uint(out, "uid", app->user->uid);
	emit_string(out, "systemd_unit", unit && unit[0] ? unit : NULL);
	if (process)
		emit_int(out, "pid", process->pid);
	if (owner->tier == TIER_THREAD)
		emit_thread((const struct thread *)owner, out);
	if (owner->app_group)
		emit_string(out, owner->tier == TIER_TYPE ? "type" : "group", owner->name);
	if (process)
		emit_bool(out, "alive", end_of(owner) == 0);
}

const struct owner *owner_find_thread(const struct model *model, uint64_t process, uint64_t thread)
{
	return (const struct owner *)thread_find(model, process, thread);
}

int owner_cursor_open(struct op_call *call, enum request_by by, struct owner_cursor **ret)
{
	struct owner_cursor *cursor = calloc(1, sizeof(*cursor));

	if (!cursor)
		return op_fail(call, -ENOMEM, "out of memory");
	selection_init(&cursor->selection, call->backend->model, call->request, call->caller,
		       (enum tier)(by - REQUEST_BY_THREAD));
	cursor->selection.by = (enum tier)(by - REQUEST_BY_THREAD);
	*ret = cursor;
	return 0;
}

void owner_cursor_close(struct owner_cursor *cursor)
{
	if (!cursor)
		return;
	selection_done(&cursor->selection);
	free(cursor->owners);
	free(cursor);
}

static void consider(struct owner_cursor *cursor, const struct owner *owner)
{
	enum tier by = cursor->selection.by;
	const struct owner *row = selection_row_of(&cursor->selection, owner);

	if (!row || row->tier != by || position_compare(position_of(row), cursor->last) <= 0 ||
	    (cursor->n > 0 && cursor->owners[cursor->n - 1] == row))
		return;
	if (cursor->n == cursor->capacity) {
		void *grown = reallocarray(cursor->owners, 2 * cursor->n + 16, sizeof(void *));

		if (!grown)
			return;
		cursor->owners = grown;
		cursor->capacity = 2 * cursor->n + 16;
	}
	cursor->owners[cursor->n++] = row;
}

static int compare(const void *a, const void *b)
{
	return position_compare(position_of(*(const struct owner *const *)a),
				position_of(*(const struct owner *const *)b));
}

/* Lists the owners after `last`, some of them more than once. */
static void gather(struct owner_cursor *cursor)
{
	const struct owner *app = &cursor->selection.app->owner, *child, *member;
	enum tier by = cursor->selection.by;

	cursor->n = cursor->next = 0;
	cursor->cells_freed = cursor->selection.model->cells_freed;
	consider(cursor, app);
	LIST_FOREACH(child, &app->children, sibling) {
		consider(cursor, child);
		LIST_FOREACH(member, &child->children, sibling)
			if (member->tier == by)
				consider(cursor, member);
	}
	if (cursor->n > 1)
		qsort(cursor->owners, cursor->n, sizeof(void *), compare);
}

const struct owner *owner_cursor_next(struct owner_cursor *cursor)
{
	if (cursor->selection.app && cursor->cells_freed != cursor->selection.model->cells_freed)
		gather(cursor);
	for (;;) {
		while (cursor->next < cursor->n) {
			const struct owner *owner = cursor->owners[cursor->next++];

			if (position_compare(position_of(owner), cursor->last) > 0) {
				cursor->last = position_of(owner);
				return owner;
			}
		}
		if (!selection_next_app(&cursor->selection))
			return NULL;
		cursor->last = (struct position){ .pid = INT32_MIN };
		gather(cursor);
	}
}
