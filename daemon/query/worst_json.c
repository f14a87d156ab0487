/* Writes a row of `worst` as JSON. */
#include "base/digits.h"
#include "daemon/query/op_worst.h"

static void emit_id(struct emit *out, const char *key, uint64_t id)
{
	if (id != 0)
		emit_uint(out, key, id);
	else
		emit_null(out, key);
}

static void emit_time(struct emit *out, const char *key, uint64_t wall)
{
	uint64_t microseconds = wall / 1000;

	emit_real(out, key, (double)microseconds / 1e6);
}

static void emit_thread(pid_t tid, const char *name, struct emit *out)
{
	emit_id(out, "tid", (uint32_t)tid);
	emit_string(out, "thread", name[0] ? name : NULL);
}

/* Past 2^63 it is text, since no number in our JSON is exact there. */
static void emit_tag(const struct worst_row *row, struct emit *out)
{
	char digits[DIGITS_MAX + 1];

	*digits_uint(digits, row->tag) = '\0';
	if (row->has_tag && row->tag <= INT64_MAX)
		emit_uint(out, "tag", row->tag);
	else
		emit_string(out, "tag", row->has_tag ? digits : NULL);
}

static void emit_profiled_parts(const struct worst_row *row, struct emit *out)
{
	json_t *part, *value;
	const char *key;
	size_t i;

	json_array_foreach(json_object_get(row->profile, "parts"), i, part) {
		emit_object(out, NULL);
		emit_string(out, "name", json_string_value(json_object_get(part, "kind")));
		json_object_foreach(part, key, value)
			emit_json(out, key, json_incref(value));
		emit_end(out);
	}
}

static void emit_explanation(const struct worst_row *row, struct emit *out)
{
	struct worst_details details = row->details;
	json_t *stacks = json_object_get(row->profile, "stacks");
	struct shm_label labels[SHM_LABELS_MAX];
	struct worst_part part;

	emit_list(out, "parts");
	while (worst_details_next_part(&details, labels, &part)) {
		emit_object(out, NULL);
		emit_string(out, "kind", worst_part_kind_name(part.kind));
		emit_string(out, "name", part.name);
		if (part.n_labels > 0)
			row_labels_emit(part.labels, part.n_labels, out);
		emit_uint(out, "ns", part.ns);
		emit_uint(out, "start_ns", part.start_ns);
		emit_thread(part.tid, part.thread, out);
		emit_end(out);
	}
	emit_profiled_parts(row, out);
	emit_end(out);
	emit_bool(out, "complete",
		  details.is_complete && !details.parts.error &&
			  !json_is_false(json_object_get(row->profile, "complete")));
	if (stacks)
		emit_json(out, "stacks", json_incref(stacks));
}

void worst_row_emit(const void *worst_row, struct emit *out)
{
	const struct worst_row *row = worst_row;

	emit_object(out, NULL);
	row_owner_emit(&row->owner, out);
	emit_id(out, "pid", (uint32_t)row->details.pid);
	emit_thread(row->details.tid, row->details.thread, out);
	row_series_emit(&row->series, out);
	emit_uint(out, "value", row->value);
	emit_time(out, "time", row->details.wall);
	if (row->details.unsure_ns > 0)
		emit_time(out, "from", row->details.wall - row->details.unsure_ns);
	emit_id(out, "end_ns", row->end_ns);
	emit_tag(row, out);
	if (row->is_explained)
		emit_explanation(row, out);
	emit_end(out);
}
